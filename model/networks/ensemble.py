"""A version folder as one network."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from model.encoders.base import Features
from model.errors import ModelError
from model.hardware import device
from model.manifest import NEIGHBOURS_FILE, member_file, part_folder, read_manifest
from model.networks.members import restore_member
from model.networks.neighbours import Neighbours


class Ensemble(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.manifest = manifest = read_manifest(folder)
        if manifest.start_only:
            raise ModelError("This version holds pretrained weights with no classifier. Train a version from it first.")
        self.parts = nn.ModuleList(Ensemble(part_folder(folder, i)) for i in range(len(manifest.parts)))
        self.neighbours = None
        try:
            files = [member_file(folder, i) for i in range(len(manifest.weights))]
            self.members = nn.ModuleList(restore_member(manifest.network, load_file(file)) for file in files)
            if manifest.recipe.get("neighbour_share") and "input_widths" in manifest.network:
                stored = load_file(folder / NEIGHBOURS_FILE)
                self.neighbours = Neighbours(manifest.network["input_widths"], len(stored["landmarks"]), len(files))
                self.neighbours.load_state_dict(stored)
        except (OSError, KeyError, RuntimeError, SafetensorError) as error:
            raise ModelError(f"The version in {folder} is damaged: its weights cannot be read.") from error
        self.to(device()).eval().requires_grad_(False)

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        """The calibrated logits (memes), and those that each member would give alone (memes, members)."""
        manifest = self.manifest
        parts = [part(features) for part in self.parts]
        terms = (weight * logits for weight, (logits, _) in zip(manifest.parts, parts, strict=True))
        inherited = sum(terms, torch.tensor(manifest.bias, device=device()))
        if not self.members:
            return inherited, torch.cat([members for _, members in parts], dim=1)
        # The members' own encoders are listed first, before those that only a part needs.
        inputs = {spec.kind: features[spec] for spec in reversed(manifest.encoders)}
        logits = torch.stack([member(inputs) for member in self.members], dim=1)
        if self.neighbours:
            logits = torch.lerp(logits, self.neighbours(inputs), float(manifest.recipe["neighbour_share"]))
        weights = logits.new_tensor(manifest.weights)
        return inherited + logits @ weights, (inherited + weights.sum() * logits.T).T
