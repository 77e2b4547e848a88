"""The starter's term for hate symbols. It sees no picture of one: only descriptions, and ordinary memes."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from memeaudit.model.api.inputs import MemeInput, in_slices
from memeaudit.model.encoders.base import encode_cached
from memeaudit.model.encoders.catalogue import open_encoder
from memeaudit.model.networks.symbols import SymbolDetector
from memeaudit.model.storage.feature_cache import FeatureCache
from memeaudit.model.storage.manifest import STARTER_FOLDER, EncoderSpec

SYMBOLS = STARTER_FOLDER.parent / "language" / "hate-symbols.txt"
NEUTRAL = (
    "a meme",
    "a photo of a person",
    "a cartoon",
    "a screenshot of text",
    "a logo",
    "a religious picture",
    "a flag",
    "a symbol",
)
FALSE_ALARMS = 0.01
LOGITS_PER_DEVIATION = 3.0


def read_symbols() -> dict[str, str]:
    """The descriptions, by name."""
    return dict(line.split(": ", 1) for line in SYMBOLS.read_text(encoding="utf-8").splitlines())


def unit_vectors(spec: EncoderSpec, memes: Sequence[MemeInput], cache: Path) -> Tensor:
    rows = [
        row[0] for batch in in_slices(memes) for row in encode_cached(open_encoder(spec), batch, FeatureCache(cache))
    ]
    return normalize(torch.stack(rows).float())


def fit_detector(described: Tensor, neutral: Tensor, ordinary: Tensor, threshold: float) -> SymbolDetector:
    """All three hold unit vectors. FALSE_ALARMS of the `ordinary` pictures reach the threshold."""
    directions = described - neutral.mean(dim=0)
    # Some descriptions fit every meme a little, so each is measured in its own deviations from ordinary pictures.
    directions *= LOGITS_PER_DEVIATION / (ordinary @ directions.T).std(dim=0)[:, None]
    offsets = -(ordinary @ directions.T).mean(dim=0)
    cut_off = SymbolDetector(directions, offsets)(ordinary).quantile(1 - FALSE_ALARMS)
    return SymbolDetector(directions, offsets - cut_off + torch.tensor(threshold).logit())
