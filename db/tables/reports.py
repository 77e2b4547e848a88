"""Why people reported a post."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base


class ReportReason(Base):
    __tablename__ = "report_reasons"
    __table_args__ = (Index(None, "kind", "meme_key"),)

    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    reason: Mapped[str]
    # What the queue filters by. See formats.datasets.context.
    kind: Mapped[str]
