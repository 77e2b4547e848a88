"""Which of a few memes training may not use. `selection` reads every meme for that, which is too slow for the queue."""

from collections.abc import Collection

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.tables.memes import Meme, MemeSplit, Picture
from memeaudit.db.tables.pairs import Origin, Pair, PairStatus
from memeaudit.workflows.datasets.splits import for_measuring, kept_from_training


def withheld(db: Session, keys: Collection[int]) -> set[int]:
    return _copied(db, keys) | _matching_a_measured_meme(db, keys)


def _copied(db: Session, keys: Collection[int]) -> set[int]:
    """Memes that are kept from training, their reposts, and whatever was authored from any of those."""
    group_of: dict[int, str] = {}
    origins: list[tuple[str, int]] = []
    new = set(keys)
    while new:
        found = dict(db.execute(select(Meme.key, Meme.repost_key).where(Meme.key.in_(new))).all())
        authored = select(Meme.repost_key, Origin.origin_key).join_from(Meme, Origin, Origin.meme_key == Meme.key)
        origins += db.execute(authored.where(Meme.repost_key.in_(set(found.values())))).all()
        group_of |= found
        new = {key for _, key in origins} - group_of.keys()
    reposts = select(Meme.repost_key).where(Meme.repost_key.in_(set(group_of.values())))
    closed = set(db.scalars(reposts.where(finding.tested(kept_from_training(db)))))
    while derived := {group for group, key in origins if group_of[key] in closed} - closed:
        closed |= derived
    return {key for key in keys if group_of[key] in closed}


def _matching_a_measured_meme(db: Session, keys: Collection[int]) -> set[int]:
    """Memes with no split that share a caption, a picture, a confirmed pair or an origin with one for measuring."""
    measured = finding.tested(for_measuring(db))
    first_copy = func.coalesce(Picture.near_copy_of, Picture.sha256).label("picture")
    query = select(Meme.key, Meme.caption_key, Meme.regions_sha256, first_copy).outerjoin(Picture)
    rows = db.execute(query.where(Meme.key.in_(keys), ~exists().where(MemeSplit.meme_key == Meme.key))).all()
    pictures = {row.picture for row in rows} - {None}
    copies = db.scalars(select(Picture.sha256).where(Picture.near_copy_of.in_(pictures))).all()
    marks = set()
    for mark, column, values in [
        (first_copy, Meme.picture_sha256, pictures | set(copies)),
        (Meme.caption_key, Meme.caption_key, {row.caption_key for row in rows} - {None}),
        (Meme.regions_sha256, Meme.regions_sha256, {row.regions_sha256 for row in rows} - {None}),
    ]:
        if values:
            marks |= set(
                db.scalars(select(mark).select_from(Meme).outerjoin(Picture).where(column.in_(values), measured))
            )
    found = {key for key, *own in rows if marks.intersection(own)}
    confirmed = finding.tested(Pair.status == PairStatus.CONFIRMED)
    links = [(Pair.first_key, Pair.second_key, [confirmed]), (Pair.second_key, Pair.first_key, [confirmed])]
    for own_key, other_key, conditions in [*links, (Origin.origin_key, Origin.meme_key, [])]:
        linked = select(own_key).join(Meme, Meme.key == other_key).where(*conditions, measured)
        found |= set(db.scalars(linked.where(own_key.in_([row.key for row in rows]))))
    return found
