"""What model servers have been asked, and what they have answered."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base


class ServerAnswer(Base):
    __tablename__ = "server_answers"

    # Of the server, the model and the whole request.
    digest: Mapped[str] = mapped_column(primary_key=True)
    # The answer is erased with the meme from which its request was made.
    meme_key: Mapped[int | None] = mapped_column(ForeignKey("memes.key"), index=True)
    answer: Mapped[dict[str, Any]]


class ServerUsage(Base):
    """All processes share one rate limit and one daily cap for a server's model."""

    __tablename__ = "server_usage"

    url: Mapped[str] = mapped_column(primary_key=True)
    model: Mapped[str] = mapped_column(primary_key=True)
    # In UTC, as 2026-01-31.
    day: Mapped[str] = mapped_column(primary_key=True)
    requests: Mapped[int]
    next_at: Mapped[datetime]
