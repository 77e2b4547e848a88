"""Measuring a version against labels."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from db import finding
from db.memes import MemeFilter, current, visible
from db.pairs import UsablePair
from db.snapshots import LabelView
from db.tables.memes import Meme, Revision
from db.tables.pairs import PairKind
from db.tables.versions import Prediction, Version
from model import metrics
from model.categories import classes_of
from model.inputs import MemeInput
from model.manifest import read_manifest, read_trained_on
from workflows import lately, memes, scoring, versions
from workflows.background import aside, jobs
from workflows.errors import Refusal
from workflows.export.snapshots import CURRENT, label_view
from workflows.pairs import index
from workflows.permissions import Permission, Person, require
from workflows.progress import OnProgress, silent
from workflows.retrain.categories import categories_by_meme
from workflows.retrain.ties import ROWS_AT_ONCE, Ties, in_catalogue
from workflows.workspace import Workspace

ALL_MEMES = MemeFilter()
MOST_ON_A_PAGE = 20_000
VERY_LARGE = 100_000
NEWEST_ONLY = f"Only the newest {MOST_ON_A_PAGE:,} labelled memes count here. Reports and commands count all."


@dataclass(frozen=True, slots=True)
class Row:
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
class Evaluated:
    """One version's scores of the chosen labelled memes. `unscored` holds the keys of those that have none."""

    version: Version
    labels: str
    snapshot: str | None
    chosen: MemeFilter
    rows: list[Row]
    pairs: list[UsablePair]
    unscored: list[int]
    seen: frozenset[int]
    """The keys of the chosen training memes and repeats of such, scored or not."""

    def only(self, keys: Collection[int]) -> "Evaluated":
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
) -> Evaluated:
    """From stored predictions only, so a page may call it. `request_scores` has the worker add the missing ones."""
    require(user, Permission.AUDIT)
    asked = (user, version_name, chosen, labels, snapshot)
    # Any result takes a reading of all labelled memes. Only a small one is worth sending between processes.
    if is_very_large(workspace) and for_a_page(workspace, chosen, labels=labels, snapshot=snapshot) == chosen:
        return aside.call(_evaluated, workspace, *asked)
    return _evaluated(workspace, *asked)


def outgrows_a_page(workspace: Workspace) -> bool:
    """Whether reading all labelled memes must be left to a job."""
    return for_a_page(workspace).from_key > 0


def is_very_large(workspace: Workspace) -> bool:
    return lately.last_key(workspace) > VERY_LARGE


def _evaluated(
    workspace: Workspace, user: Person, version_name: str | None, chosen: MemeFilter, labels: str, snapshot: str | None
) -> Evaluated:
    with workspace.read() as db:
        version, view = versions.named(db, version_name), label_view(db, labels, snapshot)
        ties = Ties(db, view)
        trained_on = _trained_on(workspace, db, version, view)
        column = category_column(workspace, version)
        named = categories_by_meme(db, view, column) if column else {}
        scores = select(Meme.key, view.label, Prediction.proba, Prediction.category)
        scores = scores.outerjoin(Prediction, current(Prediction, version.key))
        found = db.execute(scores.where(_counted(db, user, view, chosen)).order_by(Meme.key)).all()
    keys = [key for key, *_ in found]
    seen = ties.sharing_a_mark(keys, with_any_of=trained_on)
    rows = [
        Row(
            *(key, label, proba, group),
            trained_on=key in trained_on,
            repeat=key in seen and key not in trained_on,
            suggested=suggested,
            categories=named.get(key, ()),
        )
        for (key, label, proba, suggested), group in zip(found, ties.groups(keys), strict=True)
        if label is not None and proba is not None
    ]
    pairs = ties.pairs({row.key: row.label for row in rows})
    unscored = [key for key, _, proba, _ in found if proba is None]
    return Evaluated(version, labels, snapshot, chosen, rows, pairs, unscored, seen)


def evaluate(
    workspace: Workspace,
    user: Person,
    version_name: str | None = None,
    chosen: MemeFilter = ALL_MEMES,
    *,
    labels: str = CURRENT,
    snapshot: str | None = None,
    on_progress: OnProgress = silent,
) -> Evaluated:
    """Like `evaluated`, but it scores first, which may import torch, and refuses where there is nothing to measure."""
    memes.check_names(workspace, chosen)
    result = evaluated(workspace, user, version_name, chosen, labels=labels, snapshot=snapshot)
    if not (result.rows or result.unscored):
        raise Refusal("None of the chosen memes has a label. Review some, or import labelled ones.")
    if not (result.unscored or index.waiting(workspace)):
        return result
    index.index_all(workspace, on_progress=on_progress)
    causes = score_keys(workspace, result.version, result.unscored, on_progress)
    after = evaluated(workspace, user, result.version.name, chosen, labels=labels, snapshot=snapshot)
    if not after.rows:
        raise Refusal(f"None of the chosen memes could be scored. {next(iter(causes.values()), '')}".strip())
    return after


def score_keys(workspace: Workspace, version: Version, keys: Sequence[int], on_progress: OnProgress) -> dict[int, str]:
    """Returns the cause for each meme that got no score."""
    causes: dict[int, str] = {}
    for start in range(0, len(keys), scoring.BATCH):
        on_progress(f"Scoring with {version.name}", start, len(keys))
        causes |= scoring.score_missing(workspace, version, Meme.key.in_(keys[start : start + scoring.BATCH]))
    return causes


def request_scores(workspace: Workspace, user: Person, keys_by_version: dict[str, list[int]]) -> int:
    """Have a process of its own score these memes with these versions. Returns the job's key."""
    require(user, Permission.AUDIT)
    return jobs.submit(workspace, user, scores_job, title="Scoring", own_process=True, keys_by_version=keys_by_version)


def scores_job(context: jobs.JobContext, keys_by_version: dict[str, list[int]]) -> dict[str, Any]:
    """The result counts the memes that got no score, by cause."""
    causes: Counter[str] = Counter()
    for name, keys in keys_by_version.items():
        version = versions.find(context.workspace, name)
        causes.update(score_keys(context.workspace, version, keys, context.progress).values())
    return {"not_scored": dict(causes)}


def report(result: Evaluated, *, threshold: float | None = None) -> dict[str, Any]:
    """Every figure of an evaluation, with what it was measured on. A figure that the memes do not define is None."""
    threshold = result.version.threshold if threshold is None else threshold
    unseen = [row for row in result.rows if row.unseen]
    overall = figures(result.rows, threshold)
    return {
        "version": result.version.name,
        "labels": "snapshot" if result.snapshot else result.labels,
        "snapshot": result.snapshot,
        "sources": list(result.chosen.sources),
        "splits": list(result.chosen.splits),
        "threshold": threshold,
        **overall,
        "pair_accuracy": pair_figures(result, threshold),
        "categories": category_figures(result.rows, threshold),
        "trained_on": sum(row.trained_on for row in result.rows),
        "repeats": sum(row.repeat for row in result.rows),
        "training_data_known": knows_training_data(result.version),
        "without_repeats": overall if len(unseen) == len(result.rows) else figures(unseen, threshold),
        "not_scored": len(result.unscored),
    }


def figures(rows: Sequence[Row], threshold: float) -> dict[str, Any]:
    labels, scores = [row.label for row in rows], [row.proba for row in rows]
    estimates = metrics.summarise(labels, scores, threshold=threshold, groups=resampling_groups(rows))
    return {
        "n": len(rows),
        "hateful": sum(labels),
        **{name: estimate.value for name, estimate in estimates.items()},
        "intervals": {name: [estimate.low, estimate.high] for name, estimate in estimates.items()},
    }


def category_figures(rows: Sequence[Row], threshold: float) -> dict[str, Any] | None:
    """Macro figures over "not hateful" and the categories. None unless some meme has one, and the version suggests."""
    if not any(row.categories and row.suggested for row in rows):
        return None
    labels, named = [row.label for row in rows], [row.categories for row in rows]
    flagged, suggested = [row.proba >= threshold for row in rows], [row.suggested or "" for row in rows]
    counted, true, predicted = classes_of(labels, named, flagged, suggested)
    estimates = metrics.summarise_classes(true, predicted, groups=resampling_groups([rows[i] for i in counted]))
    return {
        "n": len(counted),
        "classes": dict(Counter(true).most_common()),
        **{name: estimate.value for name, estimate in estimates.items()},
        "intervals": {name: [estimate.low, estimate.high] for name, estimate in estimates.items()},
    }


def category_column(workspace: Workspace, version: Version) -> str | None:
    manifest = read_manifest(versions.folder_of(workspace, version)) if version.folder else None
    return manifest.recipe["categories"] if manifest and manifest.categories else None


def pair_figures(result: Evaluated, threshold: float) -> dict[str, dict[str, Any]]:
    """For `all` pairs and each kind: `ranked` if the hateful meme scores higher, `both_right` at the threshold."""
    proba = {row.key: row.proba for row in result.rows}
    by_kind = {"all": result.pairs} | {str(kind): [p for p in result.pairs if p.kind == kind] for kind in PairKind}
    found = {}
    for kind, pairs in by_kind.items():
        scores = [proba[pair.hateful_key] for pair in pairs], [proba[pair.benign_key] for pair in pairs]
        found[kind] = {
            "n": len(pairs),
            "trained_on": sum(pair.hateful_key in result.seen or pair.benign_key in result.seen for pair in pairs),
            "ranked": asdict(metrics.pair_accuracy(*scores)),
            "both_right": asdict(metrics.pair_accuracy(*scores, threshold=threshold)),
        }
    return found


def resampling_groups(rows: Sequence[Row]) -> list[int] | None:
    """None where one group is most of the memes, as with sentences over one picture: it would give no interval."""
    groups = [row.group for row in rows]
    return groups if 2 * max(Counter(groups).values(), default=0) <= len(groups) else None


def knows_training_data(version: Version) -> bool:
    """False for checkpoints and predictions from elsewhere, and for what was built on such checkpoints."""
    return version.folder is not None and version.about.get("training_data_known", True)


def _counted(db: Session, user: Person, view: LabelView, chosen: MemeFilter) -> ColumnElement[bool]:
    return visible() & view.label.is_not(None) & memes.allowed(db, user, chosen)


def _trained_on(workspace: Workspace, db: Session, version: Version, view: LabelView) -> set[int]:
    """By content, so that it holds for the starter's memes too, and in any revision, so that no edit hides it."""
    fingerprints = read_trained_on(versions.folder_of(workspace, version)) if version.folder else set()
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
