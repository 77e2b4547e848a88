"""How a workspace stands."""

import os
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnExpressionArgument, func, select
from sqlalchemy.orm import Session

from memeaudit.db import decisions, settings
from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.pairs import Pair, PairStatus
from memeaudit.db.tables.review import Decision
from memeaudit.db.tables.versions import Explanation
from memeaudit.workflows.background.processes import NO_WORKER_VARIABLE
from memeaudit.workflows.cache import RefreshingCache, last_key
from memeaudit.workflows.models import versions
from memeaudit.workflows.pipeline import claims
from memeaudit.workflows.rules.labels import NEEDS_A_LEAD
from memeaudit.workflows.workspace import Workspace

_totals = RefreshingCache(quick=0.005)


@dataclass(frozen=True)
class ScoringProgress:
    waiting: int
    total: int
    stage: str | None
    problem: str | None


def _count_memes(db: Session, *conditions: ColumnExpressionArgument[bool]) -> int:
    return db.scalar(select(func.count(Meme.key)).where(visible(), *conditions)) or 0


def counts(workspace: Workspace) -> dict[str, Any]:
    with workspace.read() as db:
        version = versions.active(db)
        pairs = select(func.count(Pair.key))
        explained = select(func.count(Explanation.meme_key.distinct())).where(Explanation.version_key == version.key)
        return {
            "memes": _count_memes(db),
            "scored": _count_memes(db, Meme.scored, Meme.score_error.is_(None)),
            "unscorable": _count_memes(db, Meme.score_error.is_not(None)),
            "explained": db.scalar(explained.where(Explanation.error.is_(None))),
            "flagged": _count_memes(db, Meme.flagged),
            "labelled": _count_memes(db, Meme.label.is_not(None)),
            "queue": _count_memes(db, Meme.status == Status.OPEN),
            "for_lead": _count_memes(db, NEEDS_A_LEAD),
            "quarantined": db.scalar(select(func.count()).where(Meme.quarantined, Meme.removed.is_(None))),
            "decisions": db.scalar(select(func.count(Decision.key)).where(decisions.standing())),
            "pairs": db.scalar(pairs.where(Pair.status == PairStatus.CONFIRMED)),
            "pair_candidates": db.scalar(pairs.where(Pair.status == PairStatus.CANDIDATE)),
            "version": version.name,
            "workspace": str(workspace.root),
        }


def scoring_failures(workspace: Workspace) -> dict[str, int]:
    """How many memes the active version could not score, by cause."""
    by_cause = select(Meme.score_error, func.count()).where(visible(), Meme.score_error.is_not(None))
    with workspace.read() as db:
        return {str(cause): number for cause, number in db.execute(by_cause.group_by(Meme.score_error))}


def scoring_progress(workspace: Workspace) -> ScoringProgress:
    """Every card asks for it, so in a large workspace the numbers may be some seconds old."""

    def counted() -> tuple[int, int]:
        with workspace.read() as db:
            return _count_memes(db, ~Meme.scored), last_key(workspace)

    with workspace.read() as db:
        worker = settings.get(db, "worker")
    if os.environ.get(NO_WORKER_VARIABLE) and not claims.living_workers(workspace):
        worker = {"problem": "No worker is running. Start one with: memeaudit worker"}
    return ScoringProgress(*_totals(workspace, "scoring", counted), worker.get("stage"), worker.get("problem"))
