"""Scores and search vectors from a version folder."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from model.encoders.base import Encoder, Tokens
from model.encoders.catalogue import CAPTION, PICTURE, encode_cached, open_encoder
from model.encoders.download import watch_downloads
from model.feature_cache import FeatureCache
from model.inputs import MemeInput, Score
from model.manifest import read_manifest
from model.networks.ensemble import Ensemble, Outputs

__all__ = ["Scorer", "in_slices", "watch_downloads"]

MEMES_AT_ONCE = 64
# A text's likeness to pictures varies about a third as much as its likeness to captions.
QUERY_PICTURE_WEIGHT = 3.0


class Scorer:
    """Opening one reads only the manifest. Members and encoders load, and download, when first needed."""

    def __init__(self, version_folder: Path, cache_folder: Path) -> None:
        self.folder = version_folder
        self.manifest = read_manifest(version_folder)
        self.cache = FeatureCache(cache_folder)

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble(self.folder)

    @cached_property
    def encoders(self) -> list[Encoder]:
        return [open_encoder(spec, self.folder) for spec in self.manifest.encoders]

    def score(self, memes: Sequence[MemeInput]) -> list[Score]:
        scores: list[Score] = []
        for batch in in_slices(memes):
            outputs, names = self._run(batch), self.manifest.categories
            proba, members = (logits.cpu().double().sigmoid().tolist() for logits in outputs[:2])
            categories = [names[shares.argmax()] if names else None for shares in outputs.categories]
            scores.extend(map(Score, proba, members, categories))
        return scores

    def logits(self, memes: Sequence[MemeInput]) -> np.ndarray:
        return np.array([logit for batch in in_slices(memes) for logit in self._run(batch)[0].tolist()])

    def member_logits(self, memes: Sequence[MemeInput]) -> np.ndarray:
        return np.array([row for batch in in_slices(memes) for row in self._run(batch)[1].tolist()])

    def embed(self, memes: Sequence[MemeInput]) -> np.ndarray:
        """Unit vectors (memes, 2 * width): the picture's half, then the text's. Their dot product is likeness."""
        vectors = [
            torch.cat([self._directions(kind, batch) for kind in ("picture", "caption")], dim=1)
            for batch in in_slices(memes)
        ]
        return normalize(torch.cat(vectors), dim=1).numpy() if vectors else np.zeros((0, 0), dtype=np.float32)

    def embed_query(self, text: str) -> np.ndarray:
        """A unit vector whose dot product with `embed`'s ranks memes by how well picture and text fit `text`."""
        direction = self._directions("caption", [MemeInput(text, transient=True)])[0]
        return normalize(torch.cat([QUERY_PICTURE_WEIGHT * direction, direction]), dim=0).numpy()

    @torch.no_grad()
    def _run(self, memes: Sequence[MemeInput]) -> Outputs:
        return self.ensemble({e.spec: Tokens.stack(encode_cached(e, memes, self.cache)) for e in self.encoders})

    def _directions(self, kind: str, memes: Sequence[MemeInput]) -> Tensor:
        spec = next(spec for spec in (*self.manifest.encoders, PICTURE, CAPTION) if spec.kind == kind)
        rows = encode_cached(open_encoder(spec, self.folder), memes, self.cache)
        return normalize(torch.stack([row[0] for row in rows]).float(), dim=1)


def in_slices(memes: Sequence[MemeInput]) -> Iterator[Sequence[MemeInput]]:
    return (memes[start : start + MEMES_AT_ONCE] for start in range(0, len(memes), MEMES_AT_ONCE))
