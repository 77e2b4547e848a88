"""The steps that training and combining share, from checking the examples to writing the version."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from memeaudit.model import metrics
from memeaudit.model.api.contract import is_flagged
from memeaudit.model.api.inputs import Example, OnStep, Progress, in_slices
from memeaudit.model.api.recipe import EnsembleSettings
from memeaudit.model.ensembles.runtime import EnsembleRuntime
from memeaudit.model.errors import MissingRegions, ModelError
from memeaudit.model.storage.files import write_json
from memeaudit.model.storage.manifest import (
    MANIFEST_FILE,
    OUT_OF_FOLD_CATEGORIES_FILE,
    OUT_OF_FOLD_FILE,
    TRAINED_ON_FILE,
    Manifest,
    read_manifest,
    read_trained_on,
)
from memeaudit.model.training.cross_validation import RESUME_FOLDER


def in_fixed_order(examples: Sequence[Example]) -> list[Example]:
    """By content, so that neither the order of an import nor a workspace's keys change the result."""
    return sorted(examples, key=lambda example: (example.meme.fingerprint, example.label, example.key))


def signature_of(content: object) -> str:
    return hashlib.sha256(json.dumps(content, default=np.ndarray.tolist).encode()).hexdigest()


def resume(folder: Path, signature: str) -> Manifest | None:
    """Keep the finished folds of this very run and drop those of any other. Gives the manifest if it is complete."""
    if (folder / MANIFEST_FILE).exists():
        manifest = read_manifest(folder)
        if manifest.data.get("signature") != signature:
            raise ModelError(f"{folder} holds another version already.")
        return manifest
    marker = folder / RESUME_FOLDER / signature
    if not marker.exists():
        shutil.rmtree(marker.parent, ignore_errors=True)
        for stale in [*folder.glob("member-*.safetensors"), *folder.glob(TRAINED_ON_FILE)]:
            stale.unlink()
        write_json(marker, None)
    return None


def write_version(manifest: Manifest, examples: Sequence[Example], folder: Path) -> Manifest:
    counts = {"memes": len(examples), "hateful": sum(example.label for example in examples)}
    manifest = replace(manifest, data={**counts, **manifest.data})
    fingerprints = {example.meme.fingerprint for example in examples}
    if (listed := folder / TRAINED_ON_FILE).exists():
        fingerprints.update(json.loads(listed.read_text()))
    write_json(listed, sorted(fingerprints))
    manifest.write(folder)
    shutil.rmtree(folder / RESUME_FOLDER)
    return manifest


def require_regions(examples: Sequence[Example], version: Manifest) -> None:
    if version.needs_regions and (missing := sum(example.meme.regions_file is None for example in examples)):
        raise MissingRegions(
            f"This version needs a detector's region features, and {missing} of the {len(examples)} labelled memes "
            "have none. Import them with `memeaudit import --features`."
        )


def logits_of(
    version: Path, examples: Sequence[Example], cache_folder: Path, on_progress: OnStep, *, members: bool = False
) -> np.ndarray:
    runtime = EnsembleRuntime(version, cache_folder)
    rows: list[Any] = []
    for batch in in_slices([example.meme for example in examples]):
        rows.extend(runtime.member_logits(batch) if members else runtime.logits(batch))
        on_progress(Progress("encoding", len(rows), len(examples)))
    return np.array(rows)


def unseen_by(version: Path, examples: Sequence[Example]) -> np.ndarray:
    """A mask of the examples whose whole group is new to the version."""
    seen = read_trained_on(version)
    seen_groups = {example.group for example in examples if example.meme.fingerprint in seen}
    return np.array([example.group not in seen_groups for example in examples], dtype=bool)


def choose_threshold_and_measure(
    labels: np.ndarray, proba: np.ndarray, groups: Sequence[Any], recipe: EnsembleSettings
) -> tuple[float, dict[str, Any]]:
    threshold = metrics.choose_threshold(labels, proba, rule=recipe.threshold_rule, target=recipe.threshold_target)
    if recipe.threshold_rule == "accuracy":
        # For calibrated scores the most accurate threshold is one half. Another must beat it by more than chance would.
        gains = (is_flagged(proba, threshold) == labels).astype(int) - (is_flagged(proba, 0.5) == labels)
        if gains.sum() <= 2.5 * np.sqrt(np.abs(gains).sum()):
            threshold = 0.5
    return threshold, stored_metrics(len(labels), metrics.summarise(labels, proba, threshold=threshold, groups=groups))


def stored_metrics(count: int, summary: dict[str, metrics.Estimate]) -> dict[str, Any]:
    return {"n": count, **{name: asdict(estimate) for name, estimate in summary.items()}}


def copy_version(source: Path, target: Path, *, leaving: Sequence[str] = ()) -> None:
    # File by file, because the modes of a read-only installation must not come along.
    for file in [file for file in source.rglob("*") if file.is_file()]:
        name = file.relative_to(source)
        if str(name) not in (*leaving, OUT_OF_FOLD_FILE, OUT_OF_FOLD_CATEGORIES_FILE):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / name)


def ignore_progress(progress: Progress) -> None:
    pass
