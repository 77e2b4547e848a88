"""The memes whose vector is new, so that work which builds on vectors finds them without reading all."""

from enum import StrEnum

from sqlalchemy import Connection, ForeignKey, event, insert
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base
from memeaudit.db.tables.versions import Embedding


def lasts_as_long_as_the_vector() -> ForeignKey:
    """Revising or erasing a meme deletes its vector, and with it every row that was made from the old content."""
    return ForeignKey("embeddings.meme_key", ondelete="CASCADE")


class VectorReader(StrEnum):
    SIGNALS = "signals"
    PRIORITY = "priority"


class NewVector(Base):
    """The reader deletes the row when it has dealt with the meme."""

    __tablename__ = "new_vectors"

    reader: Mapped[VectorReader] = mapped_column(primary_key=True)
    meme_key: Mapped[int] = mapped_column(lasts_as_long_as_the_vector(), primary_key=True, index=True)


@event.listens_for(Embedding, "after_insert")
def _tell_readers(_mapper: object, connection: Connection, embedding: Embedding) -> None:
    connection.execute(insert(NewVector), [{"reader": each, "meme_key": embedding.meme_key} for each in VectorReader])
