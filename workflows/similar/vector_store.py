"""Copying vectors from the database, which is the record, into the indexes that find them.

A meme is marked as unfiled until its vector is in the index, and searches read such vectors from the database. So a
process may die at any moment.
"""

import shutil
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import BaseFileLock, FileLock
from sqlalchemy import ColumnElement, and_, exists, func, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Embedding
from memeaudit.db.vector_index import VectorIndex
from memeaudit.formats.disk import atomic_write
from memeaudit.model.api.inputs import in_slices
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.workspace import Workspace

# Fewer are read from the database faster than an index is asked.
FEWEST_INDEXED = 256
_MOST_AT_ONCE = 8_192


@dataclass(frozen=True, eq=False)
class VectorCollection:
    name: str
    mark: InstrumentedAttribute[bool]
    unfiled: ColumnElement[bool]

    def index(self, workspace: Workspace) -> VectorIndex:
        return VectorIndex(folder(workspace) / _generation(workspace) / self.name)


ALL = VectorCollection("all", Meme.vector_unfiled, and_(Meme.vector_unfiled))
DECIDED = VectorCollection(
    "decided", Meme.precedent_unfiled, Meme.precedent_unfiled & Meme.label_decision_key.is_not(None)
)
COLLECTIONS = (ALL, DECIDED)


def folder(workspace: Workspace) -> Path:
    return workspace.root / "search"


def lock(workspace: Workspace) -> BaseFileLock:
    """Held by whoever changes the indexes."""
    return FileLock(workspace.root / "search.lock", is_singleton=True)


def _generation(workspace: Workspace) -> str:
    """The name of the folder in use. A rebuilt index gets a new one, so that no process mistakes it for the old."""
    try:
        return (folder(workspace) / "current").read_text()
    except FileNotFoundError:
        return ""


def save_vector(db: Session, meme: Meme, vector: bytes) -> None:
    db.merge(Embedding(meme_key=meme.key, vector=vector))
    meme.embedded = meme.vector_unfiled = meme.precedent_unfiled = True


def as_matrix(vectors: Sequence[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(vectors), np.float16).reshape(len(vectors), -1).astype(np.float32)


def catch_up(workspace: Workspace, *, on_progress: OnProgress = silent) -> None:
    """File the vectors that wait. If the indexes are gone, as after a restore, that is all of them."""
    with lock(workspace):
        if not _generation(workspace):
            _start_again(workspace)
        for collection in COLLECTIONS:
            _add_waiting(workspace, collection, on_progress)


def rebuild(workspace: Workspace, *, on_progress: OnProgress = silent) -> None:
    with lock(workspace):
        (folder(workspace) / "current").unlink(missing_ok=True)
        catch_up(workspace, on_progress=on_progress)


def purge(workspace: Workspace, keys: Sequence[int]) -> None:
    """Leave nothing of these memes, whose vectors the database no longer holds, in any file of the indexes."""
    with lock(workspace):
        if not _generation(workspace):
            _start_again(workspace)
        try:
            for index in (collection.index(workspace) for collection in COLLECTIONS):
                for some in in_slices(keys, _MOST_AT_ONCE):
                    index.remove(some)
                index.purge()
        except OSError, ValueError:  # A damaged index, or a full disk, must not hold up an erasure.
            _start_again(workspace)


def _start_again(workspace: Workspace) -> None:
    (folder(workspace) / "current").unlink(missing_ok=True)
    if folder(workspace).exists():
        shutil.rmtree(folder(workspace))
    with workspace.read() as db:
        last = db.scalar(select(func.max(Embedding.meme_key))) or 0
    for start in range(0, last, _MOST_AT_ONCE):
        some = Meme.key.between(start + 1, start + _MOST_AT_ONCE) & exists().where(Embedding.meme_key == Meme.key)
        filed = ~(Meme.vector_unfiled & Meme.precedent_unfiled)
        with workspace.write() as db:
            db.execute(update(Meme).where(some, filed).values(vector_unfiled=True, precedent_unfiled=True))
    folder(workspace).mkdir()
    with atomic_write(folder(workspace) / "current") as draft:
        draft.write_text(uuid.uuid4().hex[:12])


def _add_waiting(workspace: Workspace, collection: VectorCollection, on_progress: OnProgress) -> None:
    index, done = collection.index(workspace), 0
    waiting = select(Meme.key, Meme.revision, Embedding.vector).join(Embedding).where(collection.unfiled)
    with workspace.read() as db:
        total = db.scalars(select(func.count()).select_from(Meme).where(collection.unfiled)).one()
    while total - done >= FEWEST_INDEXED:
        with workspace.read() as db:
            rows = db.execute(waiting.order_by(Meme.key).limit(_MOST_AT_ONCE)).all()
        if len(rows) < FEWEST_INDEXED:
            break
        for length in {len(row.vector) for row in rows}:
            alike = [row for row in rows if len(row.vector) == length]
            index.put([row.key for row in alike], as_matrix([row.vector for row in alike]))
        by_revision = defaultdict(list)
        for row in rows:
            by_revision[row.revision].append(row.key)
        with workspace.write() as db:
            for revision, keys in by_revision.items():  # One that was revised meanwhile stays marked.
                filed = update(Meme).where(Meme.key.in_(keys), Meme.revision == revision)
                db.connection().execute(filed.values({collection.mark: False}))
        done += len(rows)
        on_progress(f"Indexing {collection.name} memes", done, max(done, total))
    index.tidy()
