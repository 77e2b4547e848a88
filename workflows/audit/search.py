"""Finding memes by their words or by their meaning."""

from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.memes import MemeFilter, visible
from memeaudit.db.tables.memes import Meme
from memeaudit.workflows import memes
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.pipeline.embedding import embedder
from memeaudit.workflows.similar import nearest, vector_store
from memeaudit.workflows.workspace import Workspace

LONGEST_QUERY = 500
NEAREST = 48
MOST_BY_WORDS = 5_000
# A filter that leaves no more than these is searched without the index.
MOST_COMPARED = 5_000
PROPOSED = 500
PARTITIONS = 16
_WIDENINGS = (1, 8, 64)


def by_words(workspace: Workspace, user: Person, chosen: MemeFilter) -> list[int]:
    """The keys of the newest memes that hold every word of `chosen.text`, or have it as their id."""
    require(user, Permission.AUDIT)
    _check(chosen.text)
    with workspace.read() as db:
        return finding.newest(db, memes.checked(db, user, chosen), visible(), limit=MOST_BY_WORDS)


def request_meaning(workspace: Workspace, user: Person, text: str) -> int:
    """Have the worker encode a description. Returns the job's key."""
    require(user, Permission.AUDIT)
    _check(text)
    return jobs.submit(workspace, user, meaning_job, title="Searching", text=text)


def meaning_job(context: jobs.JobContext, text: str) -> dict[str, Any]:
    return {"vector": embedder(context.workspace).embed_query(text).tolist()}


def by_meaning(workspace: Workspace, user: Person, job_key: int, chosen: MemeFilter) -> list[int]:
    """The keys of the scored memes that best fit the description of a finished `request_meaning`, the best first."""
    require(user, Permission.AUDIT)
    job = jobs.get(workspace, job_key)
    if job.user_key != user.key or "vector" not in (job.result or {}):
        raise NotFound("This search is gone. Search again.")
    return nearest_to(workspace, user, np.asarray((job.result or {})["vector"], np.float32), chosen)


def nearest_to(workspace: Workspace, user: Person, vector: np.ndarray, chosen: MemeFilter) -> list[int]:
    require(user, Permission.AUDIT)
    with workspace.read() as db:
        among = _worth_comparing(workspace, db, vector[None], memes.checked(db, user, chosen))
        return [key for key, _ in nearest.ranked(db, vector[None], *among, count=NEAREST)[0]]


def _worth_comparing(
    workspace: Workspace, db: Session, wanted: np.ndarray, chosen: MemeFilter
) -> list[ColumnElement[bool]]:
    """The index knows no filters, so it is asked for more until enough pass, or until reading all of them is less."""
    passes = visible() & chosen.condition()
    for times in _WIDENINGS:
        if not finding.newest(db, chosen, visible(), offset=times * MOST_COMPARED, limit=1):
            break
        keys = nearest.proposed(
            workspace, vector_store.ALL, wanted, count=times * PROPOSED, partitions=times * PARTITIONS
        )
        passing = db.scalars(select(Meme.key).where(nearest.among_keys(keys, passes))).all()
        if len(passing) >= NEAREST:
            return [Meme.key.in_(passing), vector_store.ALL.unfiled & finding.tested(passes)]
    return [finding.narrowed(db, chosen, finding.tested(visible()))]


def _check(text: str) -> None:
    if not 0 < len(text.strip()) <= LONGEST_QUERY:
        raise UserError(f"Search for some words, of at most {LONGEST_QUERY} characters.")
