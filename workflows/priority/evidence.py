"""What the queue learns from: the latest decisions that may be trained on. No query here reads all memes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Row, Select, exists, func, select
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision
from memeaudit.db.tables.versions import Embedding
from memeaudit.model.queue_learner import EmbeddedMemes, QueueLearner, remembered
from memeaudit.workflows.datasets.withholding import withheld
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
