"""What the learned order has saved, and whether retraining would pay."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sqlalchemy import select
from sqlalchemy.orm import Session
from threadpoolctl import threadpool_limits

from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.review import Served
from memeaudit.model.metrics import auroc, auroc_difference
from memeaudit.model.queue_learner import by_score_alone
from memeaudit.workflows.cache import RefreshingCache
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.priority import evidence
from memeaudit.workflows.priority.evidence import Lesson, MemeRow
from memeaudit.workflows.review.queue import ORDER_BY, QueueOrder
from memeaudit.workflows.workspace import Workspace

FEWEST_DECISIONS = 30
LATEST = 1_000
LOOKED_AHEAD = 4_096
FEWEST_OF_EACH_LABEL = 20
LEAST_GAIN = 0.03
_RESAMPLES = 300
_cache = RefreshingCache(quick=0.5)


@dataclass(frozen=True)
class Savings:
    """The latest `decided` memes held `found` hateful ones. The other two are estimates for the version's order."""

    decided: int
    found: int
    found_by_score: float
    saved: int


@dataclass(frozen=True)
class RetrainingCase:
    """On `decided` memes that are newer than the active version: its AUROC, and the learner's out of fold."""

    decided: int
    version_auroc: float
    learned_auroc: float
    pays: bool


@dataclass(frozen=True)
class LearningGains:
    """Each is None while there are too few decisions to tell."""

    savings: Savings | None = None
    retraining: RetrainingCase | None = None


def of_workspace(workspace: Workspace, user: Person) -> LearningGains:
    def worked_out() -> LearningGains:
        with workspace.read() as db:
            if len(decisions := evidence.latest_decisions(db)) < FEWEST_DECISIONS:
                return LearningGains()
            with threadpool_limits(1, "blas"):
                lesson = evidence.learn(db, decisions)
                if lesson is None:
                    return LearningGains()
                return LearningGains(_savings(db, lesson, decisions), _retraining(db, lesson))

    require(user, Permission.OVERSEE)
    return _cache(workspace, "gains", worked_out)


def _savings(db: Session, lesson: Lesson, decisions: list[MemeRow]) -> Savings | None:
    """The random sample is left out, since any order serves it."""
    labels = {
        each.key: each.label for each in decisions if each.served in (Served.RANKED, Served.OVERLAP, Served.CHOSEN)
    }
    labels = dict(list(labels.items())[:LATEST])
    if len(labels) < FEWEST_DECISIONS:
        return None
    by_score = ORDER_BY[QueueOrder.LIKELY_HATEFUL]
    waiting = select(Meme.key).where(Meme.status == Status.OPEN, visible(), ~Meme.sampled).order_by(*by_score)
    keys = [*labels, *db.scalars(waiting.limit(LOOKED_AHEAD))]
    rows = db.execute(evidence.VECTORS.where(Meme.key.in_(keys))).all()
    rows = sorted(rows, key=lambda row: (row.flagged, row.score or 0), reverse=True)
    guesses = expit(lesson.learner.rank(evidence.embedded(rows)).logits)
    chances = np.array([labels.get(row.key, guess) for row, guess in zip(rows, guesses, strict=True)])
    found = sum(labels.values())
    found_by_score, needed = by_score_alone(chances, len(labels), found)
    return Savings(len(labels), found, found_by_score, max(0, needed - len(labels)))


def _retraining(db: Session, lesson: Lesson) -> RetrainingCase | None:
    """It pays once the decisions clearly hold something that the active version does not know."""
    made_at = versions.active(db).created_at
    new = np.array([each.created_at > made_at for each in lesson.decisions]) & ~np.isnan(lesson.memes.scores)
    labels = np.array([each.label for each in lesson.decisions])[new]
    if np.bincount(labels, minlength=2).min() < FEWEST_OF_EACH_LABEL:
        return None
    learnt, scores = lesson.learner.out_of_fold()[new], lesson.memes.scores[new]
    gain = auroc_difference(labels, learnt, scores, resamples=_RESAMPLES)
    pays = (gain.value or 0) >= LEAST_GAIN and (gain.low is None or gain.low > 0)
    return RetrainingCase(len(labels), auroc(labels, scores) or 0, auroc(labels, learnt) or 0, pays)
