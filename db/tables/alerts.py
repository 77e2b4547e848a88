"""Who wants to hear of which memes, what they were told, and where outside the app."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now


class Subscription(Base):
    __tablename__ = "subscriptions"

    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"), primary_key=True)
    threshold: Mapped[float]
    # Empty for every category.
    categories: Mapped[list[Any]]
    # The least time between two messages.
    minutes: Mapped[int]


class Alert(Base):
    """A person hears of a meme once, however often it is scored."""

    __tablename__ = "alerts"
    __table_args__ = (
        UniqueConstraint("meme_key", "user_key"),
        Index(None, "user_key", "key"),
        Index(None, "user_key", "seen", "sent"),
        {"sqlite_autoincrement": True},
    )

    key: Mapped[int] = mapped_column(primary_key=True)
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"))
    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"))
    score: Mapped[float]
    category: Mapped[str | None]
    seen: Mapped[bool] = mapped_column(default=False)
    sent: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)


class Destination(Base):
    """`url` is an Apprise URL, encrypted since it holds the service's secrets."""

    __tablename__ = "destinations"

    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"), primary_key=True)
    url: Mapped[str]
    service: Mapped[str]
    # In a restored copy of the workspace, until an admin resumes it.
    paused: Mapped[bool] = mapped_column(default=False)
    # No message goes out before this.
    due_at: Mapped[datetime] = mapped_column(default=now)
    # Attempts since the last message that was taken.
    failures: Mapped[int] = mapped_column(default=0)
    sent_at: Mapped[datetime | None]
