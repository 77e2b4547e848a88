"""A version's scores beside the labels."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.memes import MemeFilter, current, visible
from memeaudit.db.pairs import UsablePair
from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.memes import Meme, Revision
from memeaudit.db.tables.versions import Prediction, Version
from memeaudit.model.api.contract import Ability
from memeaudit.model.api.inputs import MemeInput
from memeaudit.workflows import cache, memes
from memeaudit.workflows.background import jobs, processes
from memeaudit.workflows.datasets.categories import categories_by_meme
from memeaudit.workflows.datasets.groups import ROWS_AT_ONCE, MatchGraph, in_catalogue
from memeaudit.workflows.datasets.snapshots import CURRENT, label_view
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import versions
from memeaudit.workflows.models.loading import open_model, training_record
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.pipeline import backlog, runner
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.workspace import Workspace

ALL_MEMES = MemeFilter()
MOST_ON_A_PAGE = 20_000
VERY_LARGE = 100_000
NEWEST_ONLY = f"Only the newest {MOST_ON_A_PAGE:,} labelled memes count here. Reports and commands count all."


@dataclass(frozen=True, slots=True)
class ScoredMeme:
    """`repeat`: not trained on itself, but it shares its caption, its picture or a pair with a meme that was."""

    key: int
    label: int
    proba: float
    group: int
    trained_on: bool
    repeat: bool
    suggested: str | None = None
    categories: tuple[str, ...] = ()

    @property
    def unseen(self) -> bool:
        return not (self.trained_on or self.repeat)


@dataclass(frozen=True)
class Evaluation:
    """One version's scores of the chosen labelled memes. `unscored` holds the keys of those that have none."""

    version: Version
    labels: str
    snapshot: str | None
    chosen: MemeFilter
    rows: list[ScoredMeme]
    pairs: list[UsablePair]
    unscored: list[int]
    seen: frozenset[int]
    """The keys of the chosen training memes and repeats of such, scored or not."""

    def only(self, keys: Collection[int]) -> Evaluation:
        return replace(
            self,
            rows=[row for row in self.rows if row.key in keys],
            pairs=[pair for pair in self.pairs if pair.hateful_key in keys and pair.benign_key in keys],
            unscored=[key for key in self.unscored if key in keys],
        )


def for_a_page(
    workspace: Workspace, chosen: MemeFilter = ALL_MEMES, *, labels: str = CURRENT, snapshot: str | None = None
) -> MemeFilter:
    """`chosen`, cut to the newest `MOST_ON_A_PAGE` labelled memes if it has more. That bounds the web process."""
    with workspace.read() as db:
        labelled = visible() & label_view(db, labels, snapshot).label.is_not(None)
        too_old = finding.newest(db, chosen, labelled, offset=MOST_ON_A_PAGE, limit=1)
    return replace(chosen, from_key=too_old[0] + 1) if too_old else chosen


def evaluated(
    workspace: Workspace,
    user: Person,
    version_name: str | None = None,
    chosen: MemeFilter = ALL_MEMES,
    *,
    labels: str = CURRENT,
    snapshot: str | None = None,
) -> Evaluation:
    """From stored predictions only, so a page may call it. `request_scores` has the worker add the missing ones."""
    require(user, Permission.AUDIT)
    asked = (user, version_name, chosen, labels, snapshot)
    # Any result takes a reading of all labelled memes. Only a small one is worth sending between processes.
    if is_very_large(workspace) and for_a_page(workspace, chosen, labels=labels, snapshot=snapshot) == chosen:
        return processes.call(_evaluated, workspace, *asked)
    return _evaluated(workspace, *asked)


def outgrows_a_page(workspace: Workspace) -> bool:
    """Whether reading all labelled memes must be left to a job."""
    return for_a_page(workspace).from_key > 0


def is_very_large(workspace: Workspace) -> bool:
    return cache.last_key(workspace) > VERY_LARGE


def _evaluated(
    workspace: Workspace, user: Person, version_name: str | None, chosen: MemeFilter, labels: str, snapshot: str | None
) -> Evaluation:
    with workspace.read() as db:
        version, view = versions.named(db, version_name), label_view(db, labels, snapshot)
        graph = MatchGraph(db, view)
        trained_on = _trained_on(workspace, db, version, view)
        column = open_model(workspace, version).category_column if version.can(Ability.CATEGORY) else None
        named = categories_by_meme(db, view, column) if column else {}
        scores = select(Meme.key, view.label, Prediction.proba, Prediction.category)
        scores = scores.outerjoin(Prediction, current(Prediction, version.key))
        found = db.execute(scores.where(_counted(db, user, view, chosen)).order_by(Meme.key)).all()
    keys = [key for key, *_ in found]
    seen = graph.sharing_a_mark(keys, with_any_of=trained_on)
    rows = [
        ScoredMeme(
            *(key, label, proba, group),
            trained_on=key in trained_on,
            repeat=key in seen and key not in trained_on,
            suggested=suggested,
            categories=named.get(key, ()),
        )
        for (key, label, proba, suggested), group in zip(found, graph.groups(keys), strict=True)
        if label is not None and proba is not None
    ]
    pairs = graph.pairs({row.key: row.label for row in rows})
    unscored = [key for key, _, proba, _ in found if proba is None]
    return Evaluation(version, labels, snapshot, chosen, rows, pairs, unscored, seen)


def evaluate(
    workspace: Workspace,
    user: Person,
    version_name: str | None = None,
    chosen: MemeFilter = ALL_MEMES,
    *,
    on_progress: OnProgress = silent,
    **labels: Any,
) -> Evaluation:
    """Like `evaluated`, but it scores first, which may import torch, and refuses where there is nothing to measure."""
    memes.check_names(workspace, chosen)
    result = evaluated(workspace, user, version_name, chosen, **labels)
    if not (result.rows or result.unscored):
        raise UserError("None of the chosen memes has a label. Review some, or import labelled ones.")
    if not (result.unscored or backlog.count_unindexed(workspace)):
        return result
    backlog.index_all(workspace, on_progress=on_progress)
    causes = runner.score_missing(workspace, result.version, result.unscored, on_progress)
    after = evaluated(workspace, user, result.version.name, chosen, **labels)
    if not after.rows:
        raise UserError(f"None of the chosen memes could be scored. {next(iter(causes.values()), '')}".strip())
    return after


def request_scores(workspace: Workspace, user: Person, keys_by_version: dict[str, list[int]]) -> int:
    """Have a process of its own score these memes with these versions. Returns the job's key."""
    require(user, Permission.AUDIT)
    return jobs.submit(workspace, user, scores_job, title="Scoring", own_process=True, keys_by_version=keys_by_version)


def scores_job(context: jobs.JobContext, keys_by_version: dict[str, list[int]]) -> dict[str, Any]:
    """The result counts the memes that got no score, by cause."""
    causes: Counter[str] = Counter()
    for name, keys in keys_by_version.items():
        version = versions.find(context.workspace, name)
        causes.update(runner.score_missing(context.workspace, version, keys, context.progress).values())
    return {"not_scored": dict(causes)}


def _counted(db: Session, user: Person, view: LabelView, chosen: MemeFilter) -> ColumnElement[bool]:
    return visible() & view.label.is_not(None) & memes.allowed(db, user, chosen)


def _trained_on(workspace: Workspace, db: Session, version: Version, view: LabelView) -> set[int]:
    """By content, so that it holds for the starter's memes too, and in any revision, so that no edit hides it."""
    fingerprints = training_record(workspace, version).trained_on()
    if not fingerprints:
        return set()
    present = select(Meme.key, Meme.caption, Meme.picture_sha256, Meme.post)
    earlier = select(Meme.key, Revision.caption, Revision.picture_sha256, Revision.post).join_from(Meme, Revision)
    return {
        key
        for query in (present, earlier)
        for key, caption, picture, post in db.execute(
            query.where(in_catalogue(view)).execution_options(yield_per=ROWS_AT_ONCE)
        )
        if MemeInput(caption, picture, post=post).fingerprint in fingerprints
    }
