"""Two versions side by side, on memes that neither was trained on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import select

from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.memes import Meme
from memeaudit.model import metrics
from memeaudit.model.api.contract import is_flagged
from memeaudit.model.api.inputs import in_slices
from memeaudit.workflows import memes
from memeaudit.workflows.datasets.splits import for_measuring
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.evaluation import measuring, reporting
from memeaudit.workflows.evaluation.measuring import ALL_MEMES, Evaluation, ScoredMeme
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.workspace import Workspace

# Resampling a handful of memes gives an interval that is far too narrow.
FEWEST_OF_A_CLASS = 5
_KEYS_AT_ONCE = 5000


class AlignedEvaluations(NamedTuple):
    """Any number of versions on the memes that are new to all and scored by all. The rest is as in `Comparison`."""

    results: list[Evaluation]
    unscored: dict[str, list[int]]
    seen: int


@dataclass(frozen=True)
class Comparison:
    """Both sides hold the same memes, in the same order. `unscored` has, by version, the keys that lack a score."""

    candidate: Evaluation
    reference: Evaluation
    unscored: dict[str, list[int]]
    seen: int
    """How many of the chosen memes are left out because one of the two was trained on them, or on their like."""

    @property
    def fixes(self) -> list[tuple[ScoredMeme, ScoredMeme]]:
        """The candidate's and the reference's rows where only the candidate is right, the largest change first."""
        return self._changes(candidate_right=True)

    @property
    def breaks(self) -> list[tuple[ScoredMeme, ScoredMeme]]:
        return self._changes(candidate_right=False)

    def _changes(self, *, candidate_right: bool) -> list[tuple[ScoredMeme, ScoredMeme]]:
        changed = [
            (new, old)
            for new, old in zip(self.candidate.rows, self.reference.rows, strict=True)
            if _right(new, self.candidate) == candidate_right != _right(old, self.reference)
        ]
        return sorted(changed, key=lambda rows: -abs(rows[0].proba - rows[1].proba))


def _right(row: ScoredMeme, result: Evaluation) -> bool:
    return is_flagged(row.proba, result.version.threshold) == row.label


def compared(
    workspace: Workspace,
    user: Person,
    candidate: str,
    reference: str | None = None,
    chosen: MemeFilter = ALL_MEMES,
    **labels: Any,
) -> Comparison:
    """From stored predictions only. `reference` defaults to the active version, and `labels` go to `evaluated`."""
    new, old = (measuring.evaluated(workspace, user, name, chosen, **labels) for name in (candidate, reference))
    if new.version.key == old.version.key:
        raise UserError(f"Version {new.version.name} would be compared with itself. Name another one.")
    [new, old], unscored, seen = align([new, old])
    return Comparison(new, old, unscored, seen)


def without_test_memes(workspace: Workspace, comparison: Comparison) -> Comparison:
    """The part that a version may be chosen by: no test split, and no source that is for measuring only."""
    keys, kept = [row.key for row in comparison.candidate.rows], set[int]()
    with workspace.read() as db:
        others = select(Meme.key).where(~for_measuring(db))
        for some in in_slices(keys, _KEYS_AT_ONCE):
            kept.update(db.scalars(others.where(Meme.key.in_(some))))
    return replace(comparison, candidate=comparison.candidate.only(kept), reference=comparison.reference.only(kept))


def can_tell(labels: Sequence[int]) -> bool:
    return min(labels.count(0), labels.count(1)) >= FEWEST_OF_A_CLASS


def align(results: Sequence[Evaluation]) -> AlignedEvaluations:
    seen = {key for result in results for key in result.seen}
    # A label may change between two readings.
    shared = {key for key, _ in set.intersection(*map(_labelled, results))} - seen
    unscored = {result.version.name: [key for key in result.unscored if key not in seen] for result in results}
    return AlignedEvaluations(
        [replace(result.only(shared), unanswered=sorted(set(result.unanswered) - seen)) for result in results],
        {name: keys for name, keys in unscored.items() if keys},
        len(seen.intersection(results[0].keys)),
    )


def _labelled(result: Evaluation) -> set[tuple[int, int]]:
    return {(row.key, row.label) for row in result.rows}


def compare(
    workspace: Workspace,
    user: Person,
    candidate: str,
    reference: str | None = None,
    chosen: MemeFilter = ALL_MEMES,
    *,
    on_progress: OnProgress = silent,
    **labels: Any,
) -> Comparison:
    """Like `compared`, but it scores first, which may import torch."""
    memes.check_names(workspace, chosen)
    before = compared(workspace, user, candidate, reference, chosen, **labels)
    measuring.score_unscored(workspace, before.unscored, on_progress)
    return compared(workspace, user, candidate, reference, chosen, **labels)


def auroc_gain(new: Evaluation, old: Evaluation) -> metrics.Estimate:
    return metrics.auroc_difference(
        [row.label for row in new.rows],
        [row.proba for row in new.rows],
        [row.proba for row in old.rows],
        groups=reporting.resampling_groups(new.rows),
    )


def report(comparison: Comparison) -> dict[str, Any]:
    new, old = comparison.candidate, comparison.reference
    labels, difference = [row.label for row in new.rows], auroc_gain(new, old)
    return {
        "n": len(labels),
        "auroc_difference": asdict(difference),
        "verdict": _verdict(difference, labels, new.version.name, old.version.name),
        "fixes": len(comparison.fixes),
        "breaks": len(comparison.breaks),
        "left_out_as_trained_on": comparison.seen,
        "not_scored": len({key for keys in comparison.unscored.values() for key in keys}),
        "candidate": reporting.report(new),
        "reference": reporting.report(old),
    }


def _verdict(difference: metrics.Estimate, labels: list[int], candidate: str, reference: str) -> str:
    if not can_tell(labels):
        return f"Too few memes to tell which is better: that takes at least {FEWEST_OF_A_CLASS} of each class."
    if difference.low is not None and difference.low > 0:
        return f"{candidate} ranks these memes better than {reference}."
    if difference.high is not None and difference.high < 0:
        return f"{candidate} ranks these memes worse than {reference}."
    return f"These memes show no clear difference in AUROC between {candidate} and {reference}."
