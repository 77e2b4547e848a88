"""What the model that stands behind the active one says of a meme."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base


class SecondOpinion(Base):
    """Only the chosen version's are kept. None is ever a label or a decision."""

    __tablename__ = "second_opinions"

    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    revision: Mapped[int]
    version_key: Mapped[int] = mapped_column(ForeignKey("versions.key"))
    # None if the model gave no answer.
    proba: Mapped[float | None]
    reason: Mapped[str | None]
    # What the model did not read, or why it gave no answer.
    caveat: Mapped[str | None]
