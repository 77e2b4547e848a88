"""Which worker is busy with which meme."""

from enum import StrEnum

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base


class Work(StrEnum):
    INDEX = "index"
    SCORE = "score"
    EMBED = "embed"
    EXPLAIN = "explain"


class Claim(Base):
    __tablename__ = "claims"

    work: Mapped[Work] = mapped_column(primary_key=True)
    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    # None once its worker has died, which `crashes` counts.
    worker: Mapped[str | None]
    crashes: Mapped[int] = mapped_column(default=0)
