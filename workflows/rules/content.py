"""Adding memes and changing what they hold, with all that follows from it."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import BindParameter, Select, bindparam, delete, exists, func, literal_column, or_, select, update
from sqlalchemy.orm import Session, aliased

from memeaudit.db import albums, log
from memeaudit.db.tables.memes import CaptionOrigin, LabelOrigin, Meme, Picture, Revision, Status
from memeaudit.db.tables.review import Appeal, Decision, Lease
from memeaudit.db.tables.versions import Embedding
from memeaudit.formats.captions import caption_key
from memeaudit.workflows.rules import edits, labels, visibility
from memeaudit.workflows.rules.identity import repost_key

MODEL_INPUTS = ("picture_sha256", "regions_sha256", "caption", "post")


def new_meme(*, first_copy: str | None = None, **columns: Any) -> dict[str, Any]:
    """A new meme's columns together with the derived ones. After inserting, call `inherit`.

    `first_copy` is the `copy_of` of a picture that the workspace already knows.
    """
    caption, label = columns.get("caption", ""), columns.get("imported_label")
    picture = first_copy or columns.get("picture_sha256") or columns.get("regions_sha256")
    pending = columns.get("caption_origin") == CaptionOrigin.PENDING
    unread = columns.get("picture_sha256") if pending else None
    return columns | {
        "caption_key": caption_key(caption),
        "repost_key": repost_key(picture, caption, columns.get("post", ""), unread=unread),
        "label": label,
        "label_origin": None if label is None else LabelOrigin.IMPORTED,
        "status": Status.OPEN if label is None else Status.SETTLED,
        "flagged": columns.get("reports", 0) > 0,
    }


def _arrivals_with_a_past() -> Select[int, str, int]:
    """Those whose content people have spoken of, with an earlier member of their group. Any one stands for all."""
    keys: BindParameter[Any] = bindparam("keys", expanding=True)
    member, earlier = aliased(Meme), aliased(Meme)
    any_one = select(member.key).where(member.repost_key == Meme.repost_key, member.key.not_in(keys))
    any_one = any_one.limit(literal_column("1"))  # With a bound limit, PostgreSQL would plan it anew each time.
    left_behind = (exists().where(table.earlier_content == Meme.repost_key) for table in (Decision, Appeal))
    return (
        select(Meme.key, Meme.repost_key, earlier.key)
        .outerjoin(Picture, Picture.sha256 == Meme.picture_sha256)
        .outerjoin(earlier, earlier.key == any_one.correlate(Meme).scalar_subquery())
        .where(Meme.key.in_(keys), or_(earlier.wanted.is_not(None), earlier.round > 0, *left_behind, visibility.HELD))
    )


_ARRIVALS_WITH_A_PAST = _arrivals_with_a_past()  # Building it takes longer than running it.


def inherit(db: Session, meme_keys: Sequence[int]) -> None:
    """Give memes that have just joined their groups what people have said of that content, at any size of group."""
    db.flush()
    if found := db.connection().execute(_ARRIVALS_WITH_A_PAST, {"keys": meme_keys}).all():
        arrivals, groups, earlier = zip(*found, strict=True)
        visibility.extend_quarantine(db, Meme.key.in_(arrivals))
        labels.relabel(db, groups, only={*arrivals, *filter(None, earlier)})
        for meme_key in arrivals:  # A verdict or an appeal may change no label, and platforms hear only of the log.
            log.record(db, None, "repost.joined", meme_key=meme_key)


def _is_reviewed(meme: Meme) -> bool:
    return meme.wanted is not None or meme.round > 0


def _note_groups(db: Session, repost_keys: Collection[str], action: str, *, at_least: int = 1) -> None:
    """A verdict without a label or an appeal changes no label, and platforms hear only of the log."""
    if repost_keys:
        newest = select(func.max(Meme.key)).where(Meme.repost_key.in_(repost_keys)).group_by(Meme.repost_key)
        for meme_key in db.scalars(newest.having(func.count() >= at_least)).all():
            log.record(db, None, action, meme_key=meme_key)


def note_left_behind(db: Session, repost_key: str) -> None:
    """Have platforms told of a change to a decision whose own meme is no longer in this group."""
    _note_groups(db, [repost_key], "repost.parted")


def revise(db: Session, meme: Meme, user_key: int | None, *, batch_key: int | None = None, **changes: Any) -> None:
    """Change any of `MODEL_INPUTS`, `imported_label` and `caption_origin`, keeping the earlier form as a revision.

    A new reading of the caption keeps what people have said of the meme. Any other change of content is an edit.
    """
    _change(db, meme, user_key, batch_key, changes)
    regroup(db, [meme])


def fill_captions(db: Session, sha256: str, caption: str) -> None:
    """Give what OCR has read in a file to all memes that wait for it, so that they stay together with their verdict."""
    waiting = select(Meme).where(Meme.picture_sha256 == sha256, Meme.caption_origin == CaptionOrigin.PENDING)
    memes = db.scalars(waiting).all()
    for meme in memes:
        _change(db, meme, None, None, {"caption": caption, "caption_origin": CaptionOrigin.OCR})
    _rename_groups(db, memes)


def caption_read(db: Session, sha256: str) -> str | None:
    """What OCR has given another meme with this file."""
    read = select(Meme.caption).where(Meme.picture_sha256 == sha256, Meme.caption_origin == CaptionOrigin.OCR)
    return db.scalar(read.limit(1))


def _change(db: Session, meme: Meme, user_key: int | None, batch_key: int | None, changes: dict[str, Any]) -> None:
    earlier = {name: getattr(meme, name) for name in (*MODEL_INPUTS, "imported_label")}
    shown, only_read = _repost_key_of(db, meme), edits.is_reading(meme, changes)
    if meme.caption_origin == CaptionOrigin.OCR and changes.get("picture_sha256") not in (None, meme.picture_sha256):
        changes.setdefault("caption_origin", CaptionOrigin.GIVEN if "caption" in changes else CaptionOrigin.PENDING)
    for name, value in changes.items():
        setattr(meme, name, value)
    edited = not only_read and _repost_key_of(db, meme) != shown
    # An import's row says for itself what the label is.
    if edited and batch_key is None and "imported_label" not in changes:
        meme.imported_label = edits.imported_label_after(db, meme)

    if changed := [name for name in earlier if getattr(meme, name) != earlier[name]]:
        db.add(Revision(meme_key=meme.key, revision=meme.revision, user_key=user_key, batch_key=batch_key, **earlier))
        log.record(db, user_key, "meme.revised", meme_key=meme.key, fields=changed)
    if set(changed) & set(MODEL_INPUTS):
        meme.revision += 1
        meme.scored, meme.score_error, meme.indexed, meme.embedded = False, None, False, False
        db.execute(delete(Embedding).where(Embedding.meme_key == meme.key))
    if edited:
        edits.leave_behind(db, meme)


def mark_copy(db: Session, sha256: str, *, of: str) -> None:
    """Record that a picture adds nothing to an earlier one, which may make their memes reposts."""
    db.get_one(Picture, sha256).copy_of = db.get_one(Picture, of).copy_of or of
    _rename_groups(db, db.scalars(select(Meme).where(Meme.picture_sha256 == sha256)).all())
    mark_near_copy(db, sha256, of=of)


def _rename_groups(db: Session, memes: Sequence[Meme]) -> None:
    """The same content has another repost key, so what was left behind under the old one moves too."""
    for old, new in {(meme.repost_key, _repost_key_of(db, meme)) for meme in memes}:
        edits.rename_content(db, old, new)
    reviewed = list(filter(_is_reviewed, memes))
    regroup(db, memes)
    # An erased meme has no picture, so it stays behind with its decisions.
    _note_groups(db, {meme.repost_key for meme in reviewed if meme.wanted is None}, "repost.parted")


def mark_near_copy(db: Session, sha256: str, *, of: str) -> None:
    """Record that a picture looks like an earlier one from afar. They share a quarantine, but no verdict."""
    db.get_one(Picture, sha256).near_copy_of = db.get_one(Picture, of).near_copy_of or of
    visibility.extend_quarantine(db, albums.showing(db, [sha256]))


def _repost_key_of(db: Session, meme: Meme) -> str:
    picture = db.get(Picture, meme.picture_sha256) if meme.picture_sha256 else None
    return repost_key(
        (picture.copy_of or picture.sha256) if picture else meme.regions_sha256,
        meme.caption,
        meme.post,
        unread=meme.picture_sha256 if meme.caption_origin == CaptionOrigin.PENDING else None,
    )


def regroup(db: Session, memes: Sequence[Meme]) -> None:
    """Move memes to the group of reposts that their content now puts them in."""
    before = {meme.key: meme.repost_key for meme in memes}
    for meme in memes:
        meme.caption_key, meme.repost_key = caption_key(meme.caption), _repost_key_of(db, meme)
        db.execute(update(Lease).where(Lease.meme_key == meme.key).values(repost_key=meme.repost_key))
        if meme.edited_revision > 1:
            edits.take_up_again(db, meme)
    after = {meme.repost_key for meme in memes}
    moved = [meme for meme in memes if meme.repost_key != before[meme.key]]
    concerns_others = any(_is_reviewed(meme) or meme.edited_revision > 1 for meme in memes)
    carried_into = {meme.repost_key for meme in moved if _is_reviewed(meme)}
    inherit(db, [meme.key for meme in moved])
    if concerns_others:
        labels.relabel(db, {*before.values(), *after})
        _note_groups(db, carried_into, "repost.found", at_least=2)
        _note_groups(db, set(before.values()) - after, "repost.parted")
    else:
        labels.relabel(db, after, only=list(before))


def refresh_caption_keys(db: Session) -> None:
    """For an upgrade, after the rule that makes them has changed."""
    captions, last = select(Meme.key, Meme.caption).order_by(Meme.key).limit(5_000), 0
    while rows := db.execute(captions.where(Meme.key > last)).all():
        db.execute(update(Meme), [{"key": key, "caption_key": caption_key(caption)} for key, caption in rows])
        last = rows[-1].key
