"""Running a version's encoders and members."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from memeaudit.model.api.inputs import Box, MemeInput, Score, in_slices
from memeaudit.model.encoders.base import Encoder, Mask, Tokens, encode_cached, locked_cached_property
from memeaudit.model.encoders.catalogue import open_encoder
from memeaudit.model.encoders.picture import read_regions
from memeaudit.model.networks.ensemble import Ensemble, Outputs
from memeaudit.model.storage.feature_cache import FeatureCache
from memeaudit.model.storage.manifest import read_manifest


class EnsembleRuntime:
    """Members and encoders load, and download, when first needed."""

    def __init__(self, version_folder: Path, cache_folder: Path) -> None:
        self.folder = version_folder
        self.manifest = read_manifest(version_folder)
        self.cache = FeatureCache(cache_folder)

    @locked_cached_property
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
            scores.extend(map(Score, proba, members, categories, strict=True))
        return scores

    def logits(self, memes: Sequence[MemeInput]) -> np.ndarray:
        return np.array([logit for batch in in_slices(memes) for logit in self._run(batch).logits.tolist()])

    def member_logits(self, memes: Sequence[MemeInput]) -> np.ndarray:
        return np.array([row for batch in in_slices(memes) for row in self._run(batch).members.tolist()])

    @torch.no_grad()
    def estimate(self, meme: MemeInput, variants: Sequence[MemeInput]) -> list[float]:
        features = {e.spec: Tokens.stack(e.estimate(meme, variants, self.cache)) for e in self.encoders}
        return self.ensemble(features).logits.cpu().double().sigmoid().tolist()

    def masked_logits(self, meme: MemeInput, words: Tensor, regions: Tensor, boxes: Sequence[Box]) -> Tensor:
        masks = {"text": Mask(words), "picture": Mask(regions, torch.tensor(boxes).view(-1, 4))}
        features = {e.spec: Tokens.stack(e.encode_masked(meme, masks[e.modality])) for e in self.encoders}
        return self.ensemble(features)[0].cpu()

    def detected_regions(self, meme: MemeInput) -> list[Box]:
        return list(map(tuple, read_regions(meme)[1].tolist()))

    @torch.no_grad()
    def _run(self, memes: Sequence[MemeInput]) -> Outputs:
        return self.ensemble({e.spec: Tokens.stack(encode_cached(e, memes, self.cache)) for e in self.encoders})
