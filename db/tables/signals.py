"""The things that a team looks for in memes, and where they were found."""

from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base
from memeaudit.db.tables.new_vectors import lasts_as_long_as_the_vector


class SignalKind(StrEnum):
    PICTURE = "picture"
    TERM = "term"


class Signal(Base):
    __tablename__ = "signals"
    __table_args__ = ({"sqlite_autoincrement": True},)

    key: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[SignalKind]
    name: Mapped[str]
    # What a picture shows, or a term's spellings with commas between them.
    wording: Mapped[str]
    meaning: Mapped[str]
    on_card: Mapped[bool]
    least_strength: Mapped[float]
    # The description's vector in float16. None until the worker has encoded it.
    direction: Mapped[bytes | None]
    # After a change, the last meme that has been compared with it. None once all have been.
    checked_to: Mapped[int | None]


class SignalMatch(Base):
    __tablename__ = "signal_matches"
    __table_args__ = (Index(None, "signal_key", "strength", "meme_key"), Index(None, "awaits_box", "meme_key"))

    meme_key: Mapped[int] = mapped_column(lasts_as_long_as_the_vector(), primary_key=True)
    signal_key: Mapped[int] = mapped_column(ForeignKey("signals.key", ondelete="CASCADE"), primary_key=True)
    strength: Mapped[float]
    # Which text holds a term: the caption, the post or the print.
    field: Mapped[str | None]
    # Where the picture shows it, as x1, y1, x2, y2 in 0-1.
    box: Mapped[list[Any] | None]
    awaits_box: Mapped[bool]
