"""Memes, their pictures, and where they came from."""

import random
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import Any

from sqlalchemy import ColumnElement, ForeignKey, Index, UniqueConstraint, and_, false, text
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now


class Status(StrEnum):
    OPEN = "open"
    SETTLED = "settled"
    DISPUTED = "disputed"
    ESCALATED = "escalated"
    APPEALED = "appealed"


class LabelOrigin(StrEnum):
    IMPORTED = "imported"
    DECISIONS = "decisions"
    RULING = "ruling"
    INHERITED = "inherited"


class CaptionOrigin(StrEnum):
    GIVEN = "given"
    PENDING = "pending"
    OCR = "ocr"
    EDITED = "edited"


class Removal(StrEnum):
    WITHDRAWN = "withdrawn"
    ERASED = "erased"


class CopyCheck(IntEnum):
    """When the worker is to compare a meme with the known ones, or look for its copies."""

    URGENT = 1
    IN_TURN = 2
    ONCE_READ = 3


class Source(Base):
    __tablename__ = "sources"

    name: Mapped[str] = mapped_column(primary_key=True)
    measure_only: Mapped[bool] = mapped_column(default=False)
    # What its imported labels say of a meme.
    label_meaning: Mapped[str] = mapped_column(default="hate")


class Batch(Base):
    """One import."""

    __tablename__ = "batches"

    key: Mapped[int] = mapped_column(primary_key=True)
    source: Mapped[str] = mapped_column(ForeignKey("sources.name"))
    name: Mapped[str]
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"))
    report: Mapped[dict[str, Any]] = mapped_column(default=dict)
    created_at: Mapped[datetime] = mapped_column(default=now)
    withdrawn_at: Mapped[datetime | None]


class Picture(Base):
    __tablename__ = "pictures"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    mime: Mapped[str]
    width: Mapped[int]
    height: Mapped[int]
    frames: Mapped[int]
    # Where OCR found print, as x1, y1, x2, y2 in 0-1. None until it has looked.
    text_boxes: Mapped[list[Any] | None]
    # The picture of which this one is a re-saved or resized copy, with nothing added.
    copy_of: Mapped[str | None] = mapped_column(index=True)
    # The first picture that has the same thumbnail. Small print may differ.
    near_copy_of: Mapped[str | None] = mapped_column(index=True)


class AlbumPart(Base):
    """An album is the file of a post that has several pictures. Each of those is also a picture of its own."""

    __tablename__ = "album_parts"

    album_sha256: Mapped[str] = mapped_column(ForeignKey("pictures.sha256"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    picture_sha256: Mapped[str] = mapped_column(ForeignKey("pictures.sha256"), index=True)


class Meme(Base):
    __tablename__ = "memes"
    __table_args__ = (
        UniqueConstraint("source", "id"),
        # For the filters. The indexes of the queue and of the worker follow the class.
        Index(None, "status", "key"),
        Index(None, "source", "key"),
        Index(None, "label", "key"),
        Index(None, "language", "key"),
        Index(None, "score"),
        {"sqlite_autoincrement": True},
    )

    key: Mapped[int] = mapped_column(primary_key=True)
    source: Mapped[str] = mapped_column(ForeignKey("sources.name"))
    id: Mapped[str] = mapped_column(index=True)
    batch_key: Mapped[int | None] = mapped_column(ForeignKey("batches.key"), index=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    # The picture's path as the manifest gave it.
    picture_name: Mapped[str | None]
    link: Mapped[str | None]
    reports: Mapped[int] = mapped_column(default=0)
    # It names one person within a source.
    author: Mapped[str | None]
    posted_at: Mapped[datetime | None]
    extras: Mapped[dict[str, Any]] = mapped_column(default=dict)
    quarantined: Mapped[bool] = mapped_column(default=False)
    # Whether a lead has looked at it in quarantine and left it there.
    quarantine_kept: Mapped[bool] = mapped_column(default=False, server_default=false())
    removed: Mapped[Removal | None]
    # Whether a meme with no split is kept from training for good. None until a run has drawn it.
    held_out: Mapped[bool | None]

    # The content. Only workflows.rules changes it; `revision` counts the changes of what a model sees.
    revision: Mapped[int] = mapped_column(default=1)
    # The revision that the last edit made. Later ones only read the caption anew.
    edited_revision: Mapped[int] = mapped_column(default=1, server_default="1")
    picture_sha256: Mapped[str | None] = mapped_column(ForeignKey("pictures.sha256"), index=True)
    regions_sha256: Mapped[str | None]
    caption: Mapped[str] = mapped_column(default="")
    caption_origin: Mapped[CaptionOrigin] = mapped_column(default=CaptionOrigin.GIVEN)
    post: Mapped[str] = mapped_column(default="")
    imported_label: Mapped[int | None]
    # Of the caption and the post, as an ISO 639 code. Scoring fills it in.
    language: Mapped[str | None]
    caption_key: Mapped[str | None] = mapped_column(index=True)
    repost_key: Mapped[str] = mapped_column(index=True)
    # Whether this revision is in the index that finds pairs.
    indexed: Mapped[bool] = mapped_column(default=False)
    # Whether this revision has its vector for the search.
    embedded: Mapped[bool] = mapped_column(default=False)

    # What follows from the decisions, kept here so that the queue is one index scan. See workflows.rules.labels.
    label: Mapped[int | None]
    label_origin: Mapped[LabelOrigin | None]
    label_decision_key: Mapped[int | None]
    status: Mapped[Status] = mapped_column(default=Status.OPEN)
    round: Mapped[int] = mapped_column(default=0)
    verdicts: Mapped[int] = mapped_column(default=0)
    wanted: Mapped[int | None]
    overlap_draw: Mapped[float] = mapped_column(default=lambda: random.random())

    # What follows from the active version's prediction, for ordering only. See workflows.rules.flags.
    scored: Mapped[bool] = mapped_column(default=False)
    score_error: Mapped[str | None]
    score: Mapped[float | None]
    spread: Mapped[float | None]
    unread: Mapped[list[Any] | None]
    flagged: Mapped[bool] = mapped_column(default=False)
    sample_draw: Mapped[float] = mapped_column(default=lambda: random.random())
    sample_probability: Mapped[float | None]
    sampled: Mapped[bool] = mapped_column(default=False)

    # The hateful meme that this one copies, and the hash list that it is on. See workflows.known_memes.
    # They are no foreign keys, since they outlast an erasure or a removal until the flag has been taken back.
    known_meme_key: Mapped[int | None]
    hash_list_key: Mapped[int | None]
    copy_check: Mapped[int | None]

    # Whether the index of all memes' vectors, and that of the decided ones, is behind. See workflows.similar.
    vector_unfiled: Mapped[bool] = mapped_column(default=False)
    precedent_unfiled: Mapped[bool] = mapped_column(default=False)


def visible(meme: type[Meme] = Meme) -> ColumnElement[bool]:
    """Neither quarantined, withdrawn nor erased: the memes that pages, exports and training may use."""
    return and_(meme.removed.is_(None), ~meme.quarantined)


def partial_index(name: str, condition: ColumnElement[bool], *columns: Any, **options: Any) -> None:
    Index(f"ix_memes_{name}", *columns, sqlite_where=condition, postgresql_where=text(str(condition)), **options)


# One for each order of the queue. PostgreSQL is told to sort as SQLite does, with no score before any.
partial_index("by_score", visible(), Meme.status, Meme.flagged, Meme.score, postgresql_ops={"score": "NULLS FIRST"})
partial_index("by_reports", visible(), Meme.status, Meme.reports)
partial_index("by_score_alone", visible(), Meme.status, Meme.score)
partial_index("by_spread", visible(), Meme.status, Meme.spread, postgresql_ops={"spread": "NULLS FIRST"})
partial_index("by_draw", visible() & Meme.sampled, Meme.status, Meme.sample_draw)
partial_index("in_quarantine", and_(Meme.quarantined), Meme.key)
partial_index("by_author", Meme.author.is_not(None), Meme.author, Meme.key)
# What remains for the worker. They are empty while it keeps up.
partial_index("to_score", visible() & ~Meme.scored, Meme.scored, Meme.status)
partial_index("to_index", ~Meme.indexed, Meme.key)
partial_index("to_embed", visible() & ~Meme.embedded & Meme.scored, Meme.key)
partial_index("to_file", and_(Meme.vector_unfiled), Meme.key)
partial_index("to_file_as_precedent", Meme.precedent_unfiled & Meme.label_decision_key.is_not(None), Meme.key)


class QuarantinedContent(Base):
    """A picture's hash, or the repost key of a meme without one. It outlives the meme's edit or erasure."""

    __tablename__ = "quarantined_content"

    digest: Mapped[str] = mapped_column(primary_key=True)


class MemeSplit(Base):
    __tablename__ = "meme_splits"
    __table_args__ = (Index(None, "name", "meme_key"),)

    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)


class Revision(Base):
    """What a meme was before a change, and who changed it."""

    __tablename__ = "revisions"

    key: Mapped[int] = mapped_column(primary_key=True)
    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), index=True)
    revision: Mapped[int]
    picture_sha256: Mapped[str | None] = mapped_column(ForeignKey("pictures.sha256"), index=True)
    regions_sha256: Mapped[str | None]
    caption: Mapped[str]
    post: Mapped[str]
    imported_label: Mapped[int | None]
    user_key: Mapped[int | None] = mapped_column(ForeignKey("users.key"))
    batch_key: Mapped[int | None] = mapped_column(ForeignKey("batches.key"))
    replaced_at: Mapped[datetime] = mapped_column(default=now)
