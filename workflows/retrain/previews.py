"""What the Models page shows of the training set. Choosing a large one takes much memory, so a job does that."""

from dataclasses import asdict, astuple
from typing import Any

from memeaudit.model.api.recipe import UNIMODAL
from memeaudit.workflows.background import jobs
from memeaudit.workflows.evaluation import measuring, thresholds
from memeaudit.workflows.evaluation.measuring import ScoredMeme
from memeaudit.workflows.evaluation.thresholds import Evidence
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.retrain.planning import TrainingRequest, preview
from memeaudit.workflows.workspace import Workspace


def of_run(workspace: Workspace, user: Person, order: TrainingRequest) -> dict[str, Any]:
    plan = preview(workspace, user, order)
    base = plan.parents[0].name if plan.parents and plan.recipe.family not in UNIMODAL else None
    meanings = plan.selection.meanings
    choices = dict(meanings.available) if meanings.is_needed else {}
    return {"data": plan.selection.summary(), "obstacle": plan.obstacle, "base": base, "meanings": choices}


def request_run(workspace: Workspace, user: Person, order: TrainingRequest) -> int:
    """The job's result is that of `of_run`."""
    require(user, Permission.TRAIN)
    return jobs.submit(workspace, user, run_job, title="Choosing the memes", own_process=True, order=asdict(order))


def run_job(context: jobs.JobContext, order: dict[str, Any]) -> dict[str, Any]:
    return of_run(context.workspace, context.user, TrainingRequest(**order))


def request_evidence(workspace: Workspace, user: Person, name: str) -> int:
    require(user, Permission.TRAIN)
    return jobs.submit(workspace, user, evidence_job, title="Choosing the memes", own_process=True, name=name)


def evidence_job(context: jobs.JobContext, name: str) -> dict[str, Any]:
    found, newest = thresholds.evidence(context.workspace, context.user, name), slice(-measuring.MOST_ON_A_PAGE, None)
    return {"rows": [astuple(row) for row in found.rows[newest]], "unscored": found.unscored[newest]}


def evidence_from(workspace: Workspace, name: str, result: dict[str, Any]) -> Evidence:
    """From the result of `request_evidence`."""
    return Evidence(versions.find(workspace, name), [ScoredMeme(*row) for row in result["rows"]], result["unscored"])
