"""VGG (Simonyan and Zisserman 2014), the picture encoder of Sahu et al. (2021), from timm's weights."""

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import conv2d, linear, max_pool2d

from memeaudit.model.encoders.base import locked_cached_property
from memeaudit.model.encoders.picture import PICTURES_AT_ONCE, PixelEncoder
from memeaudit.model.hardware import device, fast_precision

_IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
_IMAGENET_SPREAD = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


class VggEncoder(PixelEncoder):
    """One token: the last hidden layer. It runs from the bare weights, since timm needs torchvision."""

    preprocessing = "bilinear square, last hidden layer"
    side = 224

    @locked_cached_property
    def network(self) -> dict[str, Tensor]:
        weights = self._load(["model.safetensors"], lambda folder: load_file(folder / "model.safetensors"))
        return {name: weight.to(device(), fast_precision()) for name, weight in weights.items()}

    def _run(self, pixels: Tensor) -> list[Tensor]:
        return [row for batch in pixels.split(PICTURES_AT_ONCE) for row in self._last_hidden(batch).float()[:, None]]

    def _last_hidden(self, pixels: Tensor) -> Tensor:
        weights = self.network
        states = (pixels / 255 - _IMAGENET_MEAN) / _IMAGENET_SPREAD
        states = states.to(device(), fast_precision(), memory_format=torch.channels_last)
        places = sorted({int(name.split(".")[1]) for name in weights if name.startswith("features.")})
        for place in places:
            states = conv2d(states, weights[f"features.{place}.weight"], weights[f"features.{place}.bias"], padding=1)
            # A ReLU takes the next place. The one after holds a convolution or a pooling.
            states = states.relu() if place + 2 in places else max_pool2d(states, 2).relu()
        for layer in ("pre_logits.fc1", "pre_logits.fc2"):
            states = linear(states.flatten(1), weights[f"{layer}.weight"].flatten(1), weights[f"{layer}.bias"]).relu()
        return states
