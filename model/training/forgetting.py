"""Taking memes' vectors out of trained versions, where they are the landmarks of `Neighbours`."""

import json
from bisect import bisect_left
from collections.abc import Collection
from pathlib import Path

from safetensors import SafetensorError

from memeaudit.model.errors import ModelError
from memeaudit.model.storage.files import write_atomically
from memeaudit.model.storage.manifest import LANDMARKS_FILE, NEIGHBOURS_FILE, TRAINED_ON_FILE, read_manifest

_JITTER = 1e-3


def forget_landmarks(version: Path, fingerprints: Collection[str]) -> bool:
    """Rewrite the version's own landmarks, not its parts'. False if none of these memes is among them."""
    try:
        if (version / LANDMARKS_FILE).exists():
            listed = json.loads((version / LANDMARKS_FILE).read_bytes())
            places = [at for at, each in enumerate(listed) if each in fingerprints]
        else:
            places = _inferred_places(version, fingerprints)
        if places:
            _remove(version / NEIGHBOURS_FILE, places)
    except (ValueError, KeyError, FileNotFoundError, SafetensorError) as error:
        raise ModelError(f"The version in {version} is damaged.") from error
    return bool(places)


def _inferred_places(version: Path, fingerprints: Collection[str]) -> list[int]:
    """The starter and the versions of release 0.1.0 do not list their landmarks, so the draw is repeated."""
    trained_on, manifest = json.loads((version / TRAINED_ON_FILE).read_bytes()), read_manifest(version)
    if not (firsts := [bisect_left(trained_on, each) for each in set(trained_on).intersection(fingerprints)]):
        return []
    # Training sorts its examples by fingerprint. The list leaves out repeats, each of which may shift a place.
    if (repeats := manifest.data["memes"] - len(trained_on)) < 0:
        raise ModelError(f"The version in {version} also lists another run's memes, so its landmarks are unknown.")
    from memeaudit.model.networks.neighbours import choose_landmarks

    examples = {first + shift for first in firsts for shift in range(repeats + 1)}
    chosen = choose_landmarks(manifest.data["memes"], manifest.seed or 0).tolist()
    return [at for at, example in enumerate(chosen) if example in examples]


def _remove(file: Path, places: list[int]) -> None:
    import torch
    from safetensors.torch import load, save

    from memeaudit.model.networks.neighbours import SHARPNESS

    stored = load(file.read_bytes())
    landmarks = stored["landmarks"].float()
    present = landmarks.any(dim=1)
    gone = torch.isin(torch.arange(len(landmarks)), torch.tensor(places)) & present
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
