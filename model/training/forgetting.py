"""Taking memes' vectors out of trained versions, where they are the landmarks of `Neighbours`."""

import json
from bisect import bisect_left
from collections.abc import Collection
from pathlib import Path

from safetensors import SafetensorError

from memeaudit.model.errors import ModelError
from memeaudit.model.storage.files import write_atomically
from memeaudit.model.storage.manifest import NEIGHBOURS_FILE, TRAINED_ON_FILE, read_manifest

_JITTER = 1e-3


def forget_landmarks(version: Path, fingerprints: Collection[str]) -> bool:
    """Rewrite the version's own landmarks, not its parts'. False if it was trained on none of these memes."""
    try:
        trained_on = json.loads((version / TRAINED_ON_FILE).read_text("utf-8"))
        manifest = read_manifest(version)
        # Training sorts its examples by fingerprint. The list leaves out repeats, each of which may shift a place.
        repeats = manifest.data["memes"] - len(trained_on)
        firsts = [bisect_left(trained_on, each) for each in set(trained_on).intersection(fingerprints)]
        if places := {first + shift for first in firsts for shift in range(repeats + 1)}:
            _remove(version / NEIGHBOURS_FILE, places, manifest.data["memes"], manifest.seed or 0)
    except (ValueError, KeyError, FileNotFoundError, SafetensorError) as error:
        raise ModelError(f"The version in {version} is damaged.") from error
    return bool(places)


def _remove(file: Path, places: set[int], examples: int, seed: int) -> None:
    import torch
    from safetensors.torch import load, save

    from memeaudit.model.networks.neighbours import MAX_LANDMARKS, SHARPNESS

    stored = load(file.read_bytes())
    landmarks = stored["landmarks"].float()
    chosen = torch.randperm(examples, generator=torch.Generator().manual_seed(seed))[:MAX_LANDMARKS]
    present = landmarks.any(dim=1)
    gone = torch.isin(chosen, torch.tensor(sorted(places))) & present
    if not gone.any():
        return
    # The other landmarks take over the votes as well as they can, so that other memes' scores barely move.
    kept = present & ~gone
    kernel = torch.exp(SHARPNESS * (landmarks[kept] @ landmarks.T - 1))
    shares = torch.linalg.solve(kernel[:, kept] + _JITTER * torch.eye(len(kernel)), kernel[:, gone])
    for votes in (stored[name] for name in ("votes", "category_votes") if name in stored):
        votes[:, kept] += torch.einsum("kg,mg...->mk...", shares, votes[:, gone])
        votes[:, gone] = 0
    stored["landmarks"][gone] = 0
    write_atomically(file, save(stored))
