"""The figures of an evaluation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from memeaudit.db.tables.pairs import PairKind
from memeaudit.db.tables.versions import Version
from memeaudit.model import metrics
from memeaudit.model.api.categories import classes_of
from memeaudit.model.api.contract import Ability, is_flagged
from memeaudit.workflows.evaluation.measuring import Evaluation, ScoredMeme


def report(result: Evaluation, *, threshold: float | None = None) -> dict[str, Any]:
    """Every figure of an evaluation, with what it was measured on. A figure that the memes do not define is None."""
    threshold = result.version.threshold if threshold is None else threshold
    unseen = [row for row in result.rows if row.unseen]
    overall = figures(result.rows, threshold)
    return {
        "version": result.version.name,
        "labels": "snapshot" if result.snapshot else result.labels,
        "snapshot": result.snapshot,
        "meanings": list(result.checked().meanings.used),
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
        "no_verdict": len(result.unanswered),
    }


def figures(rows: Sequence[ScoredMeme], threshold: float) -> dict[str, Any]:
    labels, scores = [row.label for row in rows], [row.proba for row in rows]
    estimates = metrics.summarise(labels, scores, threshold=threshold, groups=resampling_groups(rows))
    return {
        "n": len(rows),
        "hateful": sum(labels),
        **{name: estimate.value for name, estimate in estimates.items()},
        "intervals": {name: [estimate.low, estimate.high] for name, estimate in estimates.items()},
    }


def category_figures(rows: Sequence[ScoredMeme], threshold: float) -> dict[str, Any] | None:
    """Macro figures over "not hateful" and the categories. None unless some meme has one, and the version suggests."""
    if not any(row.categories and row.suggested for row in rows):
        return None
    labels, named = [row.label for row in rows], [row.categories for row in rows]
    flagged, suggested = [is_flagged(row.proba, threshold) for row in rows], [row.suggested or "" for row in rows]
    counted, true, predicted = classes_of(labels, named, flagged, suggested)
    estimates = metrics.summarise_classes(true, predicted, groups=resampling_groups([rows[i] for i in counted]))
    return {
        "n": len(counted),
        "classes": dict(Counter(true).most_common()),
        **{name: estimate.value for name, estimate in estimates.items()},
        "intervals": {name: [estimate.low, estimate.high] for name, estimate in estimates.items()},
    }


def pair_figures(result: Evaluation, threshold: float) -> dict[str, dict[str, Any]]:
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


def resampling_groups(rows: Sequence[ScoredMeme]) -> list[int] | None:
    """None where one group is most of the memes, as with sentences over one picture: it would give no interval."""
    groups = [row.group for row in rows]
    return groups if 2 * max(Counter(groups).values(), default=0) <= len(groups) else None


def knows_training_data(version: Version) -> bool:
    """False for checkpoints and predictions from elsewhere, and for what was built on such checkpoints."""
    return version.can(Ability.RETRAINING) and version.about.get("training_data_known", True)
