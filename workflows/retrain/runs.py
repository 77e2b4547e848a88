"""Training and combining versions, from a terminal or as a job. A run that was killed resumes."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import AcquireReturnProxy, Timeout

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Version, VersionKind
from memeaudit.model.api.recipe import Recipe
from memeaudit.model.errors import ModelError
from memeaudit.model.storage.files import write_json
from memeaudit.workflows.background import jobs
from memeaudit.workflows.datasets.selection import TrainingMeme, keep_draws
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.evaluation import comparison, measuring
from memeaudit.workflows.evaluation.reporting import knows_training_data
from memeaudit.workflows.models import registry, versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.pipeline import runner
from memeaudit.workflows.pipeline.backlog import index_all
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.retrain.fitting import DATA_FILE, OnEpoch, fit
from memeaudit.workflows.retrain.planning import TrainingPlan, TrainingRequest, plan_run, preview
from memeaudit.workflows.workspace import Workspace

__all__ = ["Recipe", "TrainingRequest"]

COMBINING_SETTINGS = ("seed", "population", "generations", "threshold_rule", "threshold_target")


def train(
    workspace: Workspace,
    user: Person,
    order: TrainingRequest,
    *,
    on_progress: OnProgress = silent,
    on_epoch: OnEpoch = lambda epoch: None,
    job: jobs.JobContext | None = None,
) -> Version:
    """Make and register a version. This imports torch. The same order on the same labels resumes an unfinished run."""
    preview(workspace, user, order).checked()
    with _training_lock(workspace, on_progress):
        complete_memes(workspace, on_progress)
        with workspace.write() as db:
            plan = plan_run(workspace, db, order)
            plan = (_as_first_planned(plan, job.folder / DATA_FILE) if job else plan).checked()
            keep_draws(db, plan.selection)
        folder = fit(workspace, order, plan, on_progress, on_epoch)
        names = [parent.name for parent in plan.parents]
        about = {
            **({"combined": names} if order.combine else {"base": next(iter(names), None)}),
            "preset": order.preset,
            "labels": order.labels,
            "snapshot": order.snapshot,
            "data": plan.selection.summary(),
            "training_data_known": all(map(knows_training_data, plan.parents)),
            "job": job and job.key,
        }
        kind = VersionKind.COMBINED if order.combine else VersionKind.TRAINED
        return registry.register(workspace, user, folder, kind, name=order.name, about=about)


def request(workspace: Workspace, user: Person, order: TrainingRequest) -> int:
    """Have a process of its own make the version and score the labelled memes. Returns the job's key."""
    require(user, Permission.TRAIN)
    if not measuring.outgrows_a_page(workspace):  # Otherwise the job says what is in the way.
        preview(workspace, user, order).checked()
    title = "Combining" if order.combine else "Training"
    return jobs.submit(workspace, user, training_job, title=title, own_process=True, order=asdict(order))


def latest_job(workspace: Workspace) -> jobs.Job | None:
    """The run that is under way, or else the last one."""
    recent = jobs.recent(workspace, training_job)
    return next((job for job in reversed(recent) if job.state in jobs.UNFINISHED), recent[0] if recent else None)


def training_job(context: jobs.JobContext, order: dict[str, Any]) -> dict[str, Any]:
    workspace, user = context.workspace, context.user
    epochs: list[dict[str, Any]] = []

    def on_progress(stage: str, done: int, total: int) -> None:
        context.progress(stage, done, total, {"epochs": list(epochs)})

    # Jobs are numbered anew after a restore or a move, so an older version may bear this one's key.
    since = jobs.get(workspace, context.key).created_at
    newer = [each for each in versions.list_versions(workspace) if each.created_at >= since]
    made = next((each for each in newer if each.about.get("job") == context.key), None)
    asked = TrainingRequest(**order)
    made = made or train(workspace, user, asked, on_progress=on_progress, on_epoch=epochs.append, job=context)
    # The version is made, whatever becomes of this; the page offers to score what is missing.
    with suppress(jobs.Cancelled, UserError, ModelError):
        comparison.compare(workspace, user, made.name, on_progress=context.progress)
        unscored = measuring.evaluated(workspace, user, made.name).unscored
        measuring.score_unscored(workspace, {made.name: unscored}, context.progress)
    return {"version": made.name}


def _training_lock(workspace: Workspace, on_progress: OnProgress) -> AcquireReturnProxy:
    while True:
        try:
            return versions.training_lock(workspace).acquire(timeout=1)
        except Timeout:
            on_progress("Waiting for another run to end", 0, 0)


def complete_memes(workspace: Workspace, on_progress: OnProgress) -> None:
    """Groups and reposts are right only once every caption is read and every picture compared."""
    runner.read_captions(workspace, Meme.label.is_not(None), on_progress)
    index_all(workspace, on_progress=on_progress)


def _as_first_planned(plan: TrainingPlan, file: Path) -> TrainingPlan:
    """A job that runs again keeps its first labels, or each new decision would void its finished folds."""
    if not file.exists():
        listed = [asdict(meme) for meme in (*plan.selection.memes, *plan.selection.model_labelled)]
        write_json(file, {"memes": listed, "pairs": plan.selection.pairs})
        return plan
    first = json.loads(file.read_text())
    still_allowed = {meme.key for meme in plan.selection.memes}
    still_taught = {meme.key for meme in plan.selection.model_labelled}
    planned = [TrainingMeme(**meme) for meme in first["memes"]]
    memes = [meme for meme in planned if not meme.model_labelled and meme.key in still_allowed]
    taught = [meme for meme in planned if meme.model_labelled and meme.key in still_taught]
    pairs = [(hateful, benign) for hateful, benign in first["pairs"] if {hateful, benign} <= still_allowed]
    return replace(plan, selection=replace(plan.selection, memes=memes, pairs=pairs, model_labelled=taught))
