"""Versions by data set, as a paper reports them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import select

from memeaudit.db.memes import MemeFilter, visible
from memeaudit.db.tables.memes import Meme, MemeSplit
from memeaudit.formats.datasets.columns import HATE, is_test_split
from memeaudit.model import metrics
from memeaudit.model.api.contract import Ability, is_flagged
from memeaudit.workflows import memes
from memeaudit.workflows.datasets.meanings import meanings_by_source
from memeaudit.workflows.datasets.snapshots import label_view
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.evaluation import comparison, formatting, measuring, reporting
from memeaudit.workflows.evaluation.measuring import ALL_MEMES, Evaluation
from memeaudit.workflows.evaluation.ranking import RANKED_BY_DEFAULT
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.workspace import Workspace

MEASURES = {"auroc": "AUROC", "macro_f1": "Macro F1", "accuracy": "Accuracy"}
MEASURES |= {"f1": "F1", "precision": "Precision", "recall": "Recall"}
USUAL_MEASURES = ("auroc", "macro_f1")
NOTHING_TO_SHOW = "No labelled meme is new to these versions and scored by them. Review more, or import a test set."


@dataclass(frozen=True)
class DatasetResults:
    """All `results` are of the same memes. A version that has no score for this data set has none."""

    source: str
    splits: tuple[str, ...]
    meaning: str
    results: dict[str, Evaluation]
    figures: dict[str, dict[str, metrics.Estimate]]
    n: int

    @property
    def title(self) -> str:
        details = [*self.splits, *[self.meaning] * (self.meaning != HATE), f"n = {self.n:,}"]
        return f"{self.source} ({', '.join(details)})"


@dataclass(frozen=True)
class ResultsTable:
    """`unscored` has, by version, the keys of the memes that it could still score."""

    versions: list[str]
    labels: str
    datasets: list[DatasetResults]
    unscored: dict[str, list[int]]
    caveats: list[str]


def default_names(workspace: Workspace, user: Person) -> list[str]:
    """The active version and the newest. One that asks a server may cost money, so it must be named or active."""
    require(user, Permission.TRAIN)
    free = [each.name for each in versions.list_versions(workspace) if each.can(Ability.SCORES) and not each.is_metered]
    return list(dict.fromkeys([versions.find(workspace).name, *free[:RANKED_BY_DEFAULT]]))


def tabulated(
    workspace: Workspace, user: Person, names: Sequence[str], chosen: MemeFilter = ALL_MEMES, **labels: Any
) -> ResultsTable:
    """From stored predictions only. Each source is a data set, measured on its test split unless splits are chosen."""
    everything = {name: measuring.evaluated(workspace, user, name, chosen, **labels) for name in names}
    datasets, caveats, unscored = [], [], defaultdict[str, list[int]](list)
    for source, (meaning, splits, keys) in _parts(workspace, chosen, labels).items():
        # A data set is measured by its own meaning, so that no column mixes two.
        its = [each.only({key for key in keys if meaning in each.meant.get(key, ())}) for each in everything.values()]
        its = [each for each in its if each.rows or each.version.can(Ability.NEW_INPUTS)]
        for name, lacking in comparison.align(its).unscored.items() if its else ():
            unscored[name] += lacking if everything[name].version.can(Ability.NEW_INPUTS) else []
        if not (scored := [each for each in its if each.rows]):
            continue
        results, lacking_by_version, seen = comparison.align(scored)
        notes = [f"Left out, as a version was trained on them or their like: {seen:,}."] * bool(seen)
        notes += [f"Left out, as {name} has no score for them: {len(k):,}." for name, k in lacking_by_version.items()]
        notes += [formatting.no_verdict(each.version.name, len(each.unanswered)) for each in results if each.unanswered]
        caveats += [f"{source}: {note}" for note in notes]
        if count := len(results[0].rows):
            named = {each.version.name: each for each in results}
            figures = {name: _figures(each) for name, each in named.items()}
            datasets.append(DatasetResults(source, splits, meaning, named, figures, count))
    if unknown := [name for name, each in everything.items() if not reporting.knows_training_data(each.version)]:
        caveats.append(f"Trained elsewhere, at least in part, and so perhaps on these memes: {', '.join(unknown)}.")
    if chosen.from_key:
        caveats.append(measuring.NEWEST_ONLY)
    used = formatting.labels({"labels": "current", "snapshot": None} | labels)
    return ResultsTable(list(everything), used, datasets, dict(unscored), caveats)


def tabulate(
    workspace: Workspace,
    user: Person,
    names: Sequence[str],
    chosen: MemeFilter = ALL_MEMES,
    *,
    on_progress: OnProgress = silent,
    **labels: Any,
) -> ResultsTable:
    """Like `tabulated`, but it scores first, which may import torch, and refuses where there is nothing to show."""
    memes.check_names(workspace, chosen)
    names = names or default_names(workspace, user)
    measuring.score_unscored(workspace, tabulated(workspace, user, names, chosen, **labels).unscored, on_progress)
    if not (table := tabulated(workspace, user, names, chosen, **labels)).datasets:
        raise UserError(" ".join([NOTHING_TO_SHOW, *table.caveats]))
    return table


def _parts(
    workspace: Workspace, chosen: MemeFilter, labels: dict[str, Any]
) -> dict[str, tuple[str, tuple[str, ...], set[int]]]:
    """By source: what its labels mean, the splits that count, and the keys of their labelled memes."""
    keys: dict[str, dict[str | None, set[int]]] = defaultdict(lambda: defaultdict(set))
    with workspace.read() as db:
        meanings = meanings_by_source(db)
        labelled = (visible(), label_view(db, **labels).label.is_not(None), replace(chosen, splits=()).condition())
        query = select(Meme.source, MemeSplit.name, Meme.key).outerjoin_from(Meme, MemeSplit).where(*labelled)
        for source, split, key in db.execute(query):
            keys[source][split].add(key)
    parts = {}
    for source, by_split in sorted(keys.items()):
        counts = chosen.splits.__contains__ if chosen.splits else is_test_split
        splits = tuple(sorted(name for name in by_split if name and counts(name)))
        parts[source] = (meanings[source], splits, set[int]().union(*(by_split[name] for name in splits or by_split)))
    return parts


def _figures(result: Evaluation) -> dict[str, metrics.Estimate]:
    labels, scores = [row.label for row in result.rows], [row.proba for row in result.rows]
    threshold, groups = result.version.threshold, reporting.resampling_groups(result.rows)
    flagged = [int(is_flagged(score, threshold)) for score in scores]
    macro_f1 = metrics.macro_f1(labels, flagged, groups=groups)
    return metrics.summarise(labels, scores, threshold=threshold, groups=groups) | {"macro_f1": macro_f1}
