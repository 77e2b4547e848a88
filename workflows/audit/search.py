"""Finding memes by their words or by their meaning."""

from typing import Any

import numpy as np
from sqlalchemy import func, select

from db.memes import MemeFilter, visible
from db.tables.memes import Meme
from db.tables.versions import Embedding, Version
from model.manifest import read_manifest
from workflows import memes, scoring, versions
from workflows.background import jobs
from workflows.errors import NotFound, Refusal
from workflows.permissions import Permission, Person, require
from workflows.workspace import Workspace

LONGEST_QUERY = 500
NEAREST = 48
MOST_BY_WORDS = 5_000
_VECTORS_AT_ONCE = 2_000


def by_words(workspace: Workspace, user: Person, chosen: MemeFilter) -> list[int]:
    """The keys of the newest memes that hold every word of `chosen.text`, or have it as their id."""
    require(user, Permission.AUDIT)
    _check(chosen.text)
    with workspace.read() as db:
        query = select(Meme.key).where(visible(), memes.allowed(db, user, chosen))
        return list(db.scalars(query.order_by(Meme.key.desc()).limit(MOST_BY_WORDS)))


def request_meaning(workspace: Workspace, user: Person, text: str) -> int:
    """Have the worker encode a description. Returns the job's key."""
    require(user, Permission.AUDIT)
    _check(text)
    return jobs.submit(workspace, user, meaning_job, title="Searching", text=text)


def meaning_job(context: jobs.JobContext, text: str) -> dict[str, Any]:
    workspace = context.workspace
    version = next(
        each for each in (versions.find(workspace), *versions.list_versions(workspace)) if _embeds(workspace, each)
    )
    return {"vector": scoring.scorer_for(workspace, version).embed_query(text).tolist()}


def _embeds(workspace: Workspace, version: Version) -> bool:
    """The starter always does."""
    return version.folder is not None and not read_manifest(versions.folder_of(workspace, version)).needs_regions


def by_meaning(workspace: Workspace, user: Person, job_key: int, chosen: MemeFilter) -> list[int]:
    """The keys of the scored memes that best fit the description of a finished `request_meaning`, the best first."""
    require(user, Permission.AUDIT)
    job = jobs.get(workspace, job_key)
    if job.user_key != user.key or "vector" not in (job.result or {}):
        raise NotFound("This search is gone. Search again.")
    wanted = np.asarray((job.result or {})["vector"], np.float32)
    keys, likeness = np.zeros(0, np.int64), np.zeros(0, np.float32)
    with workspace.read() as db:
        query = select(Meme.key, Embedding.vector).join(Embedding).where(visible(), memes.allowed(db, user, chosen))
        query = query.where(func.length(Embedding.vector) == 2 * len(wanted))
        for rows in db.execute(query.execution_options(yield_per=_VECTORS_AT_ONCE)).partitions():
            matrix = np.frombuffer(b"".join(stored for _, stored in rows), np.float16).reshape(len(rows), -1)
            keys, likeness = np.r_[keys, [key for key, _ in rows]], np.r_[likeness, matrix.astype(np.float32) @ wanted]
            best = np.argsort(-likeness, kind="stable")[:NEAREST]
            keys, likeness = keys[best], likeness[best]
    return keys.tolist()


def _check(text: str) -> None:
    if not 0 < len(text.strip()) <= LONGEST_QUERY:
        raise Refusal(f"Search for some words, of at most {LONGEST_QUERY} characters.")
