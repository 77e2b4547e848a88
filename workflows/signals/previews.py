"""The memes that a signal would match, while a lead is still writing it."""

from typing import Any

import numpy as np
from sqlalchemy import select

from memeaudit.db import finding
from memeaudit.db.memes import MemeFilter, visible
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Embedding
from memeaudit.model.language.terms import folded_for_terms, spellings_of, term_pattern
from memeaudit.workflows.background import jobs
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.signals import matching
from memeaudit.workflows.signals.drafts import SignalDraft, SignalKind
from memeaudit.workflows.similar import nearest, vector_store
from memeaudit.workflows.workspace import Workspace

SHOWN = 12
PROPOSED = 500
PARTITIONS = 16


def request_pictures(workspace: Workspace, user: Person, description: str) -> int:
    """Returns the key of a job, whose result `best_pictures` takes."""
    require(user, Permission.LEAD)
    wording = SignalDraft(SignalKind.PICTURE, "", description).checked().wording
    return jobs.submit(workspace, user, direction_job, title="Looking for it", description=wording)


def direction_job(context: jobs.JobContext, description: str) -> dict[str, Any]:
    return {"direction": matching.matcher(context.workspace).directions([description])[0].tolist()}


def best_pictures(workspace: Workspace, user: Person, result: dict[str, Any]) -> dict[int, float]:
    """Memes' keys with their strengths, the strongest first, however weak they are."""
    require(user, Permission.LEAD)
    direction = np.asarray([result["direction"]], np.float32)
    query = np.pad(direction / np.linalg.norm(direction).clip(min=1e-6), [(0, 0), (0, direction.shape[1])])
    proposed = nearest.proposed(workspace, vector_store.ALL, query, count=PROPOSED, partitions=PARTITIONS)
    pictured = (visible(), Meme.picture_sha256.is_not(None))
    among = (nearest.among_keys(proposed, *pictured), vector_store.ALL.unfiled & finding.tested(*pictured))
    with workspace.read() as db:
        keys = [key for key, _ in nearest.ranked(db, query, *among, count=SHOWN)[0]]
        vectors = [db.get_one(Embedding, key).vector for key in keys]
    return dict(zip(keys, matching.strengths(vectors, direction)[:, 0].tolist(), strict=True)) if keys else {}


def newest_with_term(workspace: Workspace, user: Person, wording: str) -> list[int]:
    require(user, Permission.LEAD)
    wording = SignalDraft(SignalKind.TERM, "", wording).checked().wording
    with workspace.read() as db:
        searches = (MemeFilter(text=spelling) for spelling in spellings_of(wording))
        keys = {key for search in searches for key in finding.newest(db, search, visible(), limit=PROPOSED)}
        rows = db.execute(select(Meme.key, Meme.caption, Meme.post).where(Meme.key.in_(keys))).all()
    holding = [key for key, *texts in rows if any(term_pattern(wording).search(folded_for_terms(t)) for t in texts)]
    return sorted(holding, reverse=True)[:SHOWN]
