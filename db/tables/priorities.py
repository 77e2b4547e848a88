"""The head of the queue, in the order that the team's decisions give it."""

from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base
from memeaudit.db.tables.memes import Meme, partial_index, visible
from memeaudit.db.tables.new_vectors import lasts_as_long_as_the_vector


class Priority(Base):
    """The worker replaces all rows when it has learnt something, and keeps their number bounded."""

    __tablename__ = "priorities"

    meme_key: Mapped[int] = mapped_column(lasts_as_long_as_the_vector(), primary_key=True)
    logit: Mapped[float] = mapped_column(index=True)
    # The hateful meme that this one is like, if it has risen for that.
    like_key: Mapped[int | None] = mapped_column(lasts_as_long_as_the_vector(), index=True)


# For the flagged memes that have waited longest.
partial_index("by_wait", visible() & Meme.flagged, Meme.status, Meme.created_at)
