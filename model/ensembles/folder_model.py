"""A version's folder as a `Model`, whether it holds our ensemble or the paper's checkpoints."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from memeaudit.model.api.contract import Ability, Model
from memeaudit.model.api.inputs import Box, MemeInput, Score
from memeaudit.model.encoders.implementations import LANGUAGES, implementation_of
from memeaudit.model.storage.manifest import read_manifest, read_out_of_fold, read_trained_on

if TYPE_CHECKING:
    from memeaudit.model.ensembles.runtime import EnsembleRuntime


class EnsembleModel(Model):
    """Opening one reads only the manifest. torch, the members and the encoders load when first needed."""

    def __init__(self, folder: Path, cache_folder: Path) -> None:
        self.folder, self._cache_folder = folder, cache_folder
        self.manifest = manifest = read_manifest(folder)
        self.threshold, self.categories = manifest.threshold, manifest.categories
        self.category_column = manifest.recipe["categories"] if manifest.categories else None
        known = [LANGUAGES[spec.name] for spec in manifest.encoders if spec.name in LANGUAGES]
        self.languages = min(known, key=len, default=())
        has = dict.fromkeys((Ability.SCORES, Ability.NEW_INPUTS, Ability.GRADIENTS), not manifest.start_only)
        has |= {Ability.PIXELS: not manifest.needs_regions, Ability.CATEGORY: bool(manifest.categories)}
        has[Ability.GRADIENTS] &= all(implementation_of(spec).differentiable for spec in manifest.encoders)
        self.abilities = frozenset({Ability.MEMBERS, Ability.RETRAINING, *filter(has.__getitem__, has)})

    @cached_property
    def runtime(self) -> EnsembleRuntime:
        from memeaudit.model.ensembles.runtime import EnsembleRuntime

        return EnsembleRuntime(self.folder, self._cache_folder)

    def predict(self, memes: Sequence[MemeInput]) -> list[Score]:
        return self.runtime.score(memes)

    def logits(self, memes: Sequence[MemeInput]) -> np.ndarray:
        return self.runtime.logits(memes)

    def estimate(self, meme: MemeInput, variants: Sequence[MemeInput]) -> list[float]:
        return self.runtime.estimate(meme, variants)

    def regions(self, meme: MemeInput) -> Sequence[Box]:
        return super().regions(meme) if Ability.PIXELS in self.abilities else self.runtime.detected_regions(meme)

    def masked_logits(self, meme: MemeInput, words: Any, regions: Any) -> Any:
        return self.runtime.masked_logits(meme, words, regions, self.regions(meme))

    def trained_on(self) -> set[str]:
        return read_trained_on(self.folder)

    def out_of_fold(self) -> dict[str, float]:
        return read_out_of_fold(self.folder)
