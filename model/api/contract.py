"""What the product asks of a model."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Any

from memeaudit.model.api.inputs import Box, MemeInput, Score
from memeaudit.model.api.regions import object_regions


class Ability(StrEnum):
    """Each value is stored with a version."""

    SCORES = "scores"
    """It has scores for the queue. Pretrained weights with no classifier have none."""
    NEW_INPUTS = "new_inputs"
    """It scores any input, so it can be explained, probed and asked "what if"."""
    PIXELS = "pixels"
    """It looks at the picture itself, not at a detector's features, so the picture may be edited or left out."""
    GRADIENTS = "gradients"
    MEMBERS = "members"
    CATEGORY = "category"
    REASON = "reason"
    RETRAINING = "retraining"
    """Training can build on it, and it keeps a record of what it has learnt from."""


class Model(ABC):
    """Only `predict` must be written. Load weights on first use, since a page may open a model to ask about it."""

    abilities: frozenset[Ability] = frozenset({Ability.SCORES, Ability.NEW_INPUTS, Ability.PIXELS})
    threshold: float = 0.5
    languages: Collection[str] = ()
    """ISO 639 codes of those that it is known to read. If it names any, text in another counts as unread."""
    categories: Sequence[str] = ()
    """With CATEGORY: what it can suggest."""
    category_column: str | None = None
    """With CATEGORY: the column, or the list of the policy, that holds the true categories."""

    @abstractmethod
    def predict(self, memes: Sequence[MemeInput]) -> list[Score]:
        """One score for each meme. MEMBERS, CATEGORY and REASON each promise the field of that name."""

    def estimate(self, meme: MemeInput, variants: Sequence[MemeInput]) -> list[float]:
        """The probabilities of copies of `meme` that lack some words or regions. A model may approximate them."""
        return [score.proba for score in self.predict(variants)]

    def regions(self, meme: MemeInput) -> Sequence[Box]:
        """The parts of the picture that an explanation scores."""
        return object_regions(meme.load_picture()) if meme.load_picture else ()

    def masked_logits(self, meme: MemeInput, words: Any, regions: Any) -> Any:
        """With GRADIENTS: torch logits (variants) that are differentiable in both masks.

        `words` (variants, words) and `regions` (variants, regions) run from 0, gone, to 1, whole.
        """
        raise NotImplementedError

    def trained_on(self) -> set[str]:
        """With RETRAINING: the `MemeInput.fingerprint` of each meme that it was fitted on."""
        return set()

    def out_of_fold(self) -> dict[str, float]:
        """With RETRAINING: by a training meme's key, its score from the members that did not learn from it."""
        return {}


def is_flagged(proba: Any, threshold: float) -> Any:
    """Whether a score, or each of an array of scores, predicts "hateful"."""
    return proba >= threshold
