"""Training and combining versions, from a terminal or as a job. A run that was killed resumes."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from sqlalchemy import select
from sqlalchemy.orm import Session

from db.tables.memes import CaptionOrigin, Meme
from db.tables.versions import Version, VersionKind
from model.categories import check_categories, learnable
from model.errors import ModelError
from model.files import write_json
from model.inputs import Example, LabelledText, MemeInput, Progress, check_labels
from model.language import lexicon
from model.manifest import read_manifest
from model.recipe import NO_CATEGORIES, PRESETS, Recipe
from workflows import entities, scoring, versions
from workflows.background import jobs
from workflows.errors import Refusal
from workflows.export.snapshots import CURRENT, label_view
from workflows.pairs.index import index_all
from workflows.permissions import Permission, Person, require
from workflows.progress import OnProgress, silent
from workflows.retrain import comparison, evaluation, shelf
from workflows.retrain.categories import categories_by_meme
from workflows.retrain.evaluation import knows_training_data
from workflows.retrain.selection import (
    Chosen,
    Selection,
    keep_draws,
    select_auxiliary,
    select_for_training,
    select_unlabelled,
)
from workflows.workspace import Workspace

__all__ = ["PRESETS", "Recipe"]

COMBINING_SETTINGS = ("seed", "population", "generations", "threshold_rule", "threshold_target")
DATA_FILE = "data.json"
_STAGES = {"encoding": "Reading the memes", "training": "Training", "calibrating": "Weighing and calibrating"}
_MEMES_PER_QUERY = 5000

OnEpoch = Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class Order:
    """What a person asks of a run. It is plain data, so that a job can hold it.

    With `combine`, those versions are weighed and no member is trained. `base` is the version to build on; without
    one, `default_base` chooses, unless `from_scratch`. `auxiliary` holds texts, each with its classes.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    preset: str = "default"
    name: str | None = None
    labels: str = CURRENT
    snapshot: str | None = None
    base: str | None = None
    from_scratch: bool = False
    combine: Sequence[str] = ()
    auxiliary: Sequence[Sequence[Any]] = ()

    @property
    def recipe(self) -> Recipe:
        return PRESETS[self.preset].with_settings(self.settings)


@dataclass(frozen=True)
class Plan:
    """`parents` holds the base, or the versions to combine."""

    recipe: Recipe
    parents: list[Version]
    selection: Selection

    @property
    def obstacle(self) -> str | None:
        """Why nothing can be learnt from the selection."""
        try:
            check_labels([Example(str(m.key), MemeInput(""), m.label, str(m.group)) for m in self.selection.memes])
        except ModelError as error:
            left_out = "; ".join(f"{count:,} {why}" for why, count in self.selection.summary()["left_out"].items())
            return f"{error} Left out: {left_out}." if left_out else str(error)
        try:
            if self.recipe.categories != NO_CATEGORIES:
                check_categories((meme.categories for meme in self.selection.memes), self.recipe.categories)
        except ModelError as error:
            return f"{error} Tick categories while reviewing, or name a column that was imported."
        return None


class _Side(NamedTuple):
    """What training takes besides labelled memes. Combining takes none of it."""

    unlabelled: list[MemeInput]
    auxiliary: list[LabelledText]
    vocabulary: Sequence[str]


def default_base(db: Session, family: str = Recipe.family) -> Version:
    """The checkpoints that the active version is or was tuned from, else the starter.

    Never an earlier run, since every run learns from all labels again.
    """
    version = versions.active(db)
    while version.kind == VersionKind.TRAINED and version.about.get("base"):
        version = versions.named(db, version.about["base"])
    if version.kind == VersionKind.CHECKPOINTS and family == Recipe.family:
        return version
    return db.scalars(select(Version).where(Version.kind == VersionKind.STARTER)).one()


def preview(workspace: Workspace, user: Person, order: Order) -> Plan:
    """What a run would use now."""
    require(user, Permission.TRAIN)
    with workspace.read() as db:
        return _plan(workspace, db, order)


def _plan(workspace: Workspace, db: Session, order: Order) -> Plan:
    recipe = order.recipe
    shelf.check_name(db, order.name)
    if "on" in (recipe.text_cleaning, recipe.entities):
        lexicon.require_extra()
    if len(set(order.combine)) < len(order.combine):
        raise Refusal("Name each version to combine only once.")
    if order.from_scratch and order.base:
        raise Refusal("A run starts either from a base or from scratch.")
    if order.combine:
        parents = [versions.able_to_score(workspace, versions.named(db, name)) for name in order.combine]
    elif order.from_scratch:
        parents = []
    else:
        parents = [versions.named(db, order.base) if order.base else default_base(db, recipe.family)]
    manifests = [read_manifest(versions.folder_of(workspace, parent)) for parent in parents]
    recipe.check_run(on_checkpoints=any(each.holds_checkpoints for each in manifests), auxiliary=bool(order.auxiliary))
    if order.auxiliary:
        usable = select_auxiliary(db, order.auxiliary)
        check_categories((row.classes for row in usable), "the auxiliary task", "texts")
    view = label_view(db, order.labels, order.snapshot)
    selection = select_for_training(db, view, needs_regions=any(each.needs_regions for each in manifests))
    if recipe.categories != NO_CATEGORIES:
        selection = _with_categories(selection, categories_by_meme(db, view, recipe.categories, for_training=True))
    return Plan(recipe, parents, selection)


def _with_categories(selection: Selection, named: dict[int, tuple[str, ...]]) -> Selection:
    known = learnable(named.get(meme.key, ()) for meme in selection.memes)
    kept = {key: tuple(name for name in names if name in known) for key, names in named.items()}
    return replace(selection, memes=[replace(meme, categories=kept.get(meme.key, ())) for meme in selection.memes])


def _ready(plan: Plan) -> Plan:
    if obstacle := plan.obstacle:
        raise Refusal(obstacle)
    return plan


def train(
    workspace: Workspace,
    user: Person,
    order: Order,
    *,
    on_progress: OnProgress = silent,
    on_epoch: OnEpoch = lambda epoch: None,
    job: jobs.JobContext | None = None,
) -> Version:
    """Make and register a version. This imports torch. The same order on the same labels resumes an unfinished run."""
    _ready(preview(workspace, user, order))
    with _one_run_at_a_time(workspace, on_progress):
        complete_memes(workspace, on_progress)
        with workspace.write() as db:
            plan = _plan(workspace, db, order)
            plan = _ready(_as_first_planned(plan, job.folder / DATA_FILE) if job else plan)
            keep_draws(db, plan.selection)
        examples, record = _examples(workspace, plan.selection)
        side = None if order.combine else _side_inputs(workspace, order)
        folder = _unfinished_folder(workspace, plan, examples, side)
        _fit(workspace, plan, examples, side, folder, on_progress, on_epoch)
        write_json(folder / DATA_FILE, record)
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
        return shelf.register(workspace, user, folder, kind, name=order.name, about=about)


def request(workspace: Workspace, user: Person, order: Order) -> int:
    """Have a process of its own make the version and score the labelled memes. Returns the job's key."""
    require(user, Permission.TRAIN)
    if not evaluation.outgrows_a_page(workspace):  # Otherwise the job says what is in the way.
        _ready(preview(workspace, user, order))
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
    made = [each for each in newer if each.about.get("job") == context.key]
    if not made:
        made = [train(workspace, user, Order(**order), on_progress=on_progress, on_epoch=epochs.append, job=context)]
    # The version is made, whatever becomes of this; the page offers to score what is missing.
    with suppress(jobs.Cancelled, Refusal, ModelError):
        comparison.compare(workspace, user, made[0].name, on_progress=context.progress)
        scoring.score_missing(workspace, made[0], Meme.label.is_not(None), on_progress=context.progress)
    return {"version": made[0].name}


@contextmanager
def _one_run_at_a_time(workspace: Workspace, on_progress: OnProgress) -> Iterator[None]:
    lock = FileLock(workspace.root / "training.lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=1)
        except Timeout:
            on_progress("Waiting for another run to end", 0, 0)
    try:
        yield
    finally:
        lock.release()


def complete_memes(workspace: Workspace, on_progress: OnProgress) -> None:
    """Groups and reposts are right only once every caption is read and every picture compared."""
    unread = select(Meme.key).where(Meme.caption_origin == CaptionOrigin.PENDING, Meme.label.is_not(None))
    with workspace.read() as db:
        keys = db.scalars(unread.where(Meme.removed.is_(None))).all()
    for done, key in enumerate(keys):
        on_progress("Reading captions", done, len(keys))
        scoring.read_print(workspace, key)
    index_all(workspace, on_progress=on_progress)


def _as_first_planned(plan: Plan, file: Path) -> Plan:
    """A job that runs again keeps its first labels, or each new decision would void its finished folds."""
    if not file.exists():
        write_json(file, {"memes": [asdict(meme) for meme in plan.selection.memes], "pairs": plan.selection.pairs})
        return plan
    first = json.loads(file.read_text())
    still_allowed = {meme.key for meme in plan.selection.memes}
    memes = [Chosen(**meme) for meme in first["memes"] if meme["key"] in still_allowed]
    pairs = [(hateful, benign) for hateful, benign in first["pairs"] if {hateful, benign} <= still_allowed]
    return replace(plan, selection=replace(plan.selection, memes=memes, pairs=pairs))


def _examples(workspace: Workspace, selection: Selection) -> tuple[list[Example], dict[str, Any]]:
    """The model's examples, and the record of them that stays with the version. It holds no content."""
    examples, listed = [], []
    with workspace.read() as db:
        for start in range(0, len(selection.memes), _MEMES_PER_QUERY):
            chunk = {each.key: each for each in selection.memes[start : start + _MEMES_PER_QUERY]}
            for meme in db.scalars(select(Meme).where(Meme.key.in_(chunk)).order_by(Meme.key)):
                chosen, content = chunk[meme.key], scoring.model_input(workspace, meme)
                about = (chosen.label, str(chosen.group), chosen.split, tuple(chosen.categories))
                examples.append(Example(str(meme.key), content, *about))
                listed.append(asdict(chosen) | {"id": meme.id, "revision": meme.revision})
    return examples, {"memes": listed, "pairs": selection.pairs}


def _unfinished_folder(workspace: Workspace, plan: Plan, examples: Sequence[Example], side: _Side | None) -> Path:
    """Named after all that decides the result. What any other run left behind is dropped."""
    memes = [(e.key, e.meme.fingerprint, e.meme.regions_file, e.label, e.group, e.split) for e in examples]
    run = [memes, plan.selection.pairs, plan.recipe.as_dict(), [parent.key for parent in plan.parents]]
    if side:
        run += [[e.categories for e in examples], [meme.fingerprint for meme in side.unlabelled], *side[1:]]
    folder = workspace.ensembles / "unfinished" / hashlib.sha256(json.dumps(run, default=str).encode()).hexdigest()
    for other in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(other)
    return folder


def _fit(
    workspace: Workspace,
    plan: Plan,
    examples: Sequence[Example],
    side: _Side | None,
    folder: Path,
    on_progress: OnProgress,
    on_epoch: OnEpoch,
) -> None:
    from model import training
    from model.scoring import watch_downloads

    def report(step: Progress) -> None:
        if step.epoch is not None:
            on_epoch({name: getattr(step, name) for name in ("fold", "epoch", "loss", "validation_auroc")})
        on_progress(_STAGES.get(step.stage, step.stage.capitalize()), step.done, step.total)

    parents = [versions.folder_of(workspace, parent) for parent in plan.parents]
    common: dict[str, Any] = {"recipe": plan.recipe, "out_folder": folder, "cache_folder": workspace.features}
    with watch_downloads(lambda name, done, total: on_progress("Downloading an encoder", done, total)):
        if side is None:
            training.combine(parents, examples, on_progress=report, **common)
        else:
            pairs = [(str(hateful), str(benign)) for hateful, benign in plan.selection.pairs]
            common |= side._asdict()
            training.train(examples, pairs=pairs, base=next(iter(parents), None), on_progress=report, **common)


def _side_inputs(workspace: Workspace, order: Order) -> _Side:
    with workspace.read() as db:
        view = label_view(db, order.labels, order.snapshot)
        unlabelled = select_unlabelled(db, view) if order.recipe.warm_up_epochs else []
        auxiliary = select_auxiliary(db, order.auxiliary)
    return _Side(
        unlabelled=[scoring.model_input(workspace, meme) for meme in unlabelled],
        auxiliary=auxiliary,
        vocabulary=entities.vocabulary(workspace),
    )
