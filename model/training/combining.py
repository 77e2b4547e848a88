"""Ensembles of ensembles."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import compress
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from memeaudit.model.api.inputs import Example, OnStep, check_labels
from memeaudit.model.api.recipe import NO_CATEGORIES, Recipe
from memeaudit.model.errors import ModelError
from memeaudit.model.storage.manifest import (
    MANIFEST_FILE,
    Manifest,
    part_folder,
    read_manifest,
    read_out_of_fold,
    read_trained_on,
)
from memeaudit.model.training import versions
from memeaudit.model.training.calibration import calibrate, evolve_weights


def combine(
    version_folders: Sequence[Path],
    examples: Sequence[Example],
    *,
    recipe: Recipe,
    out_folder: Path,
    cache_folder: Path,
    on_progress: OnStep = versions.ignore_progress,
) -> Manifest:
    """An ensemble of versions, weighed by the evolutionary search. Its metrics are of the memes it was weighed on.

    For a meme that a version was trained on, its out-of-fold score stands in. Given one version, this weighs that
    version's members instead, and only memes that are new to it count.
    """
    if not version_folders:
        raise ModelError("Name at least one version to combine.")
    manifests, alone = [read_manifest(folder) for folder in version_folders], len(version_folders) == 1
    out_of_fold = [{} if alone else _out_of_fold_logits(folder, examples) for folder in version_folders]
    usable = np.ones(len(examples), dtype=bool)
    for folder, known in zip(version_folders, out_of_fold, strict=True):
        usable &= versions.unseen_by(folder, examples) | np.array(
            [example.key in known for example in examples], dtype=bool
        )
    examples = versions.in_fixed_order(list(compress(examples, usable)))
    labels = np.array([example.label for example in examples])
    try:
        check_labels(examples)
    except ModelError as error:
        raise ModelError(
            f"Weights can be fitted only on memes that the versions were not trained on. {error}"
        ) from None
    for version in manifests:
        versions.require_regions(examples, version)
    signature = versions.signature_of(
        [[e.meme.fingerprint for e in examples], labels, recipe.as_dict(), [*map(asdict, manifests)]]
    )
    if finished := versions.resume(out_folder, signature):
        return finished

    if alone and not manifests[0].weights:
        raise ModelError("This version is a combination already. Combine its versions again to weigh them anew.")
    columns = [
        versions.logits_of(folder, examples, cache_folder, on_progress, members=alone) for folder in version_folders
    ]
    logits = np.column_stack(columns)
    for column, known in enumerate(out_of_fold):
        logits[:, column] = [known.get(e.key, own) for e, own in zip(examples, logits[:, column], strict=True)]
    weights = evolve_weights(logits, labels, recipe, on_progress)
    [slope], bias = calibrate([logits @ weights], labels)
    threshold, quality = versions.choose_threshold_and_measure(
        labels, expit(slope * logits @ weights + bias), [e.group for e in examples], recipe
    )
    if alone:
        [version] = manifests
        versions.copy_version(version_folders[0], out_folder, leaving=(MANIFEST_FILE,))
        manifest = replace(
            version,
            weights=(slope * sum(version.weights) * weights).tolist(),
            parts=[slope * part for part in version.parts],
            bias=slope * version.bias + bias,
        )
    else:
        for index, folder in enumerate(version_folders):
            versions.copy_version(folder, part_folder(out_folder, index))
        suggesting = next((version for version in manifests if version.categories), Manifest("", 0))
        manifest = Manifest(
            family="combined",
            members=sum(version.members for version in manifests),
            encoders=list(dict.fromkeys(spec for version in manifests for spec in version.encoders)),
            parts=(slope * weights).tolist(),
            bias=bias,
            needs_regions=any(version.needs_regions for version in manifests),
            categories=suggesting.categories,
            recipe=recipe.as_dict() | {"categories": suggesting.recipe.get("categories", NO_CATEGORIES)},
        )
    manifest = replace(manifest, threshold=threshold, seed=recipe.seed, data={"signature": signature}, metrics=quality)
    return versions.write_version(manifest, examples, out_folder)


def _out_of_fold_logits(folder: Path, examples: Sequence[Example]) -> dict[str, float]:
    """Only of memes that have not been edited since."""
    scores, seen = read_out_of_fold(folder), read_trained_on(folder)
    known = [example.key for example in examples if example.key in scores and example.meme.fingerprint in seen]
    return {key: float(logit(np.clip(scores[key], 1e-6, 1 - 1e-6))) for key in known}
