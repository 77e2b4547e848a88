"""Encoders of the picture."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d

from memeaudit.model.api.inputs import BLANK_GREY, GRID, Box, MemeInput
from memeaudit.model.encoders.base import Encoder, Mask, encode_cached, locked_cached_property
from memeaudit.model.errors import MissingRegions
from memeaudit.model.hardware import device, fast_precision
from memeaudit.model.storage.brief_cache import BriefCache
from memeaudit.model.storage.feature_cache import FeatureCache
from memeaudit.model.storage.manifest import EncoderSpec

PICTURES_AT_ONCE = 8
# An explanation often follows its score, and then needs no second pass. A patch layer takes at most 0.6 MB.
_PATCH_LAYERS_KEPT, _KEPT_SECONDS = 64, 600


class PixelEncoder(Encoder):
    """A network that is given the picture as a square of `side` pixels."""

    modality = "picture"
    side: int

    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]:
        return self._run(self._shown_pixels(memes))

    def encode_masked(self, meme: MemeInput, mask: Mask) -> list[Tensor]:
        return self._run(_faded(self._pixels(meme), mask))

    @abstractmethod
    def _run(self, pixels: Tensor) -> list[Tensor]:
        """`pixels` (pictures, 3, side, side) run from 0 to 255."""

    def _shown_pixels(self, memes: Sequence[MemeInput]) -> Tensor:
        return torch.cat([_faded(self._pixels(meme), Mask.hiding(meme.hidden)) for meme in memes])

    def _pixels(self, meme: MemeInput) -> Tensor:
        if meme.load_picture is None:
            return torch.full((3, self.side, self.side), float(BLANK_GREY))
        square = meme.load_picture().convert("RGB").resize((self.side, self.side), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(square)).permute(2, 0, 1).float()


class PictureEncoder(PixelEncoder):
    """SigLIP's picture side: the pooled vector, then the last patch layer averaged over each of GRID_BOXES."""

    preprocessing = f"bilinear square, pooled and {GRID} x {GRID}"

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        self._recent = BriefCache[Tensor](_PATCH_LAYERS_KEPT, seconds=_KEPT_SECONDS)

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
        layers = self._patches(self._shown_pixels(memes))
        for meme, layer in zip(memes, layers, strict=True):
            self._keep(meme, layer)
        return self._pooled(layers)

    def estimate(self, meme: MemeInput, variants: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
        """A patch whose pixels are hidden takes a blank picture's state in the last layer, so one pass serves all."""
        plain = iter(encode_cached(self, [each for each in variants if not each.hidden], cache))
        if not any(each.hidden for each in variants):
            return list(plain)
        pixels = self._pixels(meme)
        kept = self._recent.get(meme.picture_key)
        layer = self._patches(pixels[None])[0] if kept is None else kept
        self._keep(meme, layer)

        def share_hidden(boxes: Sequence[Box]) -> Tensor:
            changed = (_faded(pixels, Mask.hiding(boxes)) != pixels).any(dim=1).float()
            return avg_pool2d(changed, self.network.config.patch_size).view(-1, 1)

        shares = torch.stack([share_hidden(each.hidden) for each in variants if each.hidden]).to(layer)
        layers = torch.lerp(layer, self._blank_patches, shares)
        estimated = iter(self._with_cells(_attention_pool(self.network.head, layers), layers))
        return [next(estimated if each.hidden else plain) for each in variants]

    def _keep(self, meme: MemeInput, layer: Tensor) -> None:
        if meme.picture_key and not meme.hidden:
            self._recent.put(meme.picture_key, layer.clone())

    @locked_cached_property
    def _blank_patches(self) -> Tensor:
        return self._patches(self._pixels(MemeInput(""))[None])

    def _run(self, pixels: Tensor) -> list[Tensor]:
        return self._pooled(self._patches(pixels))

    def _patches(self, pixels: Tensor) -> Tensor:
        """The last layer, (pictures, patches, width)."""
        network, layers = self.network, []
        for batch in pixels.split(PICTURES_AT_ONCE):
            embedded = network.embeddings((batch / 127.5 - 1).to(device(), network.dtype))
            layers.append(network.post_layernorm(network.encoder(inputs_embeds=embedded).last_hidden_state))
        return torch.cat(layers)

    def _pooled(self, layers: Tensor) -> list[Tensor]:
        return self._with_cells(self.network.head(layers), layers)

    def _with_cells(self, pooled: Tensor, layers: Tensor) -> list[Tensor]:
        return list(torch.cat([pooled.float()[:, None], self._cell_means @ layers.float()], dim=1))

    @locked_cached_property
    def _cell_means(self) -> Tensor:
        """(cells, patches). A product, because MPS pools only by whole factors."""
        side = self.network.config.image_size // self.network.config.patch_size
        return adaptive_avg_pool2d(torch.eye(side**2).view(-1, side, side), GRID).flatten(1).T.to(device())


def _attention_pool(head: Any, layers: Tensor) -> Tensor:
    """`head(layers)`, up to rounding. It has one query, so projecting that instead of every patch is far cheaper."""
    heads, width = head.attention.num_heads, layers.shape[-1]
    to_query, to_key, to_value = head.attention.in_proj_weight.view(3, heads, -1, width)
    query_bias, _, value_bias = head.attention.in_proj_bias.view(3, heads, -1)
    query = (to_query @ head.probe.flatten() + query_bias) / to_query.shape[1] ** 0.5
    attention = torch.einsum("npw,hw->nhp", layers, torch.einsum("hd,hdw->hw", query, to_key)).softmax(dim=-1)
    state = head.attention.out_proj(
        (torch.einsum("nhw,hdw->nhd", attention @ layers, to_value) + value_bias).flatten(1)
    )
    return state + head.mlp(head.layernorm(state))


def _faded(pixels: Tensor, mask: Mask) -> Tensor:
    """(variants, 3, side, side). A box fades to grey."""
    assert mask.boxes is not None
    centres = (torch.arange(pixels.shape[-1]) + 0.5) / pixels.shape[-1]
    opacity = torch.ones(len(mask.keep), 1, *pixels.shape[1:])
    for (x1, y1, x2, y2), keep in zip(mask.boxes, mask.keep.T, strict=True):
        inside = ((centres >= y1) & (centres < y2))[:, None] & (centres >= x1) & (centres < x2)
        opacity = opacity * torch.where(inside, keep[:, None, None, None], 1.0)
    return BLANK_GREY + opacity * (pixels - BLANK_GREY)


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
