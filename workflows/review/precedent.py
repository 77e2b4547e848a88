"""Similar memes that the team has decided."""

import threading
from collections.abc import Sequence
from functools import cache

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from db.memes import visible
from db.tables.memes import LabelOrigin, Meme
from db.tables.versions import Embedding
from workflows.workspace import Workspace

SHOWN = 3
REMEMBERED = 5_000
# Unrelated memes in one style reach about 0.8.
LEAST_SIMILARITY = 0.83

_decided = (Meme.label_origin.in_([LabelOrigin.DECISIONS, LabelOrigin.RULING]), Meme.label.is_not(None), visible())


class _Memory:
    """The vectors of the most recently decided memes, in a ring that each search tops up."""

    def __init__(self, width: int) -> None:
        self._vectors = np.zeros((REMEMBERED, width), np.float32)
        self._keys = np.zeros(REMEMBERED, np.int64)
        self._added = self._last_decision = 0
        self._lock = threading.Lock()

    def nearest(self, db: Session, vectors: np.ndarray) -> list[list[int]]:
        with self._lock:
            self._top_up(db)
            similarity = vectors @ self._vectors[: self._added].T
            best = np.argsort(-similarity)[:, : 4 * SHOWN]
            return [
                [int(self._keys[at]) for at in row if similarity[number, at] >= LEAST_SIMILARITY]
                for number, row in enumerate(best)
            ]

    def _top_up(self, db: Session) -> None:
        newer = select(Meme.label_decision_key, Meme.key, Embedding.vector).join(Embedding)
        newer = newer.where(Meme.label_decision_key > self._last_decision, *_decided)
        for decision, key, vector in reversed(
            db.execute(newer.order_by(Meme.label_decision_key.desc()).limit(REMEMBERED)).all()
        ):
            self._last_decision = decision or 0
            if len(vector) == 2 * self._vectors.shape[1]:
                at, self._added = self._added % REMEMBERED, self._added + 1
                self._keys[at], self._vectors[at] = key, np.frombuffer(vector, np.float16)


@cache
def _memory(workspace: Workspace, width: int) -> _Memory:
    return _Memory(width)


def find(workspace: Workspace, db: Session, memes: Sequence[Meme]) -> dict[int, list[Meme]]:
    """For each meme's key, the most similar memes that carry a label of the team's, its own reposts aside."""
    stored = db.scalars(select(Embedding).where(Embedding.meme_key.in_([meme.key for meme in memes]))).all()
    vectors = {each.meme_key: each.vector for each in stored if len(each.vector) == len(stored[0].vector)}
    if not vectors:
        return {}
    matrix = np.stack([np.frombuffer(vector, np.float16) for vector in vectors.values()]).astype(np.float32)
    nearest = dict(zip(vectors, _memory(workspace, matrix.shape[1]).nearest(db, matrix), strict=True))
    # The memory may be behind an undo, a quarantine or an erasure, so the database has the last word.
    candidates = select(Meme).where(Meme.key.in_({key for keys in nearest.values() for key in keys}), *_decided)
    by_key = {meme.key: meme for meme in db.scalars(candidates)}
    found = {}
    for meme in memes:
        similar = {by_key[key].repost_key: by_key[key] for key in nearest.get(meme.key, []) if key in by_key}
        found[meme.key] = [other for group, other in similar.items() if group != meme.repost_key][:SHOWN]
    return found
