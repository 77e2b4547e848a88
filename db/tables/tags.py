"""Researchers' own names for why the model errs."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now


class Tag(Base):
    """One tag on one meme. Its name is free text, so it goes when the meme is erased."""

    __tablename__ = "tags"

    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True, index=True)
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"))
    created_at: Mapped[datetime] = mapped_column(default=now)
