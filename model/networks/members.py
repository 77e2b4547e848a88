"""The members of an ensemble: the interface, and the two sizes of UNITER behind it."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from model.encoders.base import Tokens
from model.encoders.picture import GRID_BOXES, WHOLE_BOX
from model.encoders.text import WORD_TOKENS
from model.errors import ModelError
from model.networks.uniter import Uniter

TEXT_SHARE = 0.65

Inputs = Mapping[str, Tokens]
"""A batch of features by the kind of their encoder."""


class Member(nn.Module):
    """`forward(inputs)` gives one logit for each meme. The constructor's arguments are the manifest's `network`."""

    def prepare(self, sample: Inputs) -> None:
        """Before training from scratch: take any statistics from a sample of the memes."""

    def auxiliary_loss(self) -> Tensor | float:
        """Added to the training loss after each forward pass."""
        return 0.0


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


class SmallUniter(Member):
    """On frozen encoders. The sum of their pooled vectors stands in for [CLS], and the whole picture is a region."""

    def __init__(self, *, input_widths: dict[str, int], input_dropout: float, **size: Any) -> None:
        super().__init__()
        self.input_dropout = input_dropout
        picture, caption, words = (input_widths[kind] for kind in ("picture", "caption", "words"))
        widths = {"picture": picture, "cells": picture, "caption": caption, "sentence": words, "words": words}
        self.standardisers = nn.ModuleDict({name: Standardiser(width) for name, width in widths.items()})
        self.picture_projection = nn.Linear(picture, size["width"])
        self.caption_projection = nn.Linear(caption, size["width"])
        self.word_projection = nn.Linear(words, size["width"])
        self.uniter = Uniter(**size, positions=WORD_TOKENS + 2, region_width=picture, dropout=0.0)
        # It starts from "no opinion", so that a few labels move the score of the version it builds on only a little.
        nn.init.zeros_(self.uniter.head.weight)
        nn.init.zeros_(self.uniter.head.bias)

    def prepare(self, sample: Inputs) -> None:
        for name, tokens in self._streams(sample).items():
            standardiser = self.standardisers[name]
            assert isinstance(standardiser, Standardiser)
            standardiser.fit(tokens.values[tokens.mask])

    def forward(self, inputs: Inputs) -> Tensor:
        ready = {name: self._ready(name, tokens.values) for name, tokens in self._streams(inputs).items()}
        words = self.word_projection(torch.cat([ready["sentence"], ready["words"]], dim=1))
        summary = (
            self.picture_projection(ready["picture"])
            + (self.caption_projection(ready["caption"]) + words[:, :1]) * TEXT_SHARE
        )
        text = torch.cat([summary, words], dim=1)
        text_mask = torch.cat([inputs["caption"].mask, inputs["words"].mask], dim=1)
        regions = torch.cat([ready["picture"], ready["cells"]], dim=1)
        boxes = torch.cat([WHOLE_BOX, GRID_BOXES]).to(regions.device)[None]
        return self.uniter(Tokens(text, text_mask), Tokens(regions, inputs["picture"].mask), boxes)

    def _ready(self, name: str, values: Tensor) -> Tensor:
        # One dropout mask for all of a meme's tokens: drawing one for each would take longer than the network.
        kept = dropout(torch.ones_like(values[:, :1]), self.input_dropout, self.training)
        return self.standardisers[name](values) * kept

    @staticmethod
    def _streams(inputs: Inputs) -> dict[str, Tokens]:
        streams = {"caption": inputs["caption"]}
        for kind, first, rest in (("picture", "picture", "cells"), ("words", "sentence", "words")):
            values, mask = inputs[kind]
            streams[first], streams[rest] = Tokens(values[:, :1], mask[:, :1]), Tokens(values[:, 1:], mask[:, 1:])
        return streams


class PaperUniter(Member):
    """On word pieces and a detector's regions, as in the authors' checkpoints."""

    def __init__(self, *, vocabulary: int, **size: Any) -> None:
        super().__init__()
        self.word_pieces = nn.Embedding(vocabulary, size["width"])
        self.uniter = Uniter(**size)

    def forward(self, inputs: Inputs) -> Tensor:
        pieces, regions = inputs["word-pieces"], inputs["regions"]
        features, boxes, gates = regions.values.tensor_split([-5, -1], dim=-1)
        if features.shape[-1] != (wanted := self.uniter.feature_projection.in_features):
            raise ModelError(f"This version takes region features of width {wanted}, not {features.shape[-1]}.")
        words = self.word_pieces(pieces.values[..., 0].long()) * pieces.values[..., 1:]
        return self.uniter(Tokens(words, pieces.mask), Tokens(features, regions.mask), boxes, gates)


ARCHITECTURES: dict[str, type[Member]] = {"small-uniter": SmallUniter, "paper-uniter": PaperUniter}


def build_member(network: Mapping[str, Any]) -> Member:
    return ARCHITECTURES[network["architecture"]](**{k: v for k, v in network.items() if k != "architecture"})


def restore_member(network: Mapping[str, Any], weights: Mapping[str, Tensor]) -> Member:
    """Uses the tensors as they are, so that a large member stays mapped from its file."""
    with torch.device("meta"):
        member = build_member(network)
    member.load_state_dict(weights, assign=True)
    return member


def pooled_vectors(inputs: Inputs, kinds: Sequence[str]) -> Tensor:
    """Each encoder's first token, side by side."""
    return torch.cat([inputs[kind].values[:, 0] for kind in kinds], dim=1)
