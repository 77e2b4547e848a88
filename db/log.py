"""Writing to the log."""

from sqlalchemy.orm import Session

from memeaudit.db.tables.activity import LogEntry


def record(db: Session, user_key: int | None, action: str, *, meme_key: int | None = None, **detail: object) -> None:
    """Note a change in the transaction that makes it. `action` is `thing.verb`; `detail` never holds content."""
    db.add(LogEntry(user_key=user_key, action=action, meme_key=meme_key, detail=detail))
