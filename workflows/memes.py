"""Finding memes, looking at them and fixing their captions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from db import decisions, finding
from db.memes import MemeFilter, current, splits_of, visible
from db.tables.memes import CaptionOrigin, LabelOrigin, Meme, MemeSplit, Picture, Removal, Source, Status
from db.tables.versions import Explanation, Prediction, Version
from formats import limits
from formats.pictures import preview
from workflows import content, versions
from workflows.errors import NotFound, Refusal
from workflows.lately import Lately
from workflows.permissions import Permission, Person, require
from workflows.review import settings
from workflows.workspace import Workspace

__all__ = ["CaptionOrigin", "LabelOrigin", "MemeFilter", "Status"]

_totals = Lately(quick=0.1)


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
    version: Version
    blind: bool
    status: Status | None = None
    label: int | None = None
    label_origin: LabelOrigin | None = None
    imported_label: int | None = None
    extras: dict[str, Any] | None = None
    prediction: Prediction | None = None
    score_error: str | None = None
    explanation: dict[str, Any] | None = None
    explanation_error: str | None = None

    @property
    def name(self) -> str:
        return f"{self.source}:{self.id}"


def seen_by(user: Person) -> ColumnElement[bool]:
    """The memes that a person may look at: only leads see those in quarantine."""
    require(user, Permission.VIEW)
    return Meme.removed.is_(None) if user.may(Permission.LEAD) else visible()


def get(db: Session, user: Person, key: int) -> Meme:
    if 0 < key < 2**31 and (meme := db.scalar(select(Meme).where(Meme.key == key, seen_by(user)))):
        return meme
    raise NotFound("This meme does not exist, or is no longer available.")


def named(db: Session, reference: str, *conditions: ColumnElement[bool]) -> list[Meme]:
    """The memes that `id` or `source:id` could mean."""
    ids = [reference, *(reference[at + 1 :] for at, character in enumerate(reference) if character == ":")]
    found = db.scalars(select(Meme).where(Meme.id.in_(ids), *conditions)).all()
    qualified = [meme for meme in found if f"{meme.source}:{meme.id}" == reference]
    return qualified or [meme for meme in found if meme.id == reference]


def resolve(workspace: Workspace, reference: str, *, withdrawn: bool = False) -> int:
    """The key of the meme that `id` or `source:id` names, also among the `withdrawn` if wanted."""
    present = Meme.removed.is_distinct_from(Removal.ERASED) if withdrawn else Meme.removed.is_(None)
    with workspace.read() as db:
        matches = named(db, reference, present)
    if not matches:
        raise NotFound(f"There is no meme {reference!r}.")
    if len(matches) > 1:
        names = ", ".join(f"{meme.source}:{meme.id}" for meme in matches)
        raise Refusal(f"Several sources have a meme {reference!r}. Name one of: {names}.")
    return matches[0].key


def views(db: Session, user: Person, memes: Sequence[Meme], *, version: Version | None = None) -> list[MemeView]:
    """Dress memes for a page, with a few queries for all of them. `version` defaults to the active one."""
    version = version or versions.active(db)
    keys = [meme.key for meme in memes]
    splits = splits_of(db, keys)
    shown_pictures = select(Picture).where(Picture.sha256.in_([meme.picture_sha256 for meme in memes]))
    pictures = {picture.sha256: picture for picture in db.scalars(shown_pictures)}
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
            key=meme.key,
            source=meme.source,
            id=meme.id,
            revision=meme.revision,
            caption=meme.caption,
            caption_origin=meme.caption_origin,
            post=meme.post,
            link=meme.link,
            reports=meme.reports,
            splits=splits.get(meme.key, []),
            picture=pictures.get(meme.picture_sha256 or ""),
            quarantined=meme.quarantined,
            version=version,
            blind=meme.key in hidden,
            **({} if meme.key in hidden else _judgements(meme, *by_model[meme.key])),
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


def _judgements(meme: Meme, prediction: Prediction | None, explanation: Explanation | None) -> dict[str, Any]:
    return {
        "status": meme.status,
        "label": meme.label,
        "label_origin": meme.label_origin,
        "imported_label": meme.imported_label,
        "extras": meme.extras,
        "prediction": prediction,
        "score_error": meme.score_error,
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


def checked(db: Session, user: Person, chosen: MemeFilter) -> MemeFilter:
    """The filter, unless it would show a person what blind mode hides."""
    if chosen.uses_judgements and settings.stored(db).hides_scores_from(user):
        raise Refusal("Blind mode is on, so memes cannot be filtered by score or label.")
    return chosen


def allowed(db: Session, user: Person, chosen: MemeFilter) -> ColumnElement[bool]:
    return checked(db, user, chosen).condition()


def browse(workspace: Workspace, user: Person, chosen: MemeFilter, *, offset: int = 0, limit: int) -> list[MemeView]:
    """A page of memes, newest first."""
    with workspace.read() as db:
        keys = finding.newest(db, checked(db, user, chosen), seen_by(user), offset=offset, limit=limit)
        return views(db, user, db.scalars(select(Meme).where(Meme.key.in_(keys)).order_by(Meme.key.desc())).all())


def count(workspace: Workspace, user: Person, chosen: MemeFilter) -> int:
    """In a large workspace it may be some seconds old."""

    def counted() -> int:
        with workspace.read() as db:
            return finding.count(db, chosen, among)

    among = seen_by(user)
    with workspace.read() as db:
        checked(db, user, chosen)
    return _totals(workspace, (chosen, user.may(Permission.LEAD)), counted)


def any_exist(workspace: Workspace) -> bool:
    with workspace.read() as db:
        return db.scalar(select(Meme.key).where(Meme.removed.is_(None)).limit(1)) is not None


def source_names(workspace: Workspace) -> list[str]:
    with workspace.read() as db:
        return list(db.scalars(select(Source.name).order_by(Source.name)))


def split_names(workspace: Workspace) -> list[str]:
    with workspace.read() as db:
        return finding.distinct(db, MemeSplit.name)


def check_names(workspace: Workspace, chosen: MemeFilter) -> None:
    """A mistyped source or split would give an empty result that looks like a finding."""
    known = {"source": source_names(workspace), "split": split_names(workspace)}
    for noun, names in (("source", chosen.sources), ("split", chosen.splits)):
        if unknown := [name for name in names if name not in known[noun]]:
            listed = ", ".join(known[noun]) or "none yet"
            raise NotFound(f"There is no {noun} {unknown[0]!r}. The {noun}s are: {listed}.")


def picture_hash(workspace: Workspace, user: Person, key: int) -> str:
    with workspace.read() as db:
        if sha256 := get(db, user, key).picture_sha256:
            return sha256
    raise NotFound("This meme has no picture.")


def picture_preview(workspace: Workspace, sha256: str, *, longest: int, animated: bool) -> tuple[bytes, str]:
    return preview(workspace.pictures.get(sha256), longest=longest, animated=animated)


def fix_caption(workspace: Workspace, user: Person, key: int, caption: str) -> None:
    """Store a corrected caption as a revision. The worker scores the meme again."""
    require(user, Permission.REVIEW)
    if len(caption) > limits.CAPTION_CHARACTERS:
        raise Refusal(f"A caption can have at most {limits.CAPTION_CHARACTERS:,} characters.")
    with workspace.write() as db:
        meme = get(db, user, key)
        if not (caption.strip() or meme.post or meme.picture_sha256 or meme.regions_sha256):
            raise Refusal("A meme without a picture needs a caption.")
        if caption != meme.caption:
            content.revise(db, meme, user.key, caption=caption, caption_origin=CaptionOrigin.EDITED)
