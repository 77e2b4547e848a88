"""What can never be taken back, listed beside the database, so that it holds even if the database is lost."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from memeaudit.formats.disk import flush

LEDGER_FILE = "ledger.jsonl"
EVENTS_UNLISTED = 10_000


@dataclass
class Ledger:
    """The source and id of erased memes, the `MemeInput.fingerprint` of what they held, and revoked tokens' hashes."""

    erased: set[tuple[str, str]] = field(default_factory=set)
    fingerprints: set[str] = field(default_factory=set)
    revoked: set[str] = field(default_factory=set)
    last_event: int = 0
    """No event has a key that is more than `EVENTS_UNLISTED` above it."""


def append(root: Path, **entries: Any) -> None:
    """Takes the fields of `Ledger`."""
    with FileLock(root / "ledger.lock"), (root / LEDGER_FILE).open("a", encoding="utf-8") as file:
        file.write("\n" + json.dumps(entries))  # The break comes first, so that a line cut short spoils no other.
    flush([root / LEDGER_FILE], under=root)


def read(root: Path) -> Ledger:
    ledger, file = Ledger(), root / LEDGER_FILE
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError):
            entry = json.loads(line)
            ledger.erased.update(map(tuple, entry.get("erased", ())))
            ledger.fingerprints.update(entry.get("fingerprints", ()))
            ledger.revoked.update(entry.get("revoked", ()))
            ledger.last_event = max(ledger.last_event, entry.get("last_event", 0))
    return ledger
