"""Searching the log."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import String, cast, func, select, true

from db import finding
from db.tables.activity import LogEntry
from db.tables.memes import Meme
from db.tables.people import User
from workflows import memes
from workflows.permissions import Permission, Person, require
from workflows.workspace import Workspace


@dataclass(frozen=True)
class Line:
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
) -> list[Line]:
    """The newest entries in which every word is part of the person, the action, the meme's name or the details.

    A word that is a meme's whole id, or its source:id, stands for that meme.
    """
    require(user, Permission.OVERSEE)
    meme_name = Meme.source + ":" + Meme.id
    fields = (User.name, LogEntry.action, meme_name, cast(LogEntry.detail, String))
    who, what, about, details = (func.coalesce(field, "") for field in fields)
    text = func.lower(who + " " + what + " " + about + " " + details)
    query = select(LogEntry, User.name, meme_name).outerjoin(User).outerjoin(Meme, Meme.key == LogEntry.meme_key)
    indexed = [LogEntry.action == action] if action else []
    if since and until:
        indexed += [LogEntry.at >= since, LogEntry.at < until]
    with workspace.read() as db:
        for word in words.replace("\0", " ").split():
            if keys := [meme.key for meme in memes.named(db, word)]:
                query = query.where(LogEntry.meme_key.in_(keys))
                indexed = [finding.tested(true(), *indexed)]
            else:
                query = query.where(text.contains(word.lower(), autoescape=True))
        found = db.execute(query.where(*indexed).order_by(LogEntry.at.desc(), LogEntry.key.desc()).limit(limit))
        return [Line(entry.key, entry.at, person, entry.action, meme, entry.detail) for entry, person, meme in found]
