"""Searching the log."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import String, cast, func, or_, select

from db.tables.activity import LogEntry
from db.tables.memes import Meme
from db.tables.people import User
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
        return list(db.scalars(select(LogEntry.action).distinct().order_by(LogEntry.action)))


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
    """The newest entries in which every word is part of the person, the action, the meme's name or the details."""
    require(user, Permission.OVERSEE)
    meme_name = Meme.source + ":" + Meme.id
    query = select(LogEntry, User.name, meme_name).outerjoin(User).outerjoin(Meme, Meme.key == LogEntry.meme_key)
    for word in words.lower().split():
        fields = (User.name, LogEntry.action, meme_name, cast(LogEntry.detail, String))
        query = query.where(or_(*(func.lower(field).contains(word, autoescape=True) for field in fields)))
    if action:
        query = query.where(LogEntry.action == action)
    if since and until:
        query = query.where(LogEntry.at >= since, LogEntry.at < until)
    with workspace.read() as db:
        found = db.execute(query.order_by(LogEntry.key.desc()).limit(limit))
        return [Line(entry.key, entry.at, person, entry.action, meme, entry.detail) for entry, person, meme in found]
