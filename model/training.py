"""Making a version: by training members on labelled memes, or by combining versions."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from model import metrics
from model.encoders.catalogue import DEFAULT_ENCODERS, find_adapter, open_encoder
from model.feature_cache import FeatureCache
from model.files import write_json
from model.inputs import MIN_LABELS, Example, Progress
from model.learning.combining import combine
from model.learning.folds import plan_folds
from model.learning.run import Run
from model.learning.table import FeatureTable
from model.learning.versions import (
    OnProgress,
    copy_version,
    finish,
    ignore_progress,
    in_fixed_order,
    judge,
    logits_of,
    require_regions,
    resume,
    search_weights,
    signature_of,
    unseen_by,
)
from model.learning.weighing import calibrate, weighted_logits
from model.manifest import (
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

__all__ = ["Progress", "combine", "train"]


def train(
    examples: Sequence[Example],
    *,
    pairs: Sequence[tuple[str, str]] = (),
    recipe: Recipe,
    out_folder: Path,
    cache_folder: Path,
    base: Path | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Manifest:
    """Train one member for each fold and write the version to `out_folder`. `pairs` are (hateful key, benign key).

    If `base` holds the paper's checkpoints, they are fine-tuned. Any other base becomes a part of the new version,
    whose members learn what its score misses. An exception from `on_progress` stops the run, and the same call
    resumes it after the last finished fold.
    """
    examples = in_fixed_order(examples)
    plan = plan_folds(examples, pairs, recipe)
    start = read_manifest(base) if base else Manifest(recipe.family, 0, encoders=DEFAULT_ENCODERS, start_only=True)
    require_regions(examples, start)
    signature = signature_of([[e.meme.fingerprint for e in examples], asdict(plan), recipe.as_dict(), asdict(start)])
    if finished := resume(out_folder, signature):
        return finished

    fine_tuning = start.network.get("architecture") == "paper-uniter"
    own_encoders = start.encoders if fine_tuning else _encoders_for_new_members(start)
    encoders = [open_encoder(spec, base) for spec in own_encoders]
    table = FeatureTable(encoders, [example.meme for example in examples], FeatureCache(cache_folder), on_progress)
    part = None if fine_tuning or start.start_only else base
    inherited, unseen = [], np.ones(len(examples), dtype=bool)
    if part:
        inherited, unseen = [logits_of(part, examples, cache_folder, ignore_progress)], unseen_by(part, examples)
    slopes, bias = calibrate([term[unseen] for term in inherited], plan.labels[unseen])
    offsets = np.zeros(len(examples)) if fine_tuning else bias + _sum(slopes, inherited, len(examples))

    network = start.network if fine_tuning else _small_network(recipe, table)
    starts = [member_file(base, i) for i in range(start.members)] if base and fine_tuning else []
    run = Run(table, plan, offsets, recipe, network, starts, out_folder, on_progress)
    logits = run.train_members()

    weights = np.full(len(plan.folds), 1 / len(plan.folds))
    if recipe.ensemble_weights == "evolution":
        development = plan.development
        weights = search_weights(
            (offsets[:, None] + logits)[development], plan.labels[development], recipe, on_progress
        )
    on_progress(Progress("calibrating", 1, 1))
    # A base that has seen a meme is too sure of it, so such memes count only if there are too few others.
    fair = unseen if _can_judge(plan.labels[unseen]) else np.ones_like(unseen)
    terms = [*inherited, weighted_logits(logits, weights)]
    slopes, bias = calibrate([term[fair] for term in terms], plan.labels[fair])
    proba = expit(bias + _sum(slopes, terms, len(examples)))

    if base:
        _inherit(base, out_folder, own_encoders, as_part=part is not None)
    write_json(out_folder / OUT_OF_FOLD_FILE, {e.key: round(p, 6) for e, p in zip(examples, proba, strict=True)})
    threshold, quality = judge(plan.labels[fair], proba[fair], plan.groups[fair].tolist(), recipe)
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
    return finish(manifest, examples, out_folder)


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


def _sum(slopes: Sequence[float], terms: Sequence[np.ndarray], size: int) -> np.ndarray:
    return sum((slope * term for slope, term in zip(slopes, terms, strict=True)), np.zeros(size))


def _can_judge(labels: np.ndarray) -> bool:
    return len(labels) >= MIN_LABELS and 0 < labels.sum() < len(labels)


def _inherit(base: Path, folder: Path, encoders: Sequence[EncoderSpec], *, as_part: bool) -> None:
    """Copy in what the version needs of its base, so that it opens after the base is replaced."""
    if as_part:
        copy_version(base, part_folder(folder, 0))
        return
    write_json(folder / TRAINED_ON_FILE, sorted(read_trained_on(base)))
    for adapter in [spec.adapter for spec in encoders if spec.adapter]:
        shutil.copyfile(find_adapter(adapter, base), folder / adapter)
