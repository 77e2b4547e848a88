"""UNITER (Chen et al. 2020): words and picture regions in one self-attention stream, at any size."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from memeaudit.model.encoders.base import Tokens


def _norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-12)


class TransformerLayer(nn.Module):
    """A post-norm BERT layer."""

    def __init__(self, width: int, heads: int, inner_width: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.attended = (nn.Linear(width, width) for _ in range(4))
        self.expand, self.contract = nn.Linear(width, inner_width), nn.Linear(inner_width, width)
        self.attention_norm, self.output_norm = _norm(width), _norm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, queries: Tensor, states: Tensor, mask: Tensor, rates: Tensor | None = None) -> Tensor:
        """The next states of `queries`, which attends to `states` (memes, tokens, width).

        `rates` (queries, tokens) replace the dropout of the attention, with one draw for all heads.
        """
        query, key, value = (
            projected.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for projected in (self.query(queries), self.key(states), self.value(states))
        )
        if rates is None:
            dropout = self.dropout.p if self.training else 0.0
            context = scaled_dot_product_attention(query, key, value, mask[:, None, None], dropout_p=dropout)
        else:
            similarity = (query @ key.mT / key.shape[-1] ** 0.5).masked_fill(~mask[:, None, None], -torch.inf)
            kept = (torch.rand_like(similarity[:, :1]) >= rates) / (1 - rates)
            context = (similarity.softmax(dim=-1) * kept) @ value
        queries = self.attention_norm(queries + self.dropout(self.attended(context.transpose(1, 2).flatten(2))))
        return self.output_norm(queries + self.dropout(self.contract(gelu(self.expand(queries)))))


class Uniter(nn.Module):
    def __init__(
        self,
        *,
        width: int,
        layers: int,
        heads: int,
        inner_width: int,
        positions: int,
        region_width: int,
        dropout: float,
        attention_dropouts: Sequence[float] | None = None,
    ) -> None:
        """`attention_dropouts` are for text to text, text to picture, picture to text and picture to picture."""
        super().__init__()
        self.attention_dropouts = attention_dropouts
        self.positions, self.token_types = nn.Embedding(positions, width), nn.Embedding(2, width)
        self.feature_projection, self.box_projection = nn.Linear(region_width, width), nn.Linear(7, width)
        self.text_norm, self.feature_norm, self.box_norm, self.region_norm = (_norm(width) for _ in range(4))
        self.layers = nn.ModuleList(TransformerLayer(width, heads, inner_width, dropout) for _ in range(layers))
        self.pooler, self.head = nn.Linear(width, width), nn.Linear(width, 1)
        self.dropout = nn.Dropout(dropout)
        for embedding in (self.positions, self.token_types):
            nn.init.normal_(embedding.weight, std=0.02)

    def forward(
        self, words: Tokens, regions: Tokens, boxes: Tensor, gates: Tensor | float = 1.0, *, every_token: bool = False
    ) -> Tensor:
        """The last states of the words and then the regions, of which only the first is there unless `every_token`.

        `words` are embedded already; `boxes` is (memes, regions, 4).
        `gates` fade the regions' features after their norm, which would undo any fading of the input.
        """
        text_type, region_type = self.token_types.weight
        text = self.text_norm(words.values + self.positions.weight[: words.values.shape[1]] + text_type)
        sides = boxes[..., 2:] - boxes[..., :2]
        places = self.box_norm(self.box_projection(torch.cat([boxes, sides, sides[..., :1] * sides[..., 1:]], dim=-1)))
        features = gates * self.feature_norm(self.feature_projection(regions.values))
        picture = self.region_norm(features + places + region_type)
        return self.attend(Tokens(text, words.mask), Tokens(picture, regions.mask), every_token=every_token)

    def attend(self, words: Tokens, regions: Tokens, *, every_token: bool) -> Tensor:
        states = self.dropout(torch.cat([words.values, regions.values], dim=1))
        mask = torch.cat([words.mask, regions.mask], dim=1)
        if (rates := self._attention_dropouts(states)) is not None:
            is_region = (torch.arange(mask.shape[1], device=mask.device) >= words.mask.shape[1]).long()
            rates = rates[is_region][:, is_region]
        for layer in self.layers:
            queries = slice(1 if layer is self.layers[-1] and not every_token else None)
            states = layer(states[:, queries], states, mask, None if rates is None else rates[queries])
        return states

    def summarise(self, states: Tensor) -> Tensor:
        return torch.tanh(self.pooler(states[:, 0]))

    def _attention_dropouts(self, like: Tensor) -> Tensor | None:
        """(2, 2): who asks and who is attended to, text first."""
        return (
            like.new_tensor(self.attention_dropouts).view(2, 2) if self.training and self.attention_dropouts else None
        )
