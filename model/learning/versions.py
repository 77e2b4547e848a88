"""The steps that training and combining share, from checking the examples to writing the version."""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from model import metrics
from model.errors import MissingRegions, ModelError
from model.files import write_json
from model.inputs import Example, Progress
from model.learning.run import RESUME_FOLDER
from model.learning.weighing import evolve_weights
from model.manifest import (
    MANIFEST_FILE,
    OUT_OF_FOLD_CATEGORIES_FILE,
    OUT_OF_FOLD_FILE,
    TRAINED_ON_FILE,
    Manifest,
    read_manifest,
    read_trained_on,
)
from model.recipe import Recipe
from model.scoring import Scorer, in_slices

OnProgress = Callable[[Progress], None]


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
        for stale in folder.glob("member-*.safetensors"):
            stale.unlink()
        write_json(marker, None)
    return None


def finish(manifest: Manifest, examples: Sequence[Example], folder: Path) -> Manifest:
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
    version: Path, examples: Sequence[Example], cache_folder: Path, on_progress: OnProgress, *, members: bool = False
) -> np.ndarray:
    scorer = Scorer(version, cache_folder)
    rows: list[Any] = []
    for batch in in_slices([example.meme for example in examples]):
        rows.extend(scorer.member_logits(batch) if members else scorer.logits(batch))
        on_progress(Progress("encoding", len(rows), len(examples)))
    return np.array(rows)


def unseen_by(version: Path, examples: Sequence[Example]) -> np.ndarray:
    """A mask of the examples whose whole group is new to the version."""
    seen = read_trained_on(version)
    seen_groups = {example.group for example in examples if example.meme.fingerprint in seen}
    return np.array([example.group not in seen_groups for example in examples], dtype=bool)


def search_weights(logits: np.ndarray, labels: np.ndarray, recipe: Recipe, on_progress: OnProgress) -> np.ndarray:
    return evolve_weights(
        logits,
        labels,
        population=recipe.population,
        generations=recipe.generations,
        seed=recipe.seed,
        on_generation=lambda done: on_progress(Progress("calibrating", done, recipe.generations)),
    )


def judge(labels: np.ndarray, proba: np.ndarray, groups: Sequence[Any], recipe: Recipe) -> tuple[float, dict[str, Any]]:
    threshold = metrics.choose_threshold(labels, proba, rule=recipe.threshold_rule, target=recipe.threshold_target)
    if recipe.threshold_rule == "accuracy":
        # For calibrated scores the most accurate threshold is one half. Another must beat it by more than chance would.
        gains = ((proba >= threshold) == labels).astype(int) - ((proba >= 0.5) == labels)
        if gains.sum() <= 2.5 * np.sqrt(np.abs(gains).sum()):
            threshold = 0.5
    summary = metrics.summarise(labels, proba, threshold=threshold, groups=groups)
    return threshold, {"n": len(labels), **{name: asdict(estimate) for name, estimate in summary.items()}}


def copy_version(source: Path, target: Path, *, leaving: Sequence[str] = ()) -> None:
    # File by file, because the modes of a read-only installation must not come along.
    for file in [file for file in source.rglob("*") if file.is_file()]:
        name = file.relative_to(source)
        if str(name) not in (*leaving, OUT_OF_FOLD_FILE, OUT_OF_FOLD_CATEGORIES_FILE):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / name)


def ignore_progress(progress: Progress) -> None:
    pass
