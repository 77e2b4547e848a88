"""Who may see a meme, and the three ways to hide one: quarantine, withdrawal and erasure."""

from sqlalchemy import ColumnElement, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session, aliased

from memeaudit.db import albums, log
from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import AlbumPart, CaptionOrigin, CopyCheck, Meme, Picture, QuarantinedContent, Removal
from memeaudit.db.tables.platforms import Event
from memeaudit.db.tables.review import Lease
from memeaudit.workflows.permissions import Permission, Person, require

_DIGESTS = (Meme.repost_key, Meme.picture_sha256, Picture.near_copy_of)
_part = aliased(Picture)
_PART_HELD = exists().where(
    AlbumPart.album_sha256 == Meme.picture_sha256,
    _part.sha256 == AlbumPart.picture_sha256,
    or_(*(exists().where(QuarantinedContent.digest == digest) for digest in (_part.sha256, _part.near_copy_of))),
)
HELD = or_(*(exists().where(QuarantinedContent.digest == digest) for digest in _DIGESTS), _PART_HELD)
"""Whether a meme's content is in quarantine. It needs an outer join to `Picture`."""


def seen_by(user: Person) -> ColumnElement[bool]:
    """The memes that a person may look at: only leads see those in quarantine."""
    require(user, Permission.VIEW)
    return Meme.removed.is_(None) if user.may(Permission.LEAD) else visible()


def set_quarantine(db: Session, user: Person, meme_key: int, *, to: bool) -> None:
    """It holds for every meme with the same picture or a copy of it under any text, or with the same text alone.

    Of a post with several pictures, it holds for each. Another post that has one of them is hidden too, but that
    post's other pictures are not held against anyone.
    """
    parts = _part_digests(db, meme_key)
    if to:
        _quarantine(db, user.key, _digests(db, Meme.key == meme_key) | parts)
    else:
        released = same_content(db, meme_key)
        keys = select(Meme.repost_key).where(released)
        held = or_(QuarantinedContent.digest.in_(_digests(db, released) | parts), QuarantinedContent.digest.in_(keys))
        db.execute(delete(QuarantinedContent).where(held))
        _move(db, user.key, released & ~_PART_HELD, to=False)


def quarantine_alone(db: Session, user: Person, meme_key: int) -> None:
    """Hide a meme whose content is not the one that its quarantine was about."""
    _move(db, user.key, Meme.key == meme_key, to=True)


def extend_quarantine(db: Session, arrivals: ColumnElement[bool]) -> None:
    """Put those of these memes in quarantine whose content is, together with their like."""
    if keys := db.scalars(select(Meme.key).outerjoin(Picture).where(arrivals, HELD)).all():
        _quarantine(db, None, _digests(db, Meme.key.in_(keys)))


def keep_quarantine(db: Session, user: Person, meme_key: int) -> None:
    new = (same_content(db, meme_key), Meme.quarantined, ~Meme.quarantine_kept)
    for meme in db.scalars(select(Meme).where(*new)).all():
        meme.quarantine_kept = True
        log.record(db, user.key, "meme.kept_in_quarantine", meme_key=meme.key)


def same_content(db: Session, meme_key: int) -> ColumnElement[bool]:
    """The memes that enter and leave quarantine with this one."""
    group = select(Meme.repost_key).where(Meme.key == meme_key)
    return _showing(db, _digests(db, Meme.key == meme_key) | _part_digests(db, meme_key) | set(db.scalars(group)))


def _digests(db: Session, chosen: ColumnElement[bool]) -> set[str]:
    content = select(func.coalesce(Meme.picture_sha256, Meme.repost_key), Picture.near_copy_of).outerjoin(Picture)
    return {digest for row in db.execute(content.where(chosen)) for digest in row if digest}


def _part_digests(db: Session, meme_key: int) -> set[str]:
    parts = Picture.sha256.in_(albums.pictures_in(select(Meme.picture_sha256).where(Meme.key == meme_key)))
    return {
        each for row in db.execute(select(Picture.sha256, Picture.near_copy_of).where(parts)) for each in row if each
    }


def _showing(db: Session, digests: set[str]) -> ColumnElement[bool]:
    copies = db.scalars(select(Picture.sha256).where(Picture.near_copy_of.in_(digests)))
    return or_(Meme.repost_key.in_(digests), albums.showing(db, {*digests, *copies}))


def _quarantine(db: Session, user_key: int | None, digests: set[str]) -> None:
    shown = _showing(db, digests)
    for digest in digests | _digests(db, shown):
        db.merge(QuarantinedContent(digest=digest))
    _move(db, user_key, shown, to=True)


def _move(db: Session, user_key: int | None, chosen: ColumnElement[bool], *, to: bool) -> None:
    for meme in db.scalars(select(Meme).where(chosen, Meme.quarantined != to)).all():
        meme.quarantined, meme.quarantine_kept = to, False
        db.execute(delete(Lease).where(Lease.meme_key == meme.key))
        log.record(db, user_key, "meme.quarantined" if to else "meme.released", meme_key=meme.key)


def withdraw(db: Session, *among: ColumnElement[bool]) -> int:
    """Take memes out of the queue, pages, exports and training. Returns how many that were."""
    present = (*among, Meme.removed.is_(None))
    db.execute(delete(Lease).where(Lease.meme_key.in_(select(Meme.key).where(*present))))
    return db.connection().execute(update(Meme).where(*present).values(removed=Removal.WITHDRAWN)).rowcount


def bring_back(db: Session, user: Person, meme: Meme) -> None:
    meme.removed = None
    log_if_announced(db, user, "meme.restored", Meme.key == meme.key)


def erase_content(meme: Meme) -> None:
    meme.removed, meme.copy_check = Removal.ERASED, CopyCheck.URGENT  # Its copies lose their flags.
    meme.caption, meme.caption_origin, meme.post, meme.extras = "", CaptionOrigin.GIVEN, "", {}
    meme.picture_sha256 = meme.picture_name = meme.regions_sha256 = meme.link = meme.caption_key = meme.language = None
    meme.author = meme.posted_at = None


def log_if_announced(db: Session, user: Person, action: str, *chosen: ColumnElement[bool]) -> None:
    """An import is logged as a whole. Those of its memes that platforms have heard of need entries of their own."""
    for key in db.scalars(select(Meme.key).where(*chosen, exists().where(Event.meme_key == Meme.key))).all():
        log.record(db, user.key, action, meme_key=key)
