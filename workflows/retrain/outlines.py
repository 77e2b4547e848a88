"""What the Models page shows of the training set. Choosing a large one takes much memory, so a job does that."""

from dataclasses import asdict, astuple
from typing import Any

from model.recipe import UNIMODAL
from workflows import versions
from workflows.background import jobs
from workflows.permissions import Permission, Person, require
from workflows.retrain import evaluation, runs, thresholds
from workflows.retrain.evaluation import Row
from workflows.retrain.runs import Order
from workflows.retrain.thresholds import Evidence
from workflows.workspace import Workspace


def of_run(workspace: Workspace, user: Person, order: Order) -> dict[str, Any]:
    plan = runs.preview(workspace, user, order)
    base = plan.parents[0].name if plan.parents and plan.recipe.family not in UNIMODAL else None
    return {"data": plan.selection.summary(), "obstacle": plan.obstacle, "base": base}


def request_run(workspace: Workspace, user: Person, order: Order) -> int:
    """The job's result is that of `of_run`."""
    require(user, Permission.TRAIN)
    return jobs.submit(workspace, user, run_job, title="Choosing the memes", own_process=True, order=asdict(order))


def run_job(context: jobs.JobContext, order: dict[str, Any]) -> dict[str, Any]:
    return of_run(context.workspace, context.user, Order(**order))


def request_evidence(workspace: Workspace, user: Person, name: str) -> int:
    require(user, Permission.TRAIN)
    return jobs.submit(workspace, user, evidence_job, title="Choosing the memes", own_process=True, name=name)


def evidence_job(context: jobs.JobContext, name: str) -> dict[str, Any]:
    found, newest = thresholds.evidence(context.workspace, context.user, name), slice(-evaluation.MOST_ON_A_PAGE, None)
    return {"rows": [astuple(row) for row in found.rows[newest]], "unscored": found.unscored[newest]}


def evidence_from(workspace: Workspace, name: str, result: dict[str, Any]) -> Evidence:
    """From the result of `request_evidence`."""
    return Evidence(versions.find(workspace, name), [Row(*row) for row in result["rows"]], result["unscored"])
