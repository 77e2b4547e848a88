"""What happens in a workspace: the log, jobs for the worker, and the outbox."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now


class LogEntry(Base):
    """Append-only. It holds keys and counts, never a meme's content, so that a meme can be erased."""

    __tablename__ = "log"
    __table_args__ = (Index(None, "action", "at"),)

    key: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now, index=True)
    user_key: Mapped[int | None] = mapped_column(ForeignKey("users.key"))
    action: Mapped[str]
    meme_key: Mapped[int | None] = mapped_column(ForeignKey("memes.key"), index=True)
    detail: Mapped[dict[str, Any]] = mapped_column(default=dict)


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = ({"sqlite_autoincrement": True},)

    key: Mapped[int] = mapped_column(primary_key=True)
    handler: Mapped[str] = mapped_column(index=True)
    title: Mapped[str]
    arguments: Mapped[dict[str, Any]]
    own_process: Mapped[bool]
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"))
    state: Mapped[JobState] = mapped_column(default=JobState.QUEUED, index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    stage: Mapped[str] = mapped_column(default="")
    done: Mapped[int] = mapped_column(default=0)
    total: Mapped[int] = mapped_column(default=0)
    detail: Mapped[dict[str, Any]] = mapped_column(default=dict)
    result: Mapped[dict[str, Any] | None]
    error: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)


class Delivery(Base):
    """Something that waits to be sent. Its channel knows what the keys stand for, such as a webhook and an event."""

    __tablename__ = "outbox"
    __table_args__ = (Index(None, "channel", "target_key", "due_at"),)

    channel: Mapped[str] = mapped_column(primary_key=True)
    target_key: Mapped[int] = mapped_column(primary_key=True)
    subject_key: Mapped[int] = mapped_column(primary_key=True)
    attempts: Mapped[int] = mapped_column(default=0)
    # None once the attempts are used up.
    due_at: Mapped[datetime | None]
