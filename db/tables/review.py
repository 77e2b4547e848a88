"""Decisions and what surrounds them: policies, leases and appeals."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now


class Verdict(StrEnum):
    HATEFUL = "hateful"
    NOT_HATEFUL = "not_hateful"
    OTHER_VIOLATION = "other_violation"
    CANNOT_JUDGE = "cannot_judge"
    ESCALATE = "escalate"
    UNDO = "undo"

    @property
    def label(self) -> int | None:
        return {Verdict.HATEFUL: 1, Verdict.NOT_HATEFUL: 0}.get(self)


class Served(StrEnum):
    """Why a person saw a meme."""

    RANKED = "ranked"
    RANDOM = "random"
    OVERLAP = "overlap"
    APPEAL = "appeal"
    REFERRED = "referred"
    CHOSEN = "chosen"


class Policy(Base):
    """One version of the team's definition of hate. The key is its number."""

    __tablename__ = "policies"

    key: Mapped[int] = mapped_column(primary_key=True)
    definition: Mapped[str]
    groups: Mapped[list[Any]]
    attacks: Mapped[list[Any]]
    # See workflows.rules.questions.
    questions: Mapped[list[Any]] = mapped_column(default=list)
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"))
    created_at: Mapped[datetime] = mapped_column(default=now)


class AboutContent(Base):
    """What a person said of a meme as it was on screen."""

    __abstract__ = True

    key: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
    # The repost key of that content, while an edit has given the meme another. See workflows.rules.edits.
    earlier_content: Mapped[str | None]


def _index_of_edited() -> Index:
    edited = text("earlier_content IS NOT NULL")
    return Index(None, "earlier_content", sqlite_where=edited, postgresql_where=edited)


class Decision(AboutContent):
    """Append-only: an undo is a row that supersedes another."""

    __tablename__ = "decisions"
    __table_args__ = (Index(None, "user_key", "key"), _index_of_edited())

    uuid: Mapped[str] = mapped_column(unique=True)
    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), index=True)
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"))
    verdict: Mapped[Verdict]
    ruling: Mapped[bool] = mapped_column(default=False)
    supersedes: Mapped[int | None] = mapped_column(ForeignKey("decisions.key"), unique=True)
    round: Mapped[int] = mapped_column(default=0)
    wanted: Mapped[int] = mapped_column(default=1)
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)
    seconds: Mapped[float | None]

    # What was on screen, and why.
    revision: Mapped[int]
    version_key: Mapped[int | None] = mapped_column(ForeignKey("versions.key"))
    policy_key: Mapped[int | None] = mapped_column(ForeignKey("policies.key"))
    proba: Mapped[float | None]
    # Kept, because a version's threshold can be changed later.
    predicted_label: Mapped[int | None]
    blind: Mapped[bool] = mapped_column(default=False)
    served: Mapped[Served] = mapped_column(default=Served.CHOSEN)
    sample_probability: Mapped[float | None]

    # What the person added. Erasing a meme empties `note`, `words` and `free_texts`.
    note: Mapped[str] = mapped_column(default="")
    groups: Mapped[list[Any]] = mapped_column(default=list)
    attacks: Mapped[list[Any]] = mapped_column(default=list)
    words: Mapped[list[Any]] = mapped_column(default=list)
    region: Mapped[list[Any] | None]
    explanation_wrong: Mapped[bool] = mapped_column(default=False)
    # By the title of the policy's question.
    answers: Mapped[dict[str, Any]] = mapped_column(default=dict)
    free_texts: Mapped[dict[str, Any]] = mapped_column(default=dict)


class Lease(Base):
    """A meme, with its reposts, is with one person's browser tab until this expires."""

    __tablename__ = "leases"

    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"), primary_key=True, index=True)
    repost_key: Mapped[str] = mapped_column(index=True)
    tab: Mapped[str]
    position: Mapped[int]
    expires_at: Mapped[datetime]


class Skip(Base):
    __tablename__ = "skips"

    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"), primary_key=True)
    repost_key: Mapped[str] = mapped_column(primary_key=True)
    until: Mapped[datetime]


class Appeal(AboutContent):
    __tablename__ = "appeals"
    __table_args__ = (_index_of_edited(),)

    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), index=True)
    round: Mapped[int]
    reason: Mapped[str]
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"))
    created_at: Mapped[datetime] = mapped_column(default=now)
