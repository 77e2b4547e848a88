"""Keeping the head of the queue in the learned order. One round reads a bounded number of memes at any size."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any
from uuid import uuid4

import numpy as np
from cachetools import LRUCache
from filelock import FileLock
from sqlalchemy import delete, exists, func, insert, select
from sqlalchemy.orm import Session
from threadpoolctl import threadpool_limits

from memeaudit.db import finding, settings
from memeaudit.db.memes import visible
from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.new_vectors import NewVector, VectorReader
from memeaudit.db.tables.priorities import Priority
from memeaudit.db.tables.versions import Embedding
from memeaudit.workflows.models import versions
from memeaudit.workflows.priority import evidence
from memeaudit.workflows.priority.evidence import Lesson
from memeaudit.workflows.review.queue import ORDER_BY, QueueOrder
from memeaudit.workflows.similar import nearest, vector_store
from memeaudit.workflows.workspace import Workspace

HEAD = 1_000
# The memes that a round takes in turn. A queue that is no longer is ranked whole in each round.
SWEPT = 4_096
# In a longer one, the index proposes the neighbours of so many new hateful memes.
SEEDS, NEIGHBOURS, PARTITIONS = 16, 100, 6
# Scoring logs these for each new meme, and they change nothing that is learnt.
_ROUTINE = ("meme.added", "meme.flagged", "meme.unflagged")
_OPEN = (Meme.status == Status.OPEN, visible())
_ARRIVED = NewVector.reader == VectorReader.PRIORITY
_lessons: LRUCache[str, Lesson | None] = LRUCache(1)


@dataclass(frozen=True)
class _LearningState:
    """How far learning has come. `lesson` names what was learnt, so that a process knows whether it still holds it."""

    log_key: int = 0
    decision_key: int = 0
    version_key: int = 0
    swept_to: int = 0
    lesson: str = ""


def step(workspace: Workspace) -> bool:
    """Learn from what has happened, and place the memes that have arrived. False if there was nothing to do."""
    with FileLock(workspace.root / "priority.lock"):
        with workspace.read() as db:
            before = _LearningState(**settings.get(db, "priority"))
            arrivals = db.scalars(select(NewVector.meme_key).where(_ARRIVED).limit(SWEPT)).all()
            log_key = db.scalar(select(func.max(LogEntry.key))) or 0
            after = replace(before, log_key=log_key, version_key=_scored_by(db) or before.version_key)
            if after == before and not arrivals:
                return False
            if after.version_key != before.version_key or _has_news(db, before, arrivals):
                after = replace(after, lesson=uuid4().hex)
            with threadpool_limits(1, "blas"):  # The other cores belong to review and to scoring.
                after, head = _rank(workspace, db, before, after, arrivals)
            read = _revisions(db, [*arrivals, *(row[name] for row in head for name in ("meme_key", "like_key"))])
        with workspace.write() as db:
            still = {key for key, _ in read & _revisions(db, [key for key, _ in read])} | {None}
            db.execute(delete(Priority))
            if head := [row for row in head if {row["meme_key"], row["like_key"]} <= still]:
                db.connection().execute(insert(Priority), head)
            db.execute(delete(NewVector).where(_ARRIVED, NewVector.meme_key.in_(still.intersection(arrivals))))
            settings.put(db, "priority", asdict(after))
    return True


def catch_up(workspace: Workspace) -> None:
    """Take in what has happened until now. It ends even while people go on deciding."""
    with workspace.read() as db:
        waiting = db.scalar(select(func.count()).where(_ARRIVED)) or 0
    for _ in range(1 + waiting // SWEPT):
        step(workspace)


def _scored_by(db: Session) -> int | None:
    """The active version's key, once it has scored the whole queue."""
    unscored = select(Meme.key).where(~Meme.scored, *_OPEN).order_by(Meme.scored, Meme.status).limit(1)
    return None if db.scalar(unscored) else versions.active(db).key


def _has_news(db: Session, since: _LearningState, arrivals: Sequence[int]) -> bool:
    logged = exists().where(LogEntry.key > since.log_key, finding.tested(LogEntry.action.not_in(_ROUTINE)))
    decided_early = exists().where(Meme.key.in_(arrivals), finding.tested(Meme.label_decision_key.is_not(None)))
    return bool(db.scalar(select(logged | decided_early)))


def _rank(
    workspace: Workspace, db: Session, before: _LearningState, after: _LearningState, arrivals: Sequence[int]
) -> tuple[_LearningState, list[dict[str, Any]]]:
    """The new head: the best of the present one, of the arrivals and, after news, of the memes worth a look."""
    lesson = _lessons.get(after.lesson) or evidence.learn(db, evidence.latest_decisions(db))
    _lessons[after.lesson or uuid4().hex] = lesson
    if lesson is None:
        return after, []
    keys = {*arrivals, *db.scalars(select(Priority.meme_key))}
    if after.lesson != before.lesson:
        swept = _sweep(db, before.swept_to)
        keys |= {*swept, *(_promising(workspace, db, lesson, before.decision_key) if len(swept) == SWEPT else ())}
        after = replace(after, swept_to=swept[-1] if swept else 0, decision_key=lesson.decisions[0].decision_key)
    if not (rows := db.execute(evidence.VECTORS.where(nearest.among_keys(keys, *_OPEN))).all()):
        return after, []
    ranks = lesson.learner.rank(evidence.embedded(rows))
    like_keys = [lesson.decisions[at].key if at >= 0 else None for at in ranks.like]
    best = ranks.order(np.array([row.flagged for row in rows], bool))[:HEAD]
    return after, [
        {"meme_key": rows[at].key, "logit": float(ranks.logits[at]), "like_key": like_keys[at]} for at in best
    ]


def _sweep(db: Session, after: int) -> list[int]:
    """The next undecided memes, starting again from the first at the end."""
    keys = select(Meme.key).where(Meme.status == Status.OPEN).order_by(Meme.key)
    later = db.scalars(keys.where(Meme.key > after).limit(SWEPT)).all()
    return [*later, *db.scalars(keys.where(Meme.key <= after).limit(SWEPT - len(later)))]


def _promising(workspace: Workspace, db: Session, lesson: Lesson, after_decision: int) -> set[int]:
    """The version's own first choices, and the neighbours of the memes that have just been called hateful."""
    keys = set(db.scalars(select(Meme.key).where(*_OPEN).order_by(*ORDER_BY[QueueOrder.LIKELY_HATEFUL]).limit(HEAD)))
    new = [at for at, each in enumerate(lesson.decisions) if each.label and each.decision_key > after_decision][:SEEDS]
    if new:
        keys |= set(db.scalars(select(Meme.key).where(vector_store.ALL.unfiled).order_by(Meme.key.desc()).limit(HEAD)))
        seeds = lesson.memes.halves[new].reshape(len(new), -1)
        with suppress(nearest.UnreadableIndex):  # The sweep will come to them.
            keys |= nearest.proposed(workspace, vector_store.ALL, seeds, count=NEIGHBOURS, partitions=PARTITIONS)
    return keys


def _revisions(db: Session, keys: Sequence[int | None]) -> set[tuple[int, int]]:
    """A meme that is revised or erased during a round drops out of this."""
    present = select(Meme.key, Meme.revision).join(Embedding).where(Meme.key.in_({key for key in keys if key}))
    return {(key, revision) for key, revision in db.execute(present)}
