"""Two versions side by side, on memes that neither was trained on."""

from dataclasses import asdict, dataclass
from typing import Any

from db.memes import MemeFilter
from model import metrics
from workflows.errors import Refusal
from workflows.export.snapshots import CURRENT
from workflows.pairs.index import index_all
from workflows.permissions import Person
from workflows.progress import OnProgress, silent
from workflows.retrain import evaluation
from workflows.retrain.evaluation import ALL_MEMES, Evaluated, Row
from workflows.workspace import Workspace

# Resampling a handful of memes gives an interval that is far too narrow.
FEWEST_OF_A_CLASS = 5


@dataclass(frozen=True)
class Comparison:
    """Both sides hold the same memes, in the same order. `unscored` has, by version, the keys that lack a score."""

    candidate: Evaluated
    reference: Evaluated
    unscored: dict[str, list[int]]
    seen: int
    """How many of the chosen memes are left out because one of the two was trained on them, or on their like."""

    @property
    def fixes(self) -> list[tuple[Row, Row]]:
        """The candidate's and the reference's rows where only the candidate is right, the largest change first."""
        return self._changes(candidate_right=True)

    @property
    def breaks(self) -> list[tuple[Row, Row]]:
        return self._changes(candidate_right=False)

    def _changes(self, *, candidate_right: bool) -> list[tuple[Row, Row]]:
        changed = [
            (new, old)
            for new, old in zip(self.candidate.rows, self.reference.rows, strict=True)
            if _right(new, self.candidate) == candidate_right != _right(old, self.reference)
        ]
        return sorted(changed, key=lambda rows: -abs(rows[0].proba - rows[1].proba))


def _right(row: Row, result: Evaluated) -> bool:
    return (row.proba >= result.version.threshold) == row.label


def compared(
    workspace: Workspace,
    user: Person,
    candidate: str,
    reference: str | None = None,
    chosen: MemeFilter = ALL_MEMES,
    *,
    labels: str = CURRENT,
    snapshot: str | None = None,
) -> Comparison:
    """From stored predictions only. `reference` defaults to the active version."""
    new, old = (
        evaluation.evaluated(workspace, user, name, chosen, labels=labels, snapshot=snapshot)
        for name in (candidate, reference)
    )
    if new.version.key == old.version.key:
        raise Refusal(f"Version {new.version.name} would be compared with itself. Name another one.")
    seen = new.seen | old.seen
    # A label may change between the two readings.
    shared = {key for key, _ in _labelled(new) & _labelled(old)} - seen
    unscored = {side.version.name: [key for key in side.unscored if key not in seen] for side in (new, old)}
    left_out = len(seen.intersection([*(row.key for row in new.rows), *new.unscored]))
    return Comparison(
        new.only(shared), old.only(shared), {name: keys for name, keys in unscored.items() if keys}, left_out
    )


def _labelled(result: Evaluated) -> set[tuple[int, int]]:
    return {(row.key, row.label) for row in result.rows}


def compare(
    workspace: Workspace,
    user: Person,
    candidate: str,
    reference: str | None = None,
    chosen: MemeFilter = ALL_MEMES,
    *,
    labels: str = CURRENT,
    snapshot: str | None = None,
    on_progress: OnProgress = silent,
) -> Comparison:
    """Like `compared`, but it scores first, which may import torch."""
    evaluation.check_names(workspace, chosen)
    before = compared(workspace, user, candidate, reference, chosen, labels=labels, snapshot=snapshot)
    index_all(workspace, on_progress=on_progress)
    for side in (before.candidate, before.reference):
        evaluation.score_keys(workspace, side.version, before.unscored.get(side.version.name, []), on_progress)
    return compared(workspace, user, candidate, reference, chosen, labels=labels, snapshot=snapshot)


def report(comparison: Comparison) -> dict[str, Any]:
    new, old = comparison.candidate, comparison.reference
    labels = [row.label for row in new.rows]
    difference = metrics.auroc_difference(
        labels,
        [row.proba for row in new.rows],
        [row.proba for row in old.rows],
        groups=evaluation.resampling_groups(new.rows),
    )
    return {
        "n": len(labels),
        "auroc_difference": asdict(difference),
        "verdict": _verdict(difference, labels, new.version.name, old.version.name),
        "fixes": len(comparison.fixes),
        "breaks": len(comparison.breaks),
        "left_out_as_trained_on": comparison.seen,
        "not_scored": len({key for keys in comparison.unscored.values() for key in keys}),
        "candidate": evaluation.report(new),
        "reference": evaluation.report(old),
    }


def _verdict(difference: metrics.Estimate, labels: list[int], candidate: str, reference: str) -> str:
    if min(labels.count(0), labels.count(1)) < FEWEST_OF_A_CLASS:
        return f"Too few memes to tell which is better: that takes at least {FEWEST_OF_A_CLASS} of each class."
    if difference.low is not None and difference.low > 0:
        return f"{candidate} ranks these memes better than {reference}."
    if difference.high is not None and difference.high < 0:
        return f"{candidate} ranks these memes worse than {reference}."
    return f"These memes show no clear difference in AUROC between {candidate} and {reference}."
