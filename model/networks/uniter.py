"""UNITER (Chen et al. 2020): words and picture regions in one self-attention stream, at any size."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from model.encoders.base import Tokens


def _norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-12)


class Layer(nn.Module):
    """A post-norm BERT layer."""

    def __init__(self, width: int, heads: int, inner_width: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.attended = (nn.Linear(width, width) for _ in range(4))
        self.expand, self.contract = nn.Linear(width, inner_width), nn.Linear(inner_width, width)
        self.attention_norm, self.output_norm = _norm(width), _norm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, asking: Tensor, states: Tensor, mask: Tensor) -> Tensor:
        """The next states of `asking`, which is `states` (memes, tokens, width) or its first tokens."""
        query, key, value = (
            projected.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for projected in (self.query(asking), self.key(states), self.value(states))
        )
        dropout = self.dropout.p if self.training else 0.0
        context = scaled_dot_product_attention(query, key, value, mask[:, None, None], dropout_p=dropout)
        asking = self.attention_norm(asking + self.dropout(self.attended(context.transpose(1, 2).flatten(2))))
        return self.output_norm(asking + self.dropout(self.contract(gelu(self.expand(asking)))))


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
    ) -> None:
        super().__init__()
        self.positions, self.token_types = nn.Embedding(positions, width), nn.Embedding(2, width)
        self.feature_projection, self.box_projection = nn.Linear(region_width, width), nn.Linear(7, width)
        self.text_norm, self.feature_norm, self.box_norm, self.region_norm = (_norm(width) for _ in range(4))
        self.layers = nn.ModuleList(Layer(width, heads, inner_width, dropout) for _ in range(layers))
        self.pooler, self.head = nn.Linear(width, width), nn.Linear(width, 1)
        self.dropout = nn.Dropout(dropout)
        for embedding in (self.positions, self.token_types):
            nn.init.normal_(embedding.weight, std=0.02)

    def forward(self, words: Tokens, regions: Tokens, boxes: Tensor, gates: Tensor | float = 1.0) -> Tensor:
        """Logits (memes), read from the first word. `words` are embedded already; `boxes` is (memes, regions, 4).

        `gates` fade the regions' features after their norm, which would undo any fading of the input.
        """
        text_type, region_type = self.token_types.weight
        text = self.text_norm(words.values + self.positions.weight[: words.values.shape[1]] + text_type)
        sides = boxes[..., 2:] - boxes[..., :2]
        places = self.box_norm(self.box_projection(torch.cat([boxes, sides, sides[..., :1] * sides[..., 1:]], dim=-1)))
        features = gates * self.feature_norm(self.feature_projection(regions.values))
        picture = self.region_norm(features + places + region_type)
        states = self.dropout(torch.cat([text, picture], dim=1))
        mask = torch.cat([words.mask, regions.mask], dim=1)
        for layer in self.layers:
            # Only the first token is read out, so the last layer computes no other.
            states = layer(states[:, :1] if layer is self.layers[-1] else states, states, mask)
        return self.head(torch.tanh(self.pooler(states[:, 0])))[:, 0]
