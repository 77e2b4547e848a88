"""The members of an ensemble: the interface, and the transformers behind it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from memeaudit.model.api.inputs import GRID_BOXES, WHOLE_BOX
from memeaudit.model.encoders.base import Tokens
from memeaudit.model.encoders.text import WORD_TOKENS
from memeaudit.model.errors import ModelError
from memeaudit.model.networks.two_stream import TwoStream
from memeaudit.model.networks.uniter import Uniter

TEXT_SHARE = 0.65
EXTRA_INPUTS = ("entities", "tags")
EXTRA_TOKENS = 8

Inputs = Mapping[str, Tokens]
"""A batch of features by the kind of their encoder."""


class Adversary(NamedTuple):
    """A part of a member that is trained against the rest, on `loss()` of the last forward pass."""

    network: nn.Module
    loss: Callable[[], Tensor]


class Member(nn.Module):
    """The constructor's arguments are the manifest's `network`. Every head reads the summary of a meme."""

    summary_width: int
    text_width: int
    head: nn.Linear
    category_head: nn.Linear | None

    def outputs(self, inputs: Inputs) -> Tensor:
        """(memes, 1 + categories): the logit of "hateful", then those of the categories."""
        summary = self.summarise(inputs)
        logits = self.head(summary)[:, 0, None]  # Without the indexing, gradients round differently for one seed.
        return torch.cat([logits, self.category_head(summary)], dim=1) if self.category_head else logits

    def summarise(self, inputs: Inputs) -> Tensor:
        """(memes, summary_width)"""
        raise NotImplementedError

    def summarise_text(self, inputs: Inputs) -> Tensor:
        """(memes, text_width), for memes that have no picture."""
        return self.summarise(inputs)

    def prepare(self, sample: Inputs) -> None:
        """Before training from scratch: take any statistics from a sample of the memes."""

    def fusion_loss(self) -> Tensor | float:
        """Added to the training loss after each forward pass."""
        return 0.0

    def adversary(self) -> Adversary | None:
        return None


def zero_init(head: nn.Linear) -> nn.Linear:
    """It starts from "no opinion", so that a few labels move the score of the version it builds on only a little."""
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    return head


class Standardiser(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, vectors: Tensor) -> None:
        # A few memes give a poor variance for each feature, so it leans on the variance of all.
        variance, trust = vectors.var(dim=0, correction=0), len(vectors) / (len(vectors) + 20)
        self.mean = vectors.mean(dim=0)
        self.spread = (trust * variance + (1 - trust) * variance.mean()).sqrt().clamp(min=1e-2)

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors - self.mean) / self.spread


class FrozenEncoderMember(Member):
    """A member on frozen encoders. It cuts their output into named streams, and standardises each."""

    def __init__(self, stream_widths: Mapping[str, int], input_dropout: float) -> None:
        super().__init__()
        self.input_dropout = input_dropout
        self.standardisers = nn.ModuleDict({name: Standardiser(width) for name, width in stream_widths.items()})

    def prepare(self, sample: Inputs) -> None:
        for name, tokens in self._streams(sample).items():
            standardiser = self.standardisers[name]
            assert isinstance(standardiser, Standardiser)
            standardiser.fit(tokens.values[tokens.mask])

    def standardised_streams(self, inputs: Inputs, *, with_dropout: bool = True) -> dict[str, Tokens]:
        return {
            name: self._standardised(name, tokens, with_dropout=with_dropout)
            for name, tokens in self._streams(inputs).items()
        }

    def _standardised(self, name: str, tokens: Tokens, *, with_dropout: bool = True) -> Tokens:
        # One dropout mask for all of a meme's tokens: drawing one for each would take longer than the network.
        kept = dropout(torch.ones_like(tokens.values[:, :1]), self.input_dropout, self.training and with_dropout)
        return Tokens(self.standardisers[name](tokens.values) * kept, tokens.mask)

    def _streams(self, inputs: Inputs) -> dict[str, Tokens]:
        raise NotImplementedError


class SmallUniter(FrozenEncoderMember):
    """The sum of the encoders' pooled vectors stands in for [CLS], and the whole picture is a region.

    Entities and object tags join the words, as tags do in Oscar.
    """

    transformer: ClassVar[type[Uniter]] = Uniter
    fuses_early: ClassVar[bool] = True

    def __init__(self, *, input_widths: dict[str, int], input_dropout: float, **size: Any) -> None:
        picture, caption, words = (input_widths[kind] for kind in ("picture", "caption", "words"))
        extras = {kind: input_widths[kind] for kind in EXTRA_INPUTS if kind in input_widths}
        widths = {"picture": picture, "cells": picture, "caption": caption, "sentence": words, "words": words}
        super().__init__(widths | extras, input_dropout)
        self.summary_width = self.text_width = width = size["width"]
        self.picture_projection = nn.Linear(picture, width) if self.fuses_early else None
        self.caption_projection = nn.Linear(caption, width)
        self.word_projection = nn.Linear(words, width)
        self.extra_projections = nn.ModuleDict({kind: nn.Linear(extras[kind], width) for kind in extras})
        positions = WORD_TOKENS + 2 + EXTRA_TOKENS * len(extras)
        self.uniter = self.transformer(**size, positions=positions, region_width=picture, dropout=0.0)
        zero_init(self.uniter.head)

    def summarise(self, inputs: Inputs) -> Tensor:
        return self.uniter.summarise(self.uniter(*self._embedded(self.standardised_streams(inputs))))

    @property
    def head(self) -> nn.Linear:  # type: ignore[override]
        return self.uniter.head

    def token_states(self, streams: Inputs) -> tuple[Tensor, dict[str, Tensor]]:
        """From `standardised_streams`: the summary, and the last states of the streams `words` and `cells`."""
        states = self.uniter(*self._embedded(streams), every_token=True)
        words, cells = (streams[name].mask.shape[1] for name in ("words", "cells"))
        text, picture = states.tensor_split([-1 - cells], dim=1)
        return self.uniter.summarise(states), {"words": text[:, -words:], "cells": picture[:, 1:]}

    def _embedded(self, streams: Inputs) -> tuple[Tokens, Tokens, Tensor]:
        sentence, regions = (_concatenated([streams[name] for name in names]) for names in _SEQUENCES)
        words = self.word_projection(sentence.values)
        seen = self.picture_projection(streams["picture"].values) if self.picture_projection else 0.0
        summary = seen + (self.caption_projection(streams["caption"].values) + words[:, :1]) * TEXT_SHARE
        extras = [
            Tokens(projection(streams[kind].values), streams[kind].mask)
            for kind, projection in self.extra_projections.items()
        ]
        # The words vary in number, so they come last: nothing's position then depends on the rest of the batch.
        text = [Tokens(summary, streams["caption"].mask), *extras, Tokens(words, sentence.mask)]
        return _concatenated(text), regions, torch.tensor([[WHOLE_BOX, *GRID_BOXES]], device=words.device)

    def _streams(self, inputs: Inputs) -> dict[str, Tokens]:
        streams = {"caption": inputs["caption"]}
        for kind, first, rest in (("picture", "picture", "cells"), ("words", "sentence", "words")):
            values, mask = inputs[kind]
            streams[first], streams[rest] = Tokens(values[:, :1], mask[:, :1]), Tokens(values[:, 1:], mask[:, 1:])
        return streams | {kind: inputs[kind] for kind in self.extra_projections}


class SmallTwoStream(SmallUniter):
    transformer = TwoStream
    fuses_early = False


_SEQUENCES = (("sentence", "words"), ("picture", "cells"))


def _concatenated(streams: Sequence[Tokens]) -> Tokens:
    return Tokens(*(torch.cat(parts, dim=1) for parts in zip(*streams, strict=True)))


class PaperUniter(Member):
    """On word pieces and a detector's regions, as in the authors' checkpoints."""

    def __init__(self, *, vocabulary: int, **size: Any) -> None:
        super().__init__()
        self.word_pieces = nn.Embedding(vocabulary, size["width"])
        self.uniter = Uniter(**size)
        self.summary_width = size["width"]

    @property
    def head(self) -> nn.Linear:  # type: ignore[override]
        return self.uniter.head

    def summarise(self, inputs: Inputs) -> Tensor:
        pieces, regions = inputs["word-pieces"], inputs["regions"]
        features, boxes, gates = regions.values.tensor_split([-5, -1], dim=-1)
        if features.shape[-1] != (wanted := self.uniter.feature_projection.in_features):
            raise ModelError(f"This version takes region features of width {wanted}, not {features.shape[-1]}.")
        words = self.word_pieces(pieces.values[..., 0].long()) * pieces.values[..., 1:]
        states = self.uniter(Tokens(words, pieces.mask), Tokens(features, regions.mask), boxes, gates)
        return self.uniter.summarise(states)
