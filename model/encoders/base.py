"""The interface of an encoder."""

import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from memeaudit.model.api.inputs import Box, MemeInput
from memeaudit.model.encoders.download import fetch
from memeaudit.model.errors import EncoderUnavailable, ModelError
from memeaudit.model.hardware import device
from memeaudit.model.storage.feature_cache import FeatureCache, content_of
from memeaudit.model.storage.manifest import EncoderSpec

_loading = threading.RLock()


class locked_cached_property[T](cached_property[T]):
    """Computed once, and one at a time in the process, since transformers patches torch while it loads a network."""

    def __get__(self, instance: Any, owner: Any = None) -> T:  # type: ignore[override]
        with _loading:
            return super().__get__(instance, owner)


class Tokens(NamedTuple):
    """A batch of one encoder's output: `values` (memes, tokens, width), and `mask`, False on padding."""

    values: Tensor
    mask: Tensor

    @staticmethod
    def stack(rows: Sequence[Tensor]) -> Tokens:
        """Pad (tokens, width) tensors to one length."""
        values = pad_sequence([row.to(device(), torch.float32) for row in rows], batch_first=True)
        lengths = torch.tensor([len(row) for row in rows], device=device())
        return Tokens(values, torch.arange(values.shape[1], device=device()) < lengths[:, None])


Features = Mapping[EncoderSpec, Tokens]


@dataclass(frozen=True)
class Mask:
    """Versions of one meme with parts of it faded out: `keep` (versions, parts) runs from 0, gone, to 1, whole.

    The parts are the words for an encoder of text, and the `boxes` (parts, 4) for an encoder of pictures.
    """

    keep: Tensor
    boxes: Tensor | None = None

    @staticmethod
    def hiding(boxes: Sequence[Box]) -> Mask:
        return Mask(torch.zeros(1, len(boxes)), torch.tensor(boxes).float().view(-1, 4))


class Encoder(ABC):
    """Turns memes into (tokens, width) tensors. The weights load on first use."""

    modality: ClassVar[str]
    preprocessing: str | None = None
    """Part of the cache key: change it whenever the output changes. None for an encoder too cheap to cache."""

    fits_in_memory: ClassVar[bool] = True
    """Whether training may hold its output for every meme at once."""
    adapter_file: Path | None = None

    def __init__(self, spec: EncoderSpec, *sources: Encoder) -> None:
        self.spec, self.sources = spec, sources

    @staticmethod
    def builds_on(spec: EncoderSpec) -> list[EncoderSpec]:
        """The encoders that it is given as `sources`, and whose networks it shares."""
        return []

    @abstractmethod
    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]: ...

    def encode_missing(self, memes: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
        """As `encode`. An encoder that builds on another takes that one's output from the cache."""
        return self.encode(memes)

    def estimate(self, meme: MemeInput, variants: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
        """The output for copies of `meme` that lack some words or regions. A costly encoder may approximate it."""
        return encode_cached(self, variants, cache)

    def encode_masked(self, meme: MemeInput, mask: Mask) -> list[Tensor]:
        """Optional: one output for each row of `mask.keep`, differentiable with respect to it."""
        raise ModelError(f"The {self.spec.kind} encoder gives no gradients.")

    def _load[T](self, files: Sequence[str], read: Callable[[Path], T]) -> T:
        folder = fetch(self.spec, files)
        try:
            return read(folder)
        except (OSError, ValueError, SafetensorError) as error:
            raise EncoderUnavailable(
                f"The encoder in {folder} is damaged. Delete that folder and try again."
            ) from error

    def _load_network(self, architecture: Any) -> Any:
        """In float32: transformers makes any other type torch's default while it loads, for every thread."""
        # Each half of SigLIP would otherwise report the other half's weights as unexpected.
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        read = partial(architecture.from_pretrained, dtype=torch.float32)
        return self._load(["config.json", "model.safetensors"], read).eval().requires_grad_(False)


@torch.no_grad()
def encode_cached(encoder: Encoder, memes: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
    if encoder.preprocessing is None:
        return encoder.encode_missing(memes, cache)
    key = f"{encoder.spec}{encoder.spec.implementation} {encoder.preprocessing}"
    rows = [cache.read(meme, encoder.modality, key) for meme in memes]
    missing = defaultdict(list)
    for i, meme in enumerate(memes):
        if rows[i] is None:
            missing[content_of(meme, encoder.modality) or i].append(i)
    if missing:
        outputs = encoder.encode_missing([memes[same[0]] for same in missing.values()], cache)
        for same, output in zip(missing.values(), outputs, strict=True):
            # Rounded as the cache rounds, so that a meme scores the same the first time and the next.
            rounded = output.half().cpu().numpy()
            cache.write(min((memes[i] for i in same), key=attrgetter("transient")), encoder.modality, key, rounded)
            for i in same:
                rows[i] = rounded
    return [torch.from_numpy(row) for row in rows]
