"""What an import did to memes that were already there, so that it can be withdrawn."""

from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base


class BatchItem(Base):
    """A batch listed a meme that another batch had added."""

    __tablename__ = "batch_items"

    batch_key: Mapped[int] = mapped_column(ForeignKey("batches.key"), primary_key=True)
    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True, index=True)
    # Whether the row held the meme itself, and not only a label for it.
    whole: Mapped[bool]
    # Names only, never content: the `fields` that it set, and the `splits` and `extras` that it added.
    gave: Mapped[dict[str, Any] | None]
