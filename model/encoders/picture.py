"""Encoders of the picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from memeaudit.model.api.inputs import BLANK_GREY, GRID, MemeInput
from memeaudit.model.encoders.base import Encoder, Mask, locked_cached_property
from memeaudit.model.errors import MissingRegions
from memeaudit.model.hardware import device, fast_precision

PICTURES_AT_ONCE = 8


class PictureEncoder(Encoder):
    """SigLIP's picture side: the pooled vector, then the last patch layer averaged over each of GRID_BOXES."""

    modality = "picture"
    preprocessing = f"bilinear square, pooled and {GRID} x {GRID}"

    @locked_cached_property
    def network(self) -> Any:
        network = self._load_network(transformers.SiglipVisionModel)
        # Its attention puts patches first. Unless they also lie so in memory, torch copies the weights for each patch.
        network.head.register_forward_pre_hook(lambda _, inputs: inputs[0].transpose(0, 1).contiguous().transpose(0, 1))
        return network.to(device(), fast_precision())

    @locked_cached_property
    def side(self) -> int:
        return self.network.config.image_size

    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]:
        return self._run(torch.cat([self._masked_pixels(meme, Mask.hiding(meme.hidden)) for meme in memes]))

    def encode_masked(self, meme: MemeInput, mask: Mask) -> list[Tensor]:
        return self._run(self._masked_pixels(meme, mask))

    def _masked_pixels(self, meme: MemeInput, mask: Mask) -> Tensor:
        """A box fades to grey."""
        assert mask.boxes is not None
        pixels = self._pixels(meme)
        centres = (torch.arange(pixels.shape[-1]) + 0.5) / pixels.shape[-1]
        opacity = torch.ones(len(mask.keep), 1, *pixels.shape[1:])
        for (x1, y1, x2, y2), keep in zip(mask.boxes, mask.keep.T, strict=True):
            inside = ((centres >= y1) & (centres < y2))[:, None] & (centres >= x1) & (centres < x2)
            opacity = opacity * torch.where(inside, keep[:, None, None, None], 1.0)
        return BLANK_GREY + opacity * (pixels - BLANK_GREY)

    def _pixels(self, meme: MemeInput) -> Tensor:
        if meme.load_picture is None:
            return torch.full((3, self.side, self.side), float(BLANK_GREY))
        square = meme.load_picture().convert("RGB").resize((self.side, self.side), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(square)).permute(2, 0, 1).float()

    def _run(self, pixels: Tensor) -> list[Tensor]:
        rows: list[Tensor] = []
        for batch in pixels.split(PICTURES_AT_ONCE):
            output = self.network((batch / 127.5 - 1).to(device(), self.network.dtype))
            cells = self._cell_means @ output.last_hidden_state.float()
            rows.extend(torch.cat([output.pooler_output.float()[:, None], cells], dim=1))
        return rows

    @locked_cached_property
    def _cell_means(self) -> Tensor:
        """(cells, patches). A product, because MPS pools only by whole factors."""
        side = self.network.config.image_size // self.network.config.patch_size
        return adaptive_avg_pool2d(torch.eye(side**2).view(-1, side, side), GRID).flatten(1).T.to(device())


class RegionFileEncoder(Encoder):
    """The input of the paper's UNITER: each token is a detector's feature vector, its box, and a gate."""

    modality = "picture"
    fits_in_memory = False

    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]:
        return [self.encode_masked(meme, Mask.hiding(meme.hidden))[0] for meme in memes]

    def encode_masked(self, meme: MemeInput, mask: Mask) -> list[Tensor]:
        """Under boxes that are not its own, a region fades by the share of it that they cover."""
        assert mask.boxes is not None
        features, boxes = read_regions(meme)
        same = (boxes[:, None] == mask.boxes).all(dim=-1)
        covered = same.float() if same.any(dim=0).all() else _covered(boxes.clamp(0, 1), mask.boxes)
        gates = (1 - (1 - mask.keep[:, None]) * covered).prod(dim=-1)
        return [torch.cat([features, boxes, gate[:, None]], dim=1) for gate in gates]


def read_regions(meme: MemeInput) -> tuple[Tensor, Tensor]:
    """Features (regions, width) and boxes (regions, 4)."""
    advice = "Import its region features with `memeaudit import --features`, or use a version that reads pictures."
    if meme.regions_file is None:
        raise MissingRegions(f"This version needs a detector's region features, and the meme has none. {advice}")
    try:
        stored = load_file(meme.regions_file)
        return stored["features"].float(), stored["boxes"].float()
    except (OSError, KeyError, SafetensorError) as error:
        raise MissingRegions(f"The meme's region features are missing or damaged. {advice}") from error


def _covered(regions: Tensor, boxes: Tensor) -> Tensor:
    """(regions, boxes): the share of each region that lies in each box."""
    sides = torch.minimum(regions[:, None, 2:], boxes[:, 2:]) - torch.maximum(regions[:, None, :2], boxes[:, :2])
    areas = (regions[:, 2:] - regions[:, :2]).prod(dim=-1, keepdim=True)
    return torch.where(areas > 0, sides.clamp(min=0).prod(dim=-1) / areas, (sides >= 0).all(dim=-1).float())
