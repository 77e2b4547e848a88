"""What connects a platform: its tokens, the events that it is told of, and its webhooks."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now


class Token(Base):
    __tablename__ = "tokens"

    key: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    token_hash: Mapped[str] = mapped_column(unique=True)
    source: Mapped[str]
    scopes: Mapped[list[Any]]
    per_minute: Mapped[int]
    # Stands for the platform in the log and in appeals. It has no password.
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"))
    created_at: Mapped[datetime] = mapped_column(default=now)
    revoked_at: Mapped[datetime | None]
    # The minute of its last use, and how many of that minute's requests the web processes have taken.
    used_at: Mapped[datetime | None]
    taken: Mapped[int] = mapped_column(default=0)


class EventType(StrEnum):
    FLAGGED = "meme.flagged"
    UNFLAGGED = "meme.unflagged"
    LABELLED = "meme.labelled"
    UNLABELLED = "meme.unlabelled"
    APPEALED = "meme.appealed"
    QUARANTINED = "meme.quarantined"
    RELEASED = "meme.released"
    REMOVED = "meme.removed"


class Event(Base):
    """How a meme stood after a change. `number` counts that meme's events. It holds none of the meme's content."""

    __tablename__ = "events"
    __table_args__ = (UniqueConstraint("meme_key", "number"), Index(None, "source", "key"))

    key: Mapped[int] = mapped_column(primary_key=True)
    uuid: Mapped[str]
    source: Mapped[str]
    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"))
    number: Mapped[int]
    type: Mapped[EventType]
    standing: Mapped[dict[str, Any]]
    score: Mapped[float | None]
    created_at: Mapped[datetime] = mapped_column(default=now)


class Restatement(Base):
    """A meme that gets an event even without a change, because of a restore. It may not be here until sent again."""

    __tablename__ = "restatements"

    source: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)


class Webhook(Base):
    """The address and the secrets are encrypted."""

    __tablename__ = "webhooks"
    __table_args__ = ({"sqlite_autoincrement": True},)

    key: Mapped[int] = mapped_column(primary_key=True)
    url: Mapped[str]
    # None for every source.
    source: Mapped[str | None]
    secret: Mapped[str]
    old_secret: Mapped[str | None]
    old_secret_until: Mapped[datetime | None]
    paused: Mapped[bool] = mapped_column(default=False)
    delivered: Mapped[int] = mapped_column(default=0)
    tried_at: Mapped[datetime | None]
    problem: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
