"""A version folder as one network."""

from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from memeaudit.model.encoders.base import Features
from memeaudit.model.errors import ModelError
from memeaudit.model.hardware import device
from memeaudit.model.networks.architectures import restore_member
from memeaudit.model.networks.neighbours import Neighbours
from memeaudit.model.networks.symbols import SymbolDetector
from memeaudit.model.storage.manifest import NEIGHBOURS_FILE, SYMBOLS_FILE, member_file, part_folder, read_manifest


class Outputs(NamedTuple):
    """Calibrated logits (memes), those of each member alone (memes, members), and shares (memes, categories)."""

    logits: Tensor
    members: Tensor
    categories: Tensor


class Ensemble(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.manifest = manifest = read_manifest(folder)
        if manifest.start_only:
            raise ModelError("This version holds pretrained weights with no classifier. Train a version from it first.")
        parts = [Ensemble(part_folder(folder, i)) for i in range(len(manifest.parts))]
        self.parts = nn.ModuleList(parts)
        self.same_categories = [i for i, part in enumerate(parts) if part.manifest.categories == manifest.categories]
        self.neighbours = None
        try:
            files = [member_file(folder, i) for i in range(len(manifest.weights))]
            self.members = nn.ModuleList(restore_member(manifest.network, load_file(file)) for file in files)
            if manifest.recipe.get("neighbour_share") and "input_widths" in manifest.network:
                stored = load_file(folder / NEIGHBOURS_FILE)
                self.neighbours = Neighbours(manifest.network, len(stored["landmarks"]), len(files))
                self.neighbours.load_state_dict(stored)
            self.symbols = SymbolDetector(**load_file(folder / SYMBOLS_FILE)) if manifest.symbols else None
        except (OSError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise ModelError(f"The version in {folder} is damaged: its weights cannot be read.") from error
        self.to(device()).eval().requires_grad_(False)

    def forward(self, features: Features) -> Outputs:
        manifest = self.manifest
        parts: list[Outputs] = [part(features) for part in self.parts]
        terms = (weight * part.logits for weight, part in zip(manifest.parts, parts, strict=True))
        inherited = sum(terms, torch.tensor(manifest.bias, device=device()))
        if not self.members:
            # Only the parts that know the same categories as the whole have a say in them.
            alike = [parts[i].categories for i in self.same_categories]
            return Outputs(
                inherited, torch.cat([part.members for part in parts], dim=1), torch.stack(alike).mean(dim=0)
            )
        # The members' own encoders are listed first, before those that only a part needs.
        inputs = {spec.kind: features[spec] for spec in reversed(manifest.encoders)}
        outputs = torch.stack([member.outputs(inputs) for member in self.members], dim=1)  # type: ignore[operator]
        if self.neighbours:
            outputs = torch.lerp(outputs, self.neighbours(inputs), float(manifest.recipe["neighbour_share"]))
        logits, weights = outputs[..., 0].contiguous(), outputs.new_tensor(manifest.weights)
        alone = (inherited + weights.sum() * logits.T).T
        together = inherited + logits @ weights
        if self.symbols:
            # Odds are added, so a symbol flags a meme whatever its words, and the lack of one excuses nothing.
            shown = self.symbols(inputs["picture"].values[:, 0])
            together, alone = torch.logaddexp(together, shown), torch.logaddexp(alone, shown[:, None])
        return Outputs(together, alone, outputs[..., 1:].mean(dim=1).softmax(dim=1))
