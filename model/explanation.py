"""The attributions of one prediction. Scores are in logits, and positive ones push towards "hateful"."""

from dataclasses import asdict, dataclass
from typing import Any

METHODS = {
    "occlusion": "Occlusion",
    "integrated-gradients": "Integrated Gradients",
    "shapley": "Shapley sampling",
}
DEFAULT_METHOD = "occlusion"


@dataclass(frozen=True)
class WordScore:
    """`caption[start:end]` is the word."""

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
class Explanation:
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

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)
