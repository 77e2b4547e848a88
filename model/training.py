"""Making a version: by training members on labelled memes, or by combining versions."""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from model import metrics
from model.encoders.catalogue import DEFAULT_ENCODERS, find_adapter, open_encoder
from model.errors import MissingRegions, ModelError
from model.feature_cache import FeatureCache
from model.files import write_json
from model.inputs import MIN_LABELS, Example, Progress, check_labels
from model.learning.folds import plan_folds
from model.learning.run import RESUME_FOLDER, Run
from model.learning.table import FeatureTable
from model.learning.weighing import calibrate, evolve_weights, weighted_logits
from model.manifest import (
    MANIFEST_FILE,
    OUT_OF_FOLD_FILE,
    TRAINED_ON_FILE,
    EncoderSpec,
    Manifest,
    member_file,
    part_folder,
    read_manifest,
    read_trained_on,
)
from model.recipe import ATTENTION_HEADS, Recipe
from model.scoring import Scorer, in_slices

__all__ = ["Progress", "combine", "train"]

OnProgress = Callable[[Progress], None]
LABELS_FOR_ACCURACY_THRESHOLD = 300


def _ignore(progress: Progress) -> None:
    pass


def train(
    examples: Sequence[Example],
    *,
    pairs: Sequence[tuple[str, str]] = (),
    recipe: Recipe,
    out_folder: Path,
    cache_folder: Path,
    base: Path | None = None,
    on_progress: OnProgress = _ignore,
) -> Manifest:
    """Train one member for each fold and write the version to `out_folder`. `pairs` are (hateful key, benign key).

    If `base` holds the paper's checkpoints, they are fine-tuned. Any other base becomes a part of the new version,
    whose members learn what its score misses. An exception from `on_progress` stops the run, and the same call
    resumes it after the last finished fold.
    """
    examples = _in_fixed_order(examples)
    plan = plan_folds(examples, pairs, recipe)
    start = read_manifest(base) if base else Manifest(recipe.family, 0, encoders=DEFAULT_ENCODERS, start_only=True)
    _require_regions(examples, start)
    signature = _digest([[e.meme.fingerprint for e in examples], asdict(plan), recipe.as_dict(), asdict(start)])
    if finished := _resume(out_folder, signature):
        return finished

    fine_tuning = start.network.get("architecture") == "paper-uniter"
    own_encoders = start.encoders if fine_tuning else _encoders_for_new_members(start)
    encoders = [open_encoder(spec, base) for spec in own_encoders]
    table = FeatureTable(encoders, [example.meme for example in examples], FeatureCache(cache_folder), on_progress)
    part = None if fine_tuning or start.start_only else base
    inherited, unseen = [], np.ones(len(examples), dtype=bool)
    if part:
        inherited, unseen = [_logits(part, examples, cache_folder, _ignore)], _unseen_by([part], examples)
    slopes, bias = calibrate([term[unseen] for term in inherited], plan.labels[unseen])
    offsets = np.zeros(len(examples)) if fine_tuning else bias + _sum(slopes, inherited, len(examples))

    network = start.network if fine_tuning else _small_network(recipe, table)
    starts = [member_file(base, i) for i in range(start.members)] if base and fine_tuning else []
    run = Run(table, plan, offsets, recipe, network, starts, out_folder, on_progress)
    logits = run.train_members()

    weights = np.full(len(plan.folds), 1 / len(plan.folds))
    if recipe.ensemble_weights == "evolution":
        development = plan.development
        weights = _evolve((offsets[:, None] + logits)[development], plan.labels[development], recipe, on_progress)
    on_progress(Progress("calibrating", 1, 1))
    # A base that has seen a meme is too sure of it, so such memes count only if there are too few others.
    fair = unseen if _can_judge(plan.labels[unseen]) else np.ones_like(unseen)
    terms = [*inherited, weighted_logits(logits, weights)]
    slopes, bias = calibrate([term[fair] for term in terms], plan.labels[fair])
    proba = expit(bias + _sum(slopes, terms, len(examples)))

    if base:
        _inherit(base, out_folder, own_encoders, as_part=part is not None)
    write_json(out_folder / OUT_OF_FOLD_FILE, {e.key: round(p, 6) for e, p in zip(examples, proba, strict=True)})
    threshold, quality = _judge(plan.labels[fair], proba[fair], plan.groups[fair].tolist(), recipe)
    if len(plan.pairs):
        quality["pair_accuracy"] = asdict(metrics.pair_accuracy(*proba[plan.pairs.T]))
    manifest = Manifest(
        family=recipe.family,
        members=len(weights),
        threshold=threshold,
        encoders=list(dict.fromkeys(own_encoders + (start.encoders if part else []))),
        network=network,
        weights=(slopes[-1] * weights).tolist(),
        parts=slopes[:-1],
        bias=bias,
        needs_regions=start.needs_regions,
        recipe=recipe.as_dict(),
        seed=recipe.seed,
        data={
            "signature": signature,
            "pairs": len(plan.pairs),
            "development": int(plan.development.sum()),
            "seen_by_base": int((~unseen).sum()),
        },
        metrics={**quality, "curves": run.curves},
    )
    return _finish(manifest, examples, out_folder)


def combine(
    version_folders: Sequence[Path],
    examples: Sequence[Example],
    *,
    recipe: Recipe,
    out_folder: Path,
    cache_folder: Path,
    on_progress: OnProgress = _ignore,
) -> Manifest:
    """An ensemble of versions, weighed by the evolutionary search on the examples that none of them has seen.

    Given one version, it weighs that version's members instead. The metrics are of the memes that it was fitted on.
    """
    if not version_folders:
        raise ModelError("Name at least one version to combine.")
    versions = [read_manifest(folder) for folder in version_folders]
    examples = _in_fixed_order(examples)
    examples = [e for e, unseen in zip(examples, _unseen_by(version_folders, examples), strict=True) if unseen]
    labels = np.array([example.label for example in examples])
    try:
        check_labels(examples)
    except ModelError as error:
        raise ModelError(
            f"Weights can be fitted only on memes that the versions were not trained on. {error}"
        ) from None
    for version in versions:
        _require_regions(examples, version)
    signature = _digest([[e.meme.fingerprint for e in examples], labels, recipe.as_dict(), [*map(asdict, versions)]])
    if finished := _resume(out_folder, signature):
        return finished

    alone = len(versions) == 1
    if alone and not versions[0].weights:
        raise ModelError("This version is a combination already. Combine its versions again to weigh them anew.")
    columns = [_logits(folder, examples, cache_folder, on_progress, members=alone) for folder in version_folders]
    logits = np.column_stack(columns)
    weights = _evolve(logits, labels, recipe, on_progress)
    [slope], bias = calibrate([logits @ weights], labels)
    threshold, quality = _judge(labels, expit(slope * logits @ weights + bias), [e.group for e in examples], recipe)
    if alone:
        [version] = versions
        _copy_version(version_folders[0], out_folder, leaving=(MANIFEST_FILE,))
        manifest = replace(
            version,
            weights=(slope * sum(version.weights) * weights).tolist(),
            parts=[slope * part for part in version.parts],
            bias=slope * version.bias + bias,
        )
    else:
        for index, folder in enumerate(version_folders):
            _copy_version(folder, part_folder(out_folder, index))
        manifest = Manifest(
            family="combined",
            members=sum(version.members for version in versions),
            encoders=list(dict.fromkeys(spec for version in versions for spec in version.encoders)),
            parts=(slope * weights).tolist(),
            bias=bias,
            needs_regions=any(version.needs_regions for version in versions),
            recipe=recipe.as_dict(),
        )
    manifest = replace(manifest, threshold=threshold, seed=recipe.seed, data={"signature": signature}, metrics=quality)
    return _finish(manifest, examples, out_folder)


def _in_fixed_order(examples: Sequence[Example]) -> list[Example]:
    """By content, so that neither the order of an import nor a workspace's keys change the result."""
    return sorted(examples, key=lambda example: (example.meme.fingerprint, example.label, example.key))


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, default=np.ndarray.tolist).encode()).hexdigest()


def _resume(folder: Path, signature: str) -> Manifest | None:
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


def _finish(manifest: Manifest, examples: Sequence[Example], folder: Path) -> Manifest:
    counts = {"memes": len(examples), "hateful": sum(example.label for example in examples)}
    manifest = replace(manifest, data={**counts, **manifest.data})
    fingerprints = {example.meme.fingerprint for example in examples}
    if (listed := folder / TRAINED_ON_FILE).exists():
        fingerprints.update(json.loads(listed.read_text()))
    write_json(listed, sorted(fingerprints))
    manifest.write(folder)
    shutil.rmtree(folder / RESUME_FOLDER)
    return manifest


def _require_regions(examples: Sequence[Example], version: Manifest) -> None:
    if version.needs_regions and (missing := sum(example.meme.regions_file is None for example in examples)):
        raise MissingRegions(
            f"This version needs a detector's region features, and {missing} of the {len(examples)} labelled memes "
            "have none. Import them with `memeaudit import --features`."
        )


def _encoders_for_new_members(start: Manifest) -> list[EncoderSpec]:
    """The base's own where it has them, so that a meme is still encoded only once."""
    return [next((spec for spec in start.encoders if spec.kind == d.kind), d) for d in DEFAULT_ENCODERS]


def _small_network(recipe: Recipe, table: FeatureTable) -> dict[str, Any]:
    return {
        "architecture": "small-uniter",
        "input_widths": table.widths,
        "input_dropout": recipe.dropout,
        "width": recipe.width,
        "layers": recipe.layers,
        "heads": ATTENTION_HEADS,
        "inner_width": 2 * recipe.width,
    }


def _logits(
    version: Path, examples: Sequence[Example], cache_folder: Path, on_progress: OnProgress, *, members: bool = False
) -> np.ndarray:
    scorer = Scorer(version, cache_folder)
    rows: list[Any] = []
    for batch in in_slices([example.meme for example in examples]):
        rows.extend(scorer.member_logits(batch) if members else scorer.logits(batch))
        on_progress(Progress("encoding", len(rows), len(examples)))
    return np.array(rows)


def _unseen_by(versions: Sequence[Path], examples: Sequence[Example]) -> np.ndarray:
    """A mask of the examples whose whole group is new to all the versions."""
    seen = set().union(*map(read_trained_on, versions))
    seen_groups = {example.group for example in examples if example.meme.fingerprint in seen}
    return np.array([example.group not in seen_groups for example in examples], dtype=bool)


def _sum(slopes: Sequence[float], terms: Sequence[np.ndarray], size: int) -> np.ndarray:
    return sum((slope * term for slope, term in zip(slopes, terms, strict=True)), np.zeros(size))


def _evolve(logits: np.ndarray, labels: np.ndarray, recipe: Recipe, on_progress: OnProgress) -> np.ndarray:
    return evolve_weights(
        logits,
        labels,
        population=recipe.population,
        generations=recipe.generations,
        seed=recipe.seed,
        on_generation=lambda done: on_progress(Progress("calibrating", done, recipe.generations)),
    )


def _can_judge(labels: np.ndarray) -> bool:
    return len(labels) >= MIN_LABELS and 0 < labels.sum() < len(labels)


def _judge(
    labels: np.ndarray, proba: np.ndarray, groups: Sequence[Any], recipe: Recipe
) -> tuple[float, dict[str, Any]]:
    # For calibrated scores the most accurate threshold is one half, and few labels would only add noise to that.
    if recipe.threshold_rule == "accuracy" and len(labels) < LABELS_FOR_ACCURACY_THRESHOLD:
        threshold = 0.5
    else:
        threshold = metrics.choose_threshold(labels, proba, rule=recipe.threshold_rule, target=recipe.threshold_target)
    summary = metrics.summarise(labels, proba, threshold=threshold, groups=groups)
    return threshold, {"n": len(labels), **{name: asdict(estimate) for name, estimate in summary.items()}}


def _inherit(base: Path, folder: Path, encoders: Sequence[EncoderSpec], *, as_part: bool) -> None:
    """Copy in what the version needs of its base, so that it opens after the base is replaced."""
    if as_part:
        _copy_version(base, part_folder(folder, 0))
        return
    write_json(folder / TRAINED_ON_FILE, sorted(read_trained_on(base)))
    for adapter in [spec.adapter for spec in encoders if spec.adapter]:
        shutil.copyfile(find_adapter(adapter, base), folder / adapter)


def _copy_version(source: Path, target: Path, *, leaving: Sequence[str] = ()) -> None:
    # File by file, because the modes of a read-only installation must not come along.
    for file in [file for file in source.rglob("*") if file.is_file()]:
        name = file.relative_to(source)
        if str(name) not in (*leaving, OUT_OF_FOLD_FILE):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / name)
