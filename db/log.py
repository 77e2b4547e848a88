"""Writing to the log."""

from sqlalchemy import ColumnElement, insert, literal, select
from sqlalchemy.orm import Session

from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme


def record(db: Session, user_key: int | None, action: str, *, meme_key: int | None = None, **detail: object) -> None:
    """Note a change in the transaction that makes it. `action` is `thing.verb`; `detail` never holds content."""
    db.add(LogEntry(user_key=user_key, action=action, meme_key=meme_key, detail=detail))


def record_for_each(db: Session, action: str, chosen: ColumnElement[bool], **detail: object) -> None:
    """The same entry, by nobody, for each of many memes."""
    same = {LogEntry.at: now(), LogEntry.action: action, LogEntry.detail: detail}
    rows = select(Meme.key, *(literal(value, column.type) for column, value in same.items())).where(chosen)
    db.execute(insert(LogEntry).from_select([LogEntry.meme_key, *same], rows))
