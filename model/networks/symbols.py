"""Hate symbols, found by how well the picture's vector fits a description of each."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize


class SymbolDetector(nn.Module):
    directions: Tensor
    offsets: Tensor

    def __init__(self, directions: Tensor, offsets: Tensor) -> None:
        """`directions` (symbols, width) and `offsets` (symbols) turn a picture's unit vector into logits."""
        super().__init__()
        self.register_buffer("directions", directions)
        self.register_buffer("offsets", offsets)

    def forward(self, pictures: Tensor) -> Tensor:
        """(memes), from pooled vectors (memes, width): the logit of "hateful" by the best-fitting symbol alone."""
        return torch.amax(normalize(pictures, dim=1) @ self.directions.T + self.offsets, dim=1)
