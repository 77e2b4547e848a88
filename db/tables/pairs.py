"""Confounder pairs, and the index in which memes that share a caption or a picture find each other."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import BigInteger, ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now


class PairKind(StrEnum):
    SAME_CAPTION = "same-caption"
    SAME_PICTURE = "same-picture"


class PairStatus(StrEnum):
    CANDIDATE = "candidate"
    CONFIRMED = "confirmed"
    REJECTED = "rejected"


class Pair(Base):
    """Two unordered memes, stored with the lower key first. The direction follows their current labels."""

    __tablename__ = "pairs"
    __table_args__ = (UniqueConstraint("first_key", "second_key"), {"sqlite_autoincrement": True})

    key: Mapped[int] = mapped_column(primary_key=True)
    first_key: Mapped[int] = mapped_column(ForeignKey("memes.key"))
    second_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), index=True)
    kind: Mapped[PairKind]
    status: Mapped[PairStatus] = mapped_column(index=True)
    # False once a change has left the two with nothing in common or with everything, or either was edited.
    matching: Mapped[bool] = mapped_column(default=True)
    # The repost key that a meme had when the pair was confirmed, while an edit has given it another.
    first_earlier_content: Mapped[str | None]
    second_earlier_content: Mapped[str | None]
    # The key of the person who has this candidate on screen.
    held_by: Mapped[int | None] = mapped_column(index=True)
    held_until: Mapped[datetime | None]
    user_key: Mapped[int | None] = mapped_column(ForeignKey("users.key"))
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def edited(self) -> bool:
        return bool(self.first_earlier_content or self.second_earlier_content)


class Conflict(Base):
    """Two memes with the same caption and the same picture, whose labels differed when mining met them."""

    __tablename__ = "conflicts"

    first_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    second_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True, index=True)


class Origin(Base):
    """A meme from which an authored one took its caption or its picture."""

    __tablename__ = "origins"

    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    origin_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True, index=True)


class PictureFingerprint(Base):
    """A picture's fingerprint. It holds a thumbnail, so it goes when the picture goes."""

    __tablename__ = "picture_prints"

    sha256: Mapped[str] = mapped_column(ForeignKey("pictures.sha256", ondelete="CASCADE"), primary_key=True)
    data: Mapped[bytes]
    # Shared by all pictures that a chain of matches joins. It says where to look, not that any two match.
    family: Mapped[str] = mapped_column(index=True)
    # Rises with each transaction that indexes pictures, so that a worker can tell which came while it compared.
    round: Mapped[int] = mapped_column(default=0, server_default="0", index=True)


class PictureKey(Base):
    __tablename__ = "picture_keys"

    key: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    sha256: Mapped[str] = mapped_column(ForeignKey("pictures.sha256", ondelete="CASCADE"), primary_key=True, index=True)


class CaptionKey(Base):
    __tablename__ = "caption_keys"

    key: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True, index=True)
