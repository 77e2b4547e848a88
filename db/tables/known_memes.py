"""The index in which memes that were judged hateful and their copies find each other, and imported hash lists."""

from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now
from memeaudit.db.tables.memes import Meme, partial_index


class PictureHashes(Base):
    __tablename__ = "picture_hashes"

    sha256: Mapped[str] = mapped_column(ForeignKey("pictures.sha256", ondelete="CASCADE"), primary_key=True)
    # See formats.keypoints and formats.pdq.
    patch_keys: Mapped[bytes]
    pdq: Mapped[bytes]


class CopyKey(Base):
    """It holds the known memes, and the undecided ones that are no copy of any yet. Each side looks up the other."""

    __tablename__ = "copy_keys"
    __table_args__ = ({"sqlite_with_rowid": False},)

    known: Mapped[bool] = mapped_column(primary_key=True)
    key: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True, index=True)


class HashList(Base):
    __tablename__ = "hash_lists"
    __table_args__ = ({"sqlite_autoincrement": True},)

    key: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    size: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=now)
    # The last of the memes that were there before it and have been compared with it. None once all have.
    checked_to: Mapped[int | None]
    # End to end.
    hashes: Mapped[bytes] = mapped_column(deferred=True)


MATCHED = Meme.known_meme_key.is_not(None) | Meme.hash_list_key.is_not(None)
partial_index("matched", MATCHED, Meme.status, Meme.key)
partial_index("by_known_meme", Meme.known_meme_key.is_not(None), Meme.known_meme_key)
partial_index("by_hash_list", Meme.hash_list_key.is_not(None), Meme.hash_list_key)
partial_index("to_check_for_copies", Meme.copy_check.is_not(None), Meme.copy_check, Meme.key)
