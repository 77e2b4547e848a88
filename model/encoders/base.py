"""The interface of an encoder."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from model.encoders.download import fetch
from model.errors import EncoderUnavailable
from model.feature_cache import FeatureCache
from model.hardware import device
from model.inputs import MemeInput
from model.manifest import EncoderSpec


class Tokens(NamedTuple):
    """A batch of one encoder's output: `values` (memes, tokens, width), and `mask`, False on padding."""

    values: Tensor
    mask: Tensor

    @staticmethod
    def stack(rows: Sequence[Tensor]) -> "Tokens":
        """Pad (tokens, width) tensors to one length."""
        values = pad_sequence([row.to(device(), torch.float32) for row in rows], batch_first=True)
        lengths = torch.tensor([len(row) for row in rows], device=device())
        return Tokens(values, torch.arange(values.shape[1], device=device()) < lengths[:, None])


Features = Mapping[EncoderSpec, Tokens]


@dataclass(frozen=True)
class Shown:
    """Versions of one meme with parts of it faded out: `keep` (versions, parts) runs from 0, gone, to 1, whole.

    The parts are the words for an encoder of text, and the `boxes` (parts, 4) for an encoder of pictures.
    """

    keep: Tensor
    boxes: Tensor | None = None


class Encoder(ABC):
    """Turns memes into (tokens, width) tensors. The weights load on first use."""

    modality: ClassVar[str]
    preprocessing: str | None = None
    """Part of the cache key: change it whenever the output changes. None for an encoder too cheap to cache."""

    def __init__(self, spec: EncoderSpec, adapter_file: Path | None = None) -> None:
        self.spec = spec
        self.adapter_file = adapter_file

    @abstractmethod
    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]: ...

    def encode_missing(self, memes: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
        """As `encode`. An encoder that builds on another takes that one's output from the cache."""
        return self.encode(memes)

    @abstractmethod
    def encode_faded(self, meme: MemeInput, shown: Shown) -> list[Tensor]:
        """One output for each row of `shown.keep`, differentiable with respect to it."""

    def _load_network(self, architecture: Any, precision: torch.dtype) -> Any:
        folder = fetch(self.spec, ["config.json", "model.safetensors"])
        # Each half of SigLIP would otherwise report the other half's weights as unexpected.
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            network = architecture.from_pretrained(folder, dtype=precision)
        except (OSError, ValueError, SafetensorError) as error:
            raise EncoderUnavailable(
                f"The encoder in {folder} is damaged. Delete that folder and try again."
            ) from error
        return network.eval().requires_grad_(False)
