"""Quality measures and their intervals. Labels are 1 for hateful; a score at or above the threshold flags a meme."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from memeaudit.model.api.contract import is_flagged
from memeaudit.model.errors import ModelError

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval. Each is None where the memes do not define it."""

    value: float | None
    low: float | None = None
    high: float | None = None


def auroc(labels: ArrayLike, scores: ArrayLike) -> float | None:
    """None unless both classes are present."""
    return _weighted_auroc(labels, scores)(np.ones(np.size(labels)))


def summarise(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    threshold: float,
    groups: Sequence[Hashable] | None = None,
    resamples: int = RESAMPLES,
) -> dict[str, Estimate]:
    """`auroc`, `accuracy`, `f1`, `precision` and `recall`, with intervals from resampling whole groups."""
    hateful, flagged = np.asarray(labels) == 1, is_flagged(np.asarray(scores), threshold)
    caught = hateful & flagged
    measures = {
        "auroc": _weighted_auroc(labels, scores),
        "accuracy": _weighted_ratio(hateful == flagged, np.ones(len(hateful))),
        "f1": _weighted_ratio(2.0 * caught, 1.0 * hateful + flagged),
        "precision": _weighted_ratio(caught, flagged),
        "recall": _weighted_ratio(caught, hateful),
    }
    return {name: _estimate(measure, len(hateful), groups, resamples) for name, measure in measures.items()}


def auroc_difference(
    labels: ArrayLike,
    scores: ArrayLike,
    reference_scores: ArrayLike,
    *,
    groups: Sequence[Hashable] | None = None,
    resamples: int = RESAMPLES,
) -> Estimate:
    """The AUROC of `scores` minus that of `reference_scores`, both on the same resamples."""
    difference = _difference(_weighted_auroc(labels, scores), _weighted_auroc(labels, reference_scores))
    return _estimate(difference, np.size(labels), groups, resamples)


def pair_accuracy(hateful_scores: ArrayLike, benign_scores: ArrayLike, *, threshold: float | None = None) -> Estimate:
    """The share of pairs whose hateful meme scores higher, or with a threshold, whose two memes are both right."""
    hateful, benign = np.asarray(hateful_scores), np.asarray(benign_scores)
    right = hateful > benign if threshold is None else is_flagged(hateful, threshold) & ~is_flagged(benign, threshold)
    return _estimate(_weighted_ratio(right, np.ones(len(right))), len(right), None, RESAMPLES)


def summarise_classes(
    true: Sequence[str],
    predicted: Sequence[str],
    *,
    groups: Sequence[Hashable] | None = None,
    resamples: int = RESAMPLES,
) -> dict[str, Estimate]:
    """`accuracy`, and `precision`, `recall` and `f1` as means over the classes that are true of some meme."""
    measures = {name: _macro(name, true, predicted) for name in ("precision", "recall", "f1")}
    measures["accuracy"] = _weighted_ratio(np.asarray(true) == np.asarray(predicted), np.ones(len(true)))
    return {name: _estimate(measure, len(true), groups, resamples) for name, measure in measures.items()}


def macro_f1(labels: ArrayLike, flagged: ArrayLike, *, groups: Sequence[Hashable] | None = None) -> Estimate:
    """The mean of both classes' F1. None unless both are present."""
    hateful, flagged = np.asarray(labels) == 1, np.asarray(flagged) == 1
    sides = [_weighted_ratio(2.0 * (a & b), 1.0 * a + b) for a, b in ((hateful, flagged), (~hateful, ~flagged))]

    def measure(counts: np.ndarray) -> float | None:
        has_both = counts[hateful].any() and counts[~hateful].any()
        return sum(side(counts) or 0.0 for side in sides) / 2 if has_both else None

    return _estimate(measure, len(hateful), groups, RESAMPLES)


def operating_points(labels: ArrayLike, scores: ArrayLike, thresholds: ArrayLike | None = None) -> dict[str, Any]:
    """Columns with a row for each threshold. By default those are every score, falling from one that flags nothing."""
    hateful, scores = np.asarray(labels) == 1, np.asarray(scores)
    lows = np.r_[np.inf, np.unique(scores)[::-1]] if thresholds is None else np.asarray(thresholds)
    caught, alarms = (len(side) - np.sort(side).searchsorted(lows) for side in (scores[hateful], scores[~hateful]))
    with np.errstate(invalid="ignore"):
        return {
            "From score": lows,
            "Memes": np.diff(np.r_[0, caught + alarms]),
            "Recall": caught / hateful.sum(),
            "Precision": caught / (caught + alarms),
            "False positive rate": alarms / (~hateful).sum(),
        }


def macro_f1_difference(
    true: Sequence[str], predicted: Sequence[str], reference: Sequence[str], *, groups: Sequence[Hashable] | None = None
) -> Estimate:
    difference = _difference(_macro("f1", true, predicted), _macro("f1", true, reference))
    return _estimate(difference, len(true), groups, RESAMPLES)


def choose_threshold(labels: ArrayLike, scores: ArrayLike, *, rule: str = "accuracy", target: float = 0.9) -> float:
    """The threshold with the best accuracy or F1, the lowest with `target` precision, or the highest with that recall.

    It lies midway between two scores. Where no threshold has the wanted precision, the most precise one is taken.
    """
    hateful = np.asarray(labels) == 1
    if hateful.all() or not hateful.any():
        raise ModelError("Choosing a threshold needs both hateful and not hateful memes.")
    levels, level_of = np.unique(np.asarray(scores, dtype=float), return_inverse=True)
    thresholds = (np.r_[0.0, levels] + np.r_[levels, 1.0]) / 2
    caught = np.r_[np.bincount(level_of, hateful)[::-1].cumsum()[::-1], 0]
    flagged = np.r_[np.bincount(level_of)[::-1].cumsum()[::-1], 0]
    if rule == "precision":
        precision = caught / np.maximum(flagged, 1)
        return float(thresholds[np.argmax(precision >= min(target, precision.max()))])
    if rule == "recall":
        return float(thresholds[caught >= target * hateful.sum() - 1e-9][-1])
    merit = {"accuracy": 2 * caught - flagged, "f1": 2 * caught / (flagged + hateful.sum())}[rule]
    return float(min(thresholds[merit == merit.max()], key=lambda threshold: abs(threshold - 0.5)))


Measure = Callable[[np.ndarray], float | None]
"""A figure, given how many times each meme counts."""


def _weighted_auroc(labels: ArrayLike, scores: ArrayLike) -> Measure:
    # Unlike scikit-learn's, this sorts once and not for every resample.
    hateful = np.asarray(labels) == 1
    _, level_of = np.unique(np.asarray(scores, dtype=float), return_inverse=True)

    def measure(counts: np.ndarray) -> float | None:
        positives, negatives = np.bincount(level_of, counts * hateful), np.bincount(level_of, counts * ~hateful)
        comparisons = positives.sum() * negatives.sum()
        return float((positives * (negatives.cumsum() - negatives / 2)).sum() / comparisons) if comparisons else None

    return measure


def _weighted_ratio(numerator: np.ndarray, denominator: np.ndarray) -> Measure:
    def measure(counts: np.ndarray) -> float | None:
        total = (counts * denominator).sum()
        return float((counts * numerator).sum() / total) if total else None

    return measure


def _macro(name: str, true: Sequence[str], predicted: Sequence[str]) -> Measure:
    classes = np.unique(np.asarray(true, dtype=str))[:, None]
    is_true, is_predicted = (1.0 * (classes == np.asarray(names, dtype=str)) for names in (true, predicted))
    right = is_true * is_predicted
    possible = {"precision": is_predicted, "recall": is_true, "f1": (is_true + is_predicted) / 2}[name]

    def measure(counts: np.ndarray) -> float | None:
        shares = ((right @ counts) / (possible @ counts).clip(min=1e-9))[is_true @ counts > 0]
        return float(shares.mean()) if len(shares) else None

    return measure


def _difference(ours: Measure, theirs: Measure) -> Measure:
    def measure(counts: np.ndarray) -> float | None:
        first, second = ours(counts), theirs(counts)
        return None if first is None or second is None else first - second

    return measure


def _estimate(measure: Measure, size: int, groups: Sequence[Hashable] | None, resamples: int) -> Estimate:
    value = measure(np.ones(size))
    if value is None:
        return Estimate(None)
    values = [found for counts in _resamples(size, groups, resamples) if (found := measure(counts)) is not None]
    low, high = np.percentile(values or [value], [2.5, 97.5])
    # When every resample agrees, the bootstrap has nothing to say: that is not certainty.
    return Estimate(value) if low == high else Estimate(value, float(low), float(high))


def _resamples(size: int, groups: Sequence[Hashable] | None, resamples: int) -> Iterator[np.ndarray]:
    numbers: dict[Hashable, int] = {}
    group_of = np.array(
        [numbers.setdefault(group, len(numbers)) for group in (range(size) if groups is None else groups)]
    )
    random = np.random.default_rng(0)
    for _ in range(resamples):
        yield np.bincount(random.integers(len(numbers), size=len(numbers)), minlength=len(numbers))[group_of]


_Z = 1.959964


def wilson_interval(count: float, total: float) -> tuple[float, float]:
    middle, spread = count + _Z**2 / 2, _Z * math.sqrt(max(count * (total - count), 0) / total + _Z**2 / 4)
    low, high = ((middle + side * spread) / (total + _Z**2) for side in (-1, 1))
    return max(0.0, low), min(1.0, high)
