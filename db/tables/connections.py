"""Accounts on platforms whose reports we fetch, and the posts that were reported there."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now


class Connection(Base):
    __tablename__ = "connections"
    __table_args__ = ({"sqlite_autoincrement": True},)

    key: Mapped[int] = mapped_column(primary_key=True)
    platform: Mapped[str]
    source: Mapped[str] = mapped_column(unique=True)
    account: Mapped[str]
    # The platform's id of the moderation service.
    service: Mapped[str]
    options: Mapped[dict[str, Any]]
    # Encrypted.
    password: Mapped[str]
    # Stands for the platform in the log and in appeals.
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"))

    labels_offered: Mapped[list[Any]]
    default_label: Mapped[str | None]
    group_labels: Mapped[dict[str, Any]] = mapped_column(default=dict)
    trial: Mapped[bool] = mapped_column(default=True)
    paused: Mapped[bool] = mapped_column(default=False)

    # How far the platform's changes have been read. Only its connector understands it.
    cursor: Mapped[dict[str, Any] | None]
    poll_at: Mapped[datetime] = mapped_column(default=now)
    polled_at: Mapped[datetime | None]
    # In a row. While there are any, nothing but the poll calls the platform.
    failures: Mapped[int] = mapped_column(default=0)
    problem: Mapped[str | None]
    problem_at: Mapped[datetime | None]


class ReportedPost(Base):
    """It belongs to a source and not to a connection, so it outlasts a disconnection. Erasing its meme deletes it."""

    __tablename__ = "reported_posts"
    __table_args__ = (
        UniqueConstraint("source", "address"),
        Index(None, "source", "look_at"),
        {"sqlite_autoincrement": True},
    )

    key: Mapped[int] = mapped_column(primary_key=True)
    source: Mapped[str]
    # The platform's names of the post, and of the content that we hold.
    address: Mapped[str]
    version: Mapped[str | None]
    meme_key: Mapped[int | None] = mapped_column(ForeignKey("memes.key"), unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)

    # The platform's numbers of the last change that a poll saw, and of the last report that was taken in.
    last_change: Mapped[int] = mapped_column(default=0)
    last_report: Mapped[int] = mapped_column(default=0)
    look_at: Mapped[datetime] = mapped_column(default=now)
    failures: Mapped[int] = mapped_column(default=0)
    intake_problem: Mapped[str | None]
    # "deleted" or "settled", where the connector has withdrawn the meme.
    withdrawn: Mapped[str | None]
    # When an appeal or a new report last asked for another verdict.
    reopened_at: Mapped[datetime | None]

    # The verdict as of the meme's last event, and when that last changed.
    has_new_event: Mapped[bool] = mapped_column(default=False, index=True)
    verdict: Mapped[str | None]
    groups: Mapped[list[Any]] = mapped_column(default=list)
    decided_at: Mapped[datetime | None]
    changed_at: Mapped[datetime | None]

    # Counts the times that it was put into the outbox, so that one during an attempt is not lost.
    requests: Mapped[int] = mapped_column(default=0)
    sending_problem: Mapped[str | None]
