"""Memes as one person may see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import albums, decisions
from memeaudit.db.memes import current, splits_of
from memeaudit.db.reports import reasons_of
from memeaudit.db.tables.memes import CaptionOrigin, LabelOrigin, Meme, Picture, Status
from memeaudit.db.tables.versions import Explanation, Prediction, Version
from memeaudit.model.external.prompts import answered_proba
from memeaudit.workflows.memes.lookup import get
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules import coverage, settings
from memeaudit.workflows.rules.visibility import seen_by
from memeaudit.workflows.workspace import Workspace

_CONTENT: tuple[str, ...] = (
    "key",
    "source",
    "id",
    "revision",
    "caption",
    "caption_origin",
    "post",
    "link",
    "reports",
    "quarantined",
    "language",
    "author",
    "posted_at",
)
_JUDGEMENTS = ("status", "label", "label_origin", "imported_label", "extras", "score_error")


@dataclass(frozen=True)
class MemeView:
    """A meme as one person may see it. If `blind`, it holds no score, explanation or label."""

    key: int
    source: str
    id: str
    revision: int
    caption: str
    caption_origin: CaptionOrigin
    post: str
    link: str | None
    reports: int
    splits: list[str]
    picture: Picture | None
    quarantined: bool
    language: str | None
    version: Version
    blind: bool
    printed: str | None
    """The print in the picture, where it has words that the caption lacks."""
    author: str | None = None
    posted_at: datetime | None = None
    report_reasons: Sequence[str] = ()
    parts: Sequence[Picture] = ()
    """The post's pictures, where it has several. `picture` is then their album."""
    status: Status | None = None
    label: int | None = None
    label_origin: LabelOrigin | None = None
    imported_label: int | None = None
    extras: dict[str, Any] | None = None
    prediction: Prediction | None = None
    unread: str | None = None
    incomplete: bool = False
    """Whether so much is unread that a low score says nothing."""
    score_error: str | None = None
    explanation: dict[str, Any] | None = None
    explanation_error: str | None = None

    @property
    def name(self) -> str:
        return f"{self.source}:{self.id}"

    @property
    def has_context(self) -> bool:
        return bool(self.post or self.link or self.reports or self.author or self.posted_at)

    @property
    def score(self) -> float | None:
        return answered_proba(self.prediction.proba, self.prediction.unread) if self.prediction else None


def views(db: Session, user: Person, memes: Sequence[Meme], *, version: Version | None = None) -> list[MemeView]:
    """Dress memes for a page, with a few queries for all of them. `version` defaults to the active one."""
    version = version or versions.active(db)
    keys = [meme.key for meme in memes]
    splits = splits_of(db, keys)
    shown_pictures = select(Picture).where(Picture.sha256.in_([meme.picture_sha256 for meme in memes]))
    pictures = {picture.sha256: picture for picture in db.scalars(shown_pictures)}
    parts = albums.parts_of(db, pictures.values())
    reasons = reasons_of(db, keys) if any(meme.reports for meme in memes) else {}
    said = (
        select(Meme.key, Prediction, Explanation)
        .outerjoin(Prediction, current(Prediction, version.key))
        .outerjoin(Explanation, current(Explanation, version.key))
        .where(Meme.key.in_(keys))
    )
    by_model = {key: (prediction, explanation) for key, prediction, explanation in db.execute(said)}
    hidden = _hidden_by_blind_mode(db, user, memes)
    return [
        MemeView(
            **{name: getattr(meme, name) for name in _CONTENT},
            splits=splits.get(meme.key, []),
            picture=pictures.get(meme.picture_sha256 or ""),
            parts=parts.get(meme.picture_sha256 or "", ()),
            report_reasons=reasons.get(meme.key, ()),
            version=version,
            blind=meme.key in hidden,
            printed=getattr(by_model[meme.key][0], "printed", None),
            **({} if meme.key in hidden else _judgements(db, meme, *by_model[meme.key])),
        )
        for meme in memes
    ]


def _hidden_by_blind_mode(db: Session, user: Person, memes: Sequence[Meme]) -> set[int]:
    if not settings.stored(db).hides_scores_from(user):
        return set()
    live = decisions.live_by_repost(db, [meme.repost_key for meme in memes])
    return {
        meme.key
        for meme in memes
        if not any(each.user_key == user.key and each.round == meme.round for each in live.get(meme.repost_key, []))
    }


def _judgements(
    db: Session, meme: Meme, prediction: Prediction | None, explanation: Explanation | None
) -> dict[str, Any]:
    unread = prediction.unread if prediction else None
    return {name: getattr(meme, name) for name in _JUDGEMENTS} | {
        "prediction": prediction,
        "unread": coverage.in_words(unread),
        "incomplete": coverage.needs_a_person(db, unread),
        "explanation": explanation and explanation.content,
        "explanation_error": explanation and explanation.error,
    }


def view(workspace: Workspace, user: Person, key: int, *, version_name: str | None = None) -> MemeView:
    with workspace.read() as db:
        return views(db, user, [get(db, user, key)], version=versions.named(db, version_name))[0]


def view_many(
    workspace: Workspace, user: Person, keys: Sequence[int], *, version_name: str | None = None
) -> list[MemeView]:
    """The memes among `keys` that this person may see, in that order."""
    with workspace.read() as db:
        found = {meme.key: meme for meme in db.scalars(select(Meme).where(Meme.key.in_(keys), seen_by(user)))}
        return views(db, user, [found[key] for key in keys if key in found], version=versions.named(db, version_name))
