"""The index proposes memes, and the database has the last word on their vectors and on who may be shown."""

from collections.abc import Iterable

import numpy as np
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Embedding
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.similar.vector_store import VectorCollection, as_matrix
from memeaudit.workflows.workspace import Workspace

Ranking = list[tuple[int, float]]
"""Memes' keys with their likeness, the best first."""

_VECTORS_AT_ONCE = 2_000


class UnreadableIndex(UserError):
    pass


def proposed(
    workspace: Workspace, collection: VectorCollection, vectors: np.ndarray, *, count: int, partitions: int
) -> set[int]:
    try:
        return collection.index(workspace).nearest(vectors, count=count, partitions=partitions)
    except (OSError, ValueError) as error:
        raise UnreadableIndex(
            "The search index cannot be read. Try again, and if it stays so, run `memeaudit disk rebuild-index`."
        ) from error


def among_keys(keys: Iterable[int], *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return Meme.key.in_(list(keys)) & finding.tested(*conditions)


def ranked(db: Session, vectors: np.ndarray, *among: ColumnElement[bool], count: int) -> list[Ranking]:
    """For each of `vectors`, the nearest of the memes that meet any one condition. All of those are read."""
    stored = select(Meme.key, Embedding.vector).join(Embedding)
    stored = stored.where(func.length(Embedding.vector) == 2 * vectors.shape[1])
    best: list[dict[int, float]] = [{} for _ in vectors]
    for condition in among:
        for rows in db.execute(stored.where(condition).execution_options(yield_per=_VECTORS_AT_ONCE)).partitions():
            # Not `@`: waking BLAS's threads on a busy machine takes far longer than the product.
            products = np.einsum("qw,mw->qm", vectors, as_matrix([row.vector for row in rows]))
            for found, likeness in zip(best, products, strict=True):
                found |= {rows[at].key: float(likeness[at]) for at in np.argsort(-likeness, kind="stable")[:count]}
    return [sorted(found.items(), key=lambda each: (-each[1], each[0]))[:count] for found in best]
