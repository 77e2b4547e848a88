"""What a load balancer and a monitoring system ask. No answer holds a meme's content or a person's name."""

from dataclasses import dataclass

from sqlalchemy import func, select

from memeaudit.db import engine
from memeaudit.db.tables.activity import Delivery, Job, JobState
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.cache import RefreshingCache
from memeaudit.workflows.errors import TransientError
from memeaudit.workflows.pipeline import claims
from memeaudit.workflows.platforms import events
from memeaudit.workflows.serving import status
from memeaudit.workflows.workspace import IDENTITY_FILE, Workspace

_totals = RefreshingCache(quick=0.05)


@dataclass(frozen=True)
class HealthMetrics:
    totals: dict[str, int]
    jobs: dict[str, int]
    deliveries_due: int
    workers: int
    scoring_fails: bool


def why_not_ready(workspace: Workspace) -> str | None:
    """Workers do not count, as review goes on without them."""
    try:
        with workspace.read() as db:
            if engine.migration_of(db.connection()) != engine.LATEST_MIGRATION:
                return "A newer release has migrated the database."
    except TransientError as error:
        return str(error)
    return None if (workspace.root / IDENTITY_FILE).exists() else "The workspace's folder is gone."


def readings(workspace: Workspace) -> HealthMetrics:
    def totals() -> dict[str, int]:
        with workspace.read() as db:
            unindexed = db.scalar(select(func.count()).where(~Meme.indexed))
        counts = status.counts(workspace) | {"unindexed": unindexed}
        return {name: count for name, count in counts.items() if isinstance(count, int)}

    with workspace.read() as db:
        jobs = dict(db.execute(select(Job.state, func.count()).group_by(Job.state)).all())
        due = db.scalars(select(func.count()).where(Delivery.channel == events.CHANNEL, Delivery.due_at <= now())).one()
    return HealthMetrics(
        totals=_totals(workspace, "totals", totals),
        jobs={state.value: jobs.get(state, 0) for state in JobState},
        deliveries_due=due,
        workers=claims.living_workers(workspace),
        scoring_fails=status.scoring_progress(workspace).problem is not None,
    )
