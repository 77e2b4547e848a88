"""Reading the log."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from sqlalchemy import String, cast, func, select, true
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.memes import Batch, Meme
from memeaudit.db.tables.people import User
from memeaudit.db.tables.signals import Signal
from memeaudit.db.tables.snapshots import Snapshot
from memeaudit.workflows import memes
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.workspace import Workspace

_MEME_NAME = Meme.source + ":" + Meme.id
# The details that hold a key, each with the query of keys and names. A webhook's entry outlasts the webhook.
_NAMES = {
    "account": select(User.key, User.name),
    "other": select(Meme.key, _MEME_NAME),
    "origin": select(Meme.key, _MEME_NAME),
    "batch": select(Batch.key, Batch.name),
    "signal": select(Signal.key, Signal.name),
    "snapshot": select(Snapshot.key, Snapshot.name),
    "webhook": select(LogEntry.detail["webhook"].as_integer(), LogEntry.detail["host"].as_string())
    .where(LogEntry.action == "webhook.added")
    .order_by(LogEntry.key),
}


@dataclass(frozen=True)
class LogView:
    """`detail` has names where the entry has keys."""

    key: int
    at: datetime
    person: str | None
    action: str
    meme: str | None
    detail: dict[str, Any]


def actions(workspace: Workspace) -> list[str]:
    with workspace.read() as db:
        return finding.distinct(db, LogEntry.action)


def search(
    workspace: Workspace,
    user: Person,
    *,
    words: str = "",
    action: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int,
) -> list[LogView]:
    """The newest entries in which every word is part of the person, the action, the meme's name or the details.

    A word that is a meme's whole id, or its source:id, stands for that meme.
    """
    require(user, Permission.OVERSEE)
    fields = (User.name, LogEntry.action, _MEME_NAME, cast(LogEntry.detail, String))
    who, what, about, details = (func.coalesce(field, "") for field in fields)
    text = func.lower(who + " " + what + " " + about + " " + details)
    query = select(LogEntry, User.name, _MEME_NAME).outerjoin(User).outerjoin(Meme, Meme.key == LogEntry.meme_key)
    indexed = [LogEntry.action == action] if action else []
    if since and until:
        indexed += [LogEntry.at >= since, LogEntry.at < until]
    with workspace.read() as db:
        for word in words.replace("\0", " ").split():
            if keys := [meme.key for meme in memes.named(db, word)]:
                query = query.where(LogEntry.meme_key.in_(keys))
                indexed = [finding.tested(true(), *indexed)]
            else:
                holds_word = text.contains(word.lower(), autoescape=True)
                if accounts := db.scalars(select(User.key).where(User.name.icontains(word, autoescape=True))).all():
                    holds_word |= LogEntry.detail["account"].as_integer().in_(accounts)
                query = query.where(holds_word)
        newest = query.where(*indexed).order_by(LogEntry.at.desc(), LogEntry.key.desc()).limit(limit)
        found = db.execute(newest).all()
        named = _with_names(db, [entry for entry, _, _ in found])
    return [
        LogView(entry.key, entry.at, person, entry.action, meme, detail)
        for (entry, person, meme), detail in zip(found, named, strict=True)
    ]


def _with_names(db: Session, entries: Sequence[LogEntry]) -> list[dict[str, Any]]:
    # The entry's person, meme and time say which decision it was.
    details = [{name: value for name, value in entry.detail.items() if name != "decision"} for entry in entries]
    for name, query in _NAMES.items():
        if holding := [detail for detail in details if isinstance(detail.get(name), int)]:
            wanted = query.where(query.selected_columns[0].in_({detail[name] for detail in holding}))
            names: dict[int, str] = dict(db.execute(wanted).all())
            for detail in holding:
                detail[name] = names.get(detail[name], "removed")
    return details


def enabled_again_since(workspace: Workspace, user: Person, moment: datetime) -> bool:
    """Whether this person's account was disabled at some time between `moment` and now."""
    own = (LogEntry.action == "account.changed", LogEntry.detail["account"].as_integer() == user.key)
    with workspace.read() as db:
        changes = db.scalars(select(LogEntry).where(*own).order_by(LogEntry.key)).all()
    return any(before.detail["disabled"] and after.at > moment for before, after in pairwise(changes))
