"""Words and regions in streams of their own that meet by cross-attention, as in LXMERT (Tan and Bansal 2019)."""

from typing import Any

import torch
from torch import Tensor, nn

from memeaudit.model.encoders.base import Tokens
from memeaudit.model.networks.uniter import TransformerLayer, Uniter


class TwoStream(Uniter):
    """Each of `layers` is a self-attention layer for each stream, then one cross-attention layer that both share."""

    def __init__(self, *, width: int, layers: int, heads: int, inner_width: int, dropout: float, **rest: Any) -> None:
        super().__init__(width=width, layers=layers, heads=heads, inner_width=inner_width, dropout=dropout, **rest)
        self.picture_layers = nn.ModuleList(TransformerLayer(width, heads, inner_width, dropout) for _ in range(layers))
        self.cross_layers = nn.ModuleList(TransformerLayer(width, heads, inner_width, dropout) for _ in range(layers))

    def attend(self, words: Tokens, regions: Tokens, *, every_token: bool) -> Tensor:
        """The first state is the sum of the two streams' first states."""
        text, picture = self.dropout(words.values), self.dropout(regions.values)
        rates = self._attention_dropouts(text)
        within_text, text_to_picture, picture_to_text, within_picture = [None] * 4 if rates is None else rates.flatten()
        for for_text, for_picture, cross in zip(self.layers, self.picture_layers, self.cross_layers, strict=True):
            text = for_text(text, text, words.mask, within_text)
            picture = for_picture(picture, picture, regions.mask, within_picture)
            queries = slice(1 if cross is self.cross_layers[-1] and not every_token else None)
            text, picture = (
                cross(text[:, queries], picture, regions.mask, text_to_picture),
                cross(picture[:, queries], text, words.mask, picture_to_text),
            )
        return torch.cat([text[:, :1] + picture[:, :1], text[:, 1:], picture], dim=1)
