"""Adding memes and changing what they hold, with all that follows from it."""

import hashlib
import json
import unicodedata
import uuid
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, delete, func, or_, select, update
from sqlalchemy.orm import Session

from db import log
from db.tables.memes import CaptionOrigin, LabelOrigin, Meme, Picture, Revision, Status
from db.tables.review import Lease
from db.tables.versions import Embedding
from workflows import labels

MODEL_INPUTS = ("picture_sha256", "regions_sha256", "caption", "post")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _digest(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def caption_key(caption: str) -> str | None:
    """Equal for captions that differ only in case and spacing. An empty caption matches nothing."""
    plain = _plain(caption)
    return _digest(plain) if plain else None


def repost_key(picture: str | None, caption: str, post: str, *, caption_pending: bool = False) -> str:
    """Equal for reposts. `picture` is the hash of the first copy of the picture, or else of its region features."""
    if caption_pending or not (picture or caption or post):
        return uuid.uuid4().hex
    return _digest(picture, _plain(caption), _plain(post))


def new_meme(*, first_copy: str | None = None, **columns: Any) -> dict[str, Any]:
    """A new meme's columns together with the derived ones. After inserting, call `inherit`.

    `first_copy` is the `copy_of` of a picture that the workspace already knows.
    """
    caption, label = columns.get("caption", ""), columns.get("imported_label")
    picture = first_copy or columns.get("picture_sha256") or columns.get("regions_sha256")
    pending = columns.get("caption_origin") == CaptionOrigin.PENDING
    return columns | {
        "caption_key": caption_key(caption),
        "repost_key": repost_key(picture, caption, columns.get("post", ""), caption_pending=pending),
        "label": label,
        "label_origin": None if label is None else LabelOrigin.IMPORTED,
        "status": Status.OPEN if label is None else Status.SETTLED,
        "flagged": columns.get("reports", 0) > 0,
    }


def inherit(db: Session, repost_keys: Sequence[str]) -> None:
    """Give newly inserted memes the state of earlier reposts that people have reviewed."""
    reviewed: ColumnElement[bool] = or_(Meme.wanted.is_not(None), Meme.round > 0, Meme.quarantined)
    if keys := db.scalars(select(Meme.repost_key).where(Meme.repost_key.in_(repost_keys), reviewed).distinct()).all():
        quarantined = select(Meme.repost_key).where(Meme.repost_key.in_(keys), Meme.quarantined)
        db.execute(update(Meme).where(Meme.repost_key.in_(db.scalars(quarantined).all())).values(quarantined=True))
        labels.relabel(db, keys)
        _note_groups(db, keys, "repost.found", at_least=2)


def _note_groups(db: Session, repost_keys: Collection[str], action: str, *, at_least: int) -> None:
    """A verdict without a label, a quarantine or an appeal changes no label, and platforms hear only of the log."""
    newest = select(func.max(Meme.key)).where(Meme.repost_key.in_(repost_keys)).group_by(Meme.repost_key)
    for meme_key in db.scalars(newest.having(func.count() >= at_least)).all():
        log.record(db, None, action, meme_key=meme_key)


def revise(db: Session, meme: Meme, user_key: int | None, *, batch_key: int | None = None, **changes: Any) -> None:
    """Change any of `MODEL_INPUTS`, `imported_label` and `caption_origin`, keeping the earlier form as a revision."""
    earlier = {name: getattr(meme, name) for name in (*MODEL_INPUTS, "imported_label")}
    changed = [name for name in earlier if name in changes and changes[name] != earlier[name]]
    for name, value in changes.items():
        setattr(meme, name, value)
    if changed:
        db.add(Revision(meme_key=meme.key, revision=meme.revision, user_key=user_key, batch_key=batch_key, **earlier))
        log.record(db, user_key, "meme.revised", meme_key=meme.key, fields=changed)
    if set(changed) & set(MODEL_INPUTS):
        meme.revision += 1
        meme.scored, meme.score_error, meme.indexed = False, None, False
        db.execute(delete(Embedding).where(Embedding.meme_key == meme.key))
    if "picture_sha256" in changed and earlier["picture_sha256"] and meme.wanted is not None:
        meme.round += 1  # Its decisions were about another picture.
    regroup(db, [meme])


def mark_copy(db: Session, sha256: str, *, of: str) -> None:
    """Record that a picture is a strict copy of an earlier one, which may make their memes reposts."""
    db.get_one(Picture, sha256).copy_of = db.get_one(Picture, of).copy_of or of
    regroup(db, db.scalars(select(Meme).where(Meme.picture_sha256 == sha256)).all())


def regroup(db: Session, memes: Sequence[Meme]) -> None:
    """Move memes to the group of reposts that their content now puts them in."""
    before = [meme.repost_key for meme in memes]
    reviewed = {meme.repost_key for meme in memes if meme.wanted is not None}
    for meme in memes:
        picture = db.get(Picture, meme.picture_sha256) if meme.picture_sha256 else None
        meme.caption_key = caption_key(meme.caption)
        meme.repost_key = repost_key(
            (picture.copy_of or picture.sha256) if picture else meme.regions_sha256,
            meme.caption,
            meme.post,
            caption_pending=meme.caption_origin == CaptionOrigin.PENDING,
        )
        db.execute(update(Lease).where(Lease.meme_key == meme.key).values(repost_key=meme.repost_key))
    after = [meme.repost_key for meme in memes]
    inherit(db, [new for old, new in zip(before, after, strict=True) if new != old])
    labels.relabel(db, {*before, *after})
    if left := reviewed.difference(after):
        _note_groups(db, left, "repost.parted", at_least=1)
