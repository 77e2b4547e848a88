"""The attributions of one prediction. Scores are in logits, and positive ones push towards "hateful"."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from memeaudit.model.api.contract import Ability

METHODS = {
    "quick-occlusion": "Quick occlusion",
    "occlusion": "Occlusion",
    "integrated-gradients": "Integrated Gradients",
    "shapley": "Shapley sampling",
}
DEFAULT_METHOD = "quick-occlusion"
_NEEDS = {"integrated-gradients": Ability.GRADIENTS}


def methods_for(abilities: Collection[str]) -> list[str]:
    """The methods that suit a model. Those that take no gradients need only `predict`."""
    return [method for method in METHODS if _NEEDS.get(method, Ability.NEW_INPUTS) in abilities]


@dataclass(frozen=True)
class WordScore:
    """`start` and `end` are the word's place in the text that was explained."""

    word: str
    start: int
    end: int
    score: float


@dataclass(frozen=True)
class RegionScore:
    """`box` is x1, y1, x2, y2 in 0-1."""

    box: list[float]
    score: float


@dataclass(frozen=True)
class Attributions:
    """Why a meme scores `proba` where the `baseline` scores `baseline_proba`.

    `modalities` (text, image, interaction) add up to the difference of the two logits. `printed_caption` is the part
    of the image share that comes from the caption printed in the picture, or None where its place is not known.
    `convergence_error` is the sum of the word and region scores minus the difference that they explain.
    """

    proba: float
    baseline_proba: float
    baseline: str
    method: str
    modalities: dict[str, float]
    words: list[WordScore]
    regions: list[RegionScore]
    printed_caption: float | None
    convergence_error: float
    members: list[float]
    field: str = "caption"
    """Which text the words are from: the `caption`, the `post`, or the `print` in the picture."""
    passage: str | None = None
    """The words that gave the score, where that was one passage or scene of the meme."""

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)
