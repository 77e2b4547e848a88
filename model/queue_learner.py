"""Which undecided memes are like those that people called hateful. Free of torch, and of bounded cost.

It is a kernel logistic regression on the memes' stored vectors, which learns what the active version's score misses.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.special import expit, logit

MOST_REMEMBERED = 1_024
# The picture counts most, since its encoder also reads the printed caption.
SHARES = (0.7, 0.3)
SHARPNESS = 2.0
PENALTY = 0.15
# The share of the version's logit that the learner starts from.
SCORE_WEIGHT = 0.4
# A meme counts as like a hateful one from this likeness on, if the decisions also raise its logit by so much.
LEAST_LIKENESS = 0.2
LEAST_LIFT = 0.2
_NEWTON_STEPS = 12
_FOLDS = 5


@dataclass(frozen=True)
class EmbeddedMemes:
    """`halves` (memes, 2, width) are the vectors of picture and text, and zero where a meme lacks that part.

    `scores` are the active version's probabilities, and NaN where it has given none.
    """

    halves: np.ndarray
    scores: np.ndarray

    def __getitem__(self, places: np.ndarray) -> EmbeddedMemes:
        return EmbeddedMemes(self.halves[places], self.scores[places])

    @property
    def offsets(self) -> np.ndarray:
        return SCORE_WEIGHT * logit(np.nan_to_num(self.scores, nan=0.5).clip(1e-3, 1 - 1e-3))


@dataclass(frozen=True)
class Ranks:
    """For each meme its logit, and the place among the decided memes of the hateful one that it is like, or -1."""

    logits: np.ndarray
    like: np.ndarray

    def order(self, flagged: np.ndarray) -> np.ndarray:
        """The memes' places, the best first. Being like a hateful meme counts as a flag."""
        return np.lexsort((-self.logits, ~(flagged | (self.like >= 0))))


def remembered(labels: Sequence[int]) -> np.ndarray:
    """The places of the decisions to learn from, of labels given newest first. A rare class keeps its older ones."""
    hateful = np.asarray(labels) == 1
    age_in_class = np.where(hateful, hateful.cumsum(), (~hateful).cumsum())
    return np.sort(np.argsort(age_in_class, kind="stable")[:MOST_REMEMBERED])


class QueueLearner:
    def __init__(self, decided: EmbeddedMemes, labels: np.ndarray, usual: EmbeddedMemes) -> None:
        """`usual` are any of the workspace's memes. What they all share makes no two memes alike."""
        present = usual.halves.any(axis=2, keepdims=True)
        count = present.sum(axis=0).clip(min=1).astype(np.float32)
        self._mean = usual.halves.sum(axis=0) / count
        variance = (present * (usual.halves - self._mean) ** 2).sum(axis=0) / count
        self._spread = np.sqrt(variance + 0.1 * variance.mean(axis=1, keepdims=True) + 1e-12)
        self._labels, self._offsets, self._known = labels, decided.offsets, self._directions(decided)
        self._kernel = _kernel(self._known @ self._known.T).astype(float)
        self._votes = _fit(self._kernel, labels, self._offsets)

    def rank(self, memes: EmbeddedMemes) -> Ranks:
        likeness = self._directions(memes) @ self._known.T
        learnt = _kernel(likeness) @ self._votes.astype(np.float32)
        lift = learnt - _kernel(np.zeros(1)) * self._votes.sum()
        likeness[:, self._labels != 1] = -1
        risen = (likeness.max(axis=1) >= LEAST_LIKENESS) & (lift >= LEAST_LIFT)
        return Ranks(memes.offsets + learnt, np.where(risen, likeness.argmax(axis=1), -1))

    def out_of_fold(self) -> np.ndarray:
        """Each decided meme's logit, as learnt from the other folds."""
        logits, folds = self._offsets.copy(), np.empty(len(self._labels), int)
        folds[np.argsort(self._labels, kind="stable")] = np.arange(len(folds)) % _FOLDS
        for held in (folds == fold for fold in range(_FOLDS)):
            votes = _fit(self._kernel[np.ix_(~held, ~held)], self._labels[~held], self._offsets[~held])
            logits[held] += self._kernel[np.ix_(held, ~held)] @ votes
        return logits

    def _directions(self, memes: EmbeddedMemes) -> np.ndarray:
        """Unit vectors, whose dot product is the halves' cosines, weighted by SHARES."""
        halves = (memes.halves - self._mean) / self._spread
        weights = memes.halves.any(axis=2) * np.array(SHARES, np.float32)
        weights /= weights.sum(axis=1, keepdims=True).clip(min=1e-6)
        halves *= (np.sqrt(weights) / np.linalg.norm(halves, axis=2).clip(min=1e-6))[..., None]
        return halves.reshape(len(halves), self._mean.size)


def by_score_alone(chances: np.ndarray, decided: int, found: int) -> tuple[float, int]:
    """How many hateful memes the version's order would have met in `decided` cards, and the cards it needs for `found`.

    `chances` follow that order: a decided meme's label, or else the learner's probability.
    """
    met = chances.cumsum()
    return float(met[decided - 1]), min(int(met.searchsorted(found - 0.5)) + 1, len(met))


def _kernel(likeness: np.ndarray) -> np.ndarray:
    return np.exp(SHARPNESS * (likeness - 1))


def _fit(kernel: np.ndarray, labels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each decided meme's vote, by Newton's method."""
    learnt, votes = np.zeros(len(labels)), np.zeros(len(labels))
    for _ in range(_NEWTON_STEPS):
        chances = expit(offsets + learnt)
        # The floor damps the step where the learner is sure and wrong. It does not move the optimum.
        weights = (chances * (1 - chances)).clip(min=0.05)
        system = kernel + np.diag(PENALTY / weights)
        votes = solve(system, learnt + (labels - chances) / weights, assume_a="pos", check_finite=False)
        before, learnt = learnt, kernel @ votes
        if np.abs(learnt - before).max() < 0.05:
            break
    return votes
