"""Labels and pairs as they stood when a person named the moment."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now
from memeaudit.db.tables.memes import LabelOrigin
from memeaudit.db.tables.pairs import PairKind


class Snapshot(Base):
    __tablename__ = "snapshots"

    key: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"))
    created_at: Mapped[datetime] = mapped_column(default=now)


class SnapshotLabel(Base):
    """Every meme that was there has a row, with or without a label."""

    __tablename__ = "snapshot_labels"

    snapshot_key: Mapped[int] = mapped_column(ForeignKey("snapshots.key"), primary_key=True)
    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    label: Mapped[int | None]
    label_origin: Mapped[LabelOrigin | None]


class SnapshotPair(Base):
    """A pair that was confirmed. It is a copy, since the pair itself may later be rejected or removed."""

    __tablename__ = "snapshot_pairs"

    snapshot_key: Mapped[int] = mapped_column(ForeignKey("snapshots.key"), primary_key=True)
    first_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    second_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    kind: Mapped[PairKind]
