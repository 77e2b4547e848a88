"""Bringing a backup back, into whichever database and picture store the workspace's settings name."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import IO, Any

from db import engine, log
from formats import archives
from formats.disk import files_in, flush
from workflows.errors import Refusal
from workflows.keeping import replacing
from workflows.keeping.backup import ABOUT_FILE, FORMAT
from workflows.progress import OnProgress, silent
from workflows.storage.locations import DATABASE_FILE, Locations
from workflows.workspace import IDENTITY_FILE, OWNER_KEY, Workspace, opening_lock, stores_of

# The last three are made from the database, so those of the old one must not meet the new.
_REPLACED = (*replacing.SQLITE_FILES, "ensembles", "jobs", "tasks.db", "search")


@dataclass(frozen=True)
class Restored:
    made_at: datetime
    with_pictures: bool
    replaced: Path | None


def restore(root: Path, file: Path, *, replace: bool = False, on_progress: OnProgress = silent) -> Restored:
    """The workspace is changed only once the whole backup has been read and found sound."""
    root = root.expanduser().resolve()
    if not replace and any((root / name).exists() for name in (IDENTITY_FILE, *_REPLACED)):
        raise Refusal(f"{root} already holds a workspace. Name a new folder with --workspace, or add --replace.")
    on_progress("Checking the backup", 0, 0)
    total, about = archives.verify(file), _about(file)
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with opening_lock(root):
        locations = Locations.of(root)
        in_folder = locations.database.get_backend_name() == "sqlite"
        (replacing.require_unused if in_folder else replacing.require_empty)(locations.database)
        staging = root / "restoring"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            _unpack(_counted(file, total, on_progress), root, staging, locations, about["identity"])
            if not in_folder:
                source = engine.sqlite_url(staging / DATABASE_FILE)
                replacing.fill(locations.database, source=source, on_progress=on_progress)
            (staging / IDENTITY_FILE).write_text(about["identity"])
            flush(files_in(staging), under=root)
            replaced = replacing.set_aside(root, [*_REPLACED, "tasks.db-wal", "tasks.db-shm"], before="restore")
            # The database comes last: until then the workspace refuses to open, as a used one without a database.
            for name in (IDENTITY_FILE, "ensembles", *([DATABASE_FILE] if in_folder else [])):
                if (staging / name).exists():
                    (staging / name).replace(root / name)
            flush([root / IDENTITY_FILE], under=root)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    workspace = Workspace(root)
    with workspace.write() as db:
        log.record(db, OWNER_KEY, "workspace.restored", made_at=about["made_at"])
    workspace.engine.dispose()
    return Restored(datetime.fromisoformat(about["made_at"]), about["pictures"], replaced)


def _about(file: Path) -> dict[str, Any]:
    about = next((json.load(content) for name, content in archives.entries(file) if name == ABOUT_FILE), None)
    if not about or about["format"] > FORMAT or about["migration"] > engine.LATEST_MIGRATION:
        raise Refusal(f"A newer release of memeaudit wrote {file}. Upgrade to restore it.")
    return about


def _counted(file: Path, total: int, on_progress: OnProgress) -> Iterator[tuple[str, IO[bytes]]]:
    for done, entry in enumerate(archives.entries(file), 1):
        yield entry
        on_progress("Restoring files", done, total)


def _unpack(
    entries: Iterator[tuple[str, IO[bytes]]], root: Path, staging: Path, locations: Locations, identity: str
) -> None:
    stores = stores_of(root, locations, lambda: identity)
    for kind, group in groupby(entries, key=lambda entry: entry[0].partition("/")[0]):
        if kind in stores:
            stores[kind].put_all(content.read() for _, content in group)
            continue
        for name, content in group:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            with (staging / name).open("wb") as target:
                shutil.copyfileobj(content, target)
