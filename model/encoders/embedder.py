"""The vectors by which memes are searched and compared. They do not depend on the version that scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.encoders.base import encode_cached
from memeaudit.model.encoders.catalogue import open_encoder
from memeaudit.model.storage.feature_cache import FeatureCache
from memeaudit.model.storage.manifest import EncoderSpec

# A text's likeness to pictures varies about a third as much as its likeness to captions.
QUERY_PICTURE_WEIGHT = 3.0


class Embedder:
    """The two encoders must share one space, as SigLIP's sides do."""

    def __init__(self, picture: EncoderSpec, caption: EncoderSpec, cache_folder: Path) -> None:
        self.picture, self.caption, self.cache = picture, caption, FeatureCache(cache_folder)

    def embed(self, memes: Sequence[MemeInput]) -> np.ndarray:
        """Unit vectors (memes, 2 * width): the picture's half, then the text's. Their dot product is likeness."""
        return normalize(torch.cat([self._unit(spec, memes) for spec in (self.picture, self.caption)], dim=1)).numpy()

    def embed_query(self, text: str) -> np.ndarray:
        """A unit vector whose dot product with `embed`'s ranks memes by how well picture and text fit `text`."""
        direction = self._unit(self.caption, [MemeInput(text, transient=True)])[0]
        return normalize(torch.cat([QUERY_PICTURE_WEIGHT * direction, direction]), dim=0).numpy()

    def _unit(self, spec: EncoderSpec, memes: Sequence[MemeInput]) -> Tensor:
        return normalize(torch.stack([row[0] for row in encode_cached(open_encoder(spec), memes, self.cache)]).float())
