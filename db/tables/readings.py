"""What has been read of a picture's file."""

from typing import Any

from sqlalchemy import ForeignKey, Index, literal_column
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base
from memeaudit.db.tables.memes import Meme, partial_index, visible


class PictureReading(Base):
    """It holds the print, so it goes when the picture goes."""

    __tablename__ = "picture_readings"

    sha256: Mapped[str] = mapped_column(ForeignKey("pictures.sha256", ondelete="CASCADE"), primary_key=True)
    # A `MediaReading`.
    content: Mapped[dict[str, Any]]
    # A long file is read in parts, between other memes.
    finished: Mapped[bool] = mapped_column(default=True)


# A literal, because a database uses a partial index only where it can see that the query has the same condition.
REPORTED = Meme.reports > literal_column("0")
partial_index("reported_to_score", visible() & ~Meme.scored & REPORTED, Meme.scored, Meme.status, Meme.reports)
Index("ix_picture_readings_finished", PictureReading.finished, PictureReading.sha256)
