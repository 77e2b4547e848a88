"""What the queue learns from: the latest decisions that may be trained on. No query here reads all memes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Row, Select, exists, func, select
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme, MemeSplit, Picture
from memeaudit.db.tables.pairs import Origin, Pair, PairStatus
from memeaudit.db.tables.review import Decision
from memeaudit.db.tables.versions import Embedding
from memeaudit.model.queue_learner import EmbeddedMemes, QueueLearner, remembered
from memeaudit.workflows.datasets.splits import for_measuring, kept_from_training
from memeaudit.workflows.similar.vector_store import as_matrix

DECISIONS_READ = 8_192
USUAL_MEMES = 512

MemeRow = Row[*tuple[Any, ...]]
VECTORS: Select[*tuple[Any, ...]] = select(
    Meme.key,
    Meme.score,
    Meme.flagged,
    Meme.picture_sha256.is_not(None).label("has_picture"),
    ((Meme.caption != "") | (Meme.post != "")).label("has_text"),
    Embedding.vector,
).join_from(Meme, Embedding)


@dataclass(frozen=True)
class Lesson:
    """A learner, with the `decisions` that it remembers, newest first, and their `memes`."""

    learner: QueueLearner
    decisions: list[MemeRow]
    memes: EmbeddedMemes


def embedded(rows: Sequence[MemeRow]) -> EmbeddedMemes:
    """From rows of `VECTORS`."""
    halves = as_matrix([row.vector for row in rows]).reshape(len(rows), 2, -1)
    halves *= np.array([(row.has_picture, row.has_text) for row in rows], bool)[..., None]
    return EmbeddedMemes(halves, np.array([row.score for row in rows], float))


def latest_decisions(db: Session) -> list[MemeRow]:
    """Those that give a meme its label, newest first. An undone or disputed one gives none, and reposts count once."""
    last = db.scalar(select(func.max(Decision.key))) or 0
    settles = (Meme.label_decision_key == Decision.key, Meme.label.is_not(None), visible())
    query = select(Meme.key, Meme.label, Decision.key.label("decision_key"), Decision.served, Decision.created_at)
    query = query.join_from(Decision, Meme).where(Decision.key > last - DECISIONS_READ, finding.tested(*settles))
    query = query.where(exists().where(Embedding.meme_key == Meme.key))
    return list(db.execute(query.order_by(Decision.key.desc())))


def learn(db: Session, decisions: Sequence[MemeRow]) -> Lesson | None:
    """None if none of the `latest_decisions` may be learnt from."""
    kept_out = withheld(db, [row.key for row in decisions])
    allowed = [row for row in decisions if row.key not in kept_out]
    if not allowed:
        return None
    chosen = [allowed[at] for at in remembered([row.label for row in allowed])]
    rows = {row.key: row for row in db.execute(VECTORS.where(Meme.key.in_([each.key for each in chosen])))}
    newest = select(Embedding.meme_key).order_by(Embedding.meme_key.desc()).limit(USUAL_MEMES)
    usual = db.execute(VECTORS.where(Meme.key.in_(db.scalars(newest).all()))).all()
    memes = embedded([rows[each.key] for each in chosen])
    return Lesson(QueueLearner(memes, np.array([each.label for each in chosen]), embedded(usual)), chosen, memes)


def withheld(db: Session, keys: Collection[int]) -> set[int]:
    """Those of these memes whose decisions training may not use: the rule of `datasets.selection`, from their side."""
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
