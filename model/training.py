"""Making a version: by training members on labelled memes, or by combining versions."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from model import metrics
from model.categories import check_categories, classes_of, targets_of
from model.encoders.base import Encoder
from model.encoders.catalogue import DEFAULT_ENCODERS, VGG, find_adapter, open_encoder
from model.encoders.parts import PARTS
from model.feature_cache import FeatureCache
from model.files import write_json
from model.inputs import MIN_LABELS, Example, LabelledText, MemeInput, Progress
from model.language.encoders import cleaned, entities_spec, tags_spec
from model.language.vocabulary import DEFAULT_VOCABULARY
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
    MANIFEST_FILE,
    OUT_OF_FOLD_CATEGORIES_FILE,
    OUT_OF_FOLD_FILE,
    TRAINED_ON_FILE,
    EncoderSpec,
    Manifest,
    member_file,
    part_folder,
    read_manifest,
    read_trained_on,
)
from model.networks.architectures import describe_network, with_options
from model.recipe import NO_CATEGORIES, TRANSFORMERS, UNIMODAL, Recipe

__all__ = ["Progress", "combine", "train"]


def train(
    examples: Sequence[Example],
    *,
    pairs: Sequence[tuple[str, str]] = (),
    unlabelled: Sequence[MemeInput] = (),
    auxiliary: Sequence[LabelledText] = (),
    vocabulary: Sequence[str] = DEFAULT_VOCABULARY,
    recipe: Recipe,
    out_folder: Path,
    cache_folder: Path,
    base: Path | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Manifest:
    """Train one member for each fold and write the version to `out_folder`. `pairs` are (hateful key, benign key).

    If `base` holds the paper's checkpoints, the family `uniter` fine-tunes them. Any other base becomes a part of the
    new version, whose members learn what its score misses; a family of one modality takes only its encoders.
    `unlabelled` memes serve the warm-up, and `vocabulary` the object tags. An exception from `on_progress` stops the
    run, and the same call resumes it after the last finished fold.
    """
    examples = in_fixed_order(examples)
    plan = plan_folds(examples, pairs, recipe)
    start = read_manifest(base) if base else Manifest(recipe.family, 0, encoders=DEFAULT_ENCODERS, start_only=True)
    recipe.check_run(on_checkpoints=start.holds_checkpoints, auxiliary=bool(auxiliary))
    fine_tuning = start.holds_checkpoints and recipe.family == "uniter"
    part = None if fine_tuning or start.start_only or recipe.family in UNIMODAL else base
    if fine_tuning or part:
        require_regions(examples, start)
    named = [example.categories if example.label else () for example in examples]
    categories = [] if recipe.categories == NO_CATEGORIES else check_categories(named, recipe.categories)
    memes = [example.meme for example in examples]
    memes += sorted(unlabelled, key=lambda meme: meme.fingerprint) if recipe.warm_up_epochs else []
    own_encoders = start.encoders if fine_tuning else _encoders_for_new_members(start, recipe, vocabulary)
    data = [[meme.fingerprint for meme in memes], named, list(auxiliary), asdict(plan)]
    signature = signature_of([data, recipe.as_dict(), asdict(start), [*map(asdict, own_encoders)]])
    if finished := resume(out_folder, signature):
        return finished

    encoders = [open_encoder(spec, base) for spec in own_encoders]
    table = FeatureTable(encoders, memes, FeatureCache(cache_folder), on_progress)
    inherited, unseen = [], np.ones(len(examples), dtype=bool)
    if part:
        part = _copy_as_part(part, out_folder, cleaning=recipe.text_cleaning == "on")
        inherited, unseen = [logits_of(part, examples, cache_folder, ignore_progress)], unseen_by(part, examples)
    slopes, bias = calibrate([term[unseen] for term in inherited], plan.labels[unseen])
    offsets = np.zeros(len(examples)) if fine_tuning else bias + _sum(slopes, inherited, len(examples))

    network = with_options(start.network if fine_tuning else describe_network(recipe, table.widths), recipe, categories)
    starts = [member_file(base, i) for i in range(start.members)] if base and fine_tuning else []
    targets = targets_of(named, categories) if categories else None
    text_task = _text_task(auxiliary, encoders, cache_folder, on_progress) if auxiliary else None
    run = Run(table, plan, offsets, recipe, network, starts, out_folder, on_progress, targets, text_task)
    outputs = run.train_members()
    logits = outputs[..., 0]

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

    if base and not part:
        _inherit(base, out_folder, own_encoders)
    write_json(out_folder / OUT_OF_FOLD_FILE, {e.key: round(p, 6) for e, p in zip(examples, proba, strict=True)})
    threshold, quality = judge(plan.labels[fair], proba[fair], plan.groups[fair].tolist(), recipe)
    if len(plan.pairs):
        quality["pair_accuracy"] = asdict(metrics.pair_accuracy(*proba[plan.pairs.T]))
    if categories:
        suggested = [categories[best] for best in np.nanmean(outputs[..., 1:], axis=1).argmax(axis=1)]
        write_json(
            out_folder / OUT_OF_FOLD_CATEGORIES_FILE, dict(zip([e.key for e in examples], suggested, strict=True))
        )
        quality["categories"] = _judge_categories(examples, proba >= threshold, suggested, fair)
    manifest = Manifest(
        family=recipe.family,
        members=len(weights),
        threshold=threshold,
        encoders=list(dict.fromkeys(own_encoders + (read_manifest(part).encoders if part else []))),
        network=network,
        weights=(slopes[-1] * weights).tolist(),
        parts=slopes[:-1],
        bias=bias,
        needs_regions=start.needs_regions and (fine_tuning or part is not None),
        categories=categories,
        recipe=recipe.as_dict(),
        seed=recipe.seed,
        data={
            "signature": signature,
            "pairs": len(plan.pairs),
            "development": int(plan.development.sum()),
            "seen_by_base": int((~unseen).sum()),
            "unlabelled": len(memes) - len(examples),
            "auxiliary_texts": len(text_task[1]) if text_task else 0,
        },
        metrics={**quality, "curves": run.curves},
    )
    return finish(manifest, examples, out_folder)


def _encoders_for_new_members(start: Manifest, recipe: Recipe, vocabulary: Sequence[str]) -> list[EncoderSpec]:
    """The base's own where it has them, so that a meme is still encoded only once."""
    picture, caption, words, vgg = (
        next((replace(spec, cleaned=False) for spec in start.encoders if spec.kind == default.kind), default)
        for default in (*DEFAULT_ENCODERS, VGG)
    )
    extras = [entities_spec(words)] if recipe.entities == "on" else []
    extras += [tags_spec(picture, vocabulary)] if recipe.object_tags == "on" else []
    extras += [vgg] if recipe.picture_encoder == "vgg" else []
    if recipe.family not in (*TRANSFORMERS, "picture-only"):
        extras += [replace(words, kind=f"words/{part}") for part in PARTS]
    specs = [picture, caption, words, *extras]
    return _reading_cleaned(specs) if recipe.text_cleaning == "on" else specs


def _text_task(
    rows: Sequence[LabelledText], encoders: Sequence[Encoder], cache_folder: Path, on_progress: OnProgress
) -> tuple[FeatureTable, np.ndarray]:
    named = [row.classes for row in rows]
    targets = targets_of(named, check_categories(named, "the auxiliary task", "texts"))
    texts = [MemeInput(row.text) for row, shares in zip(rows, targets, strict=True) if shares.any()]
    return FeatureTable(encoders, texts, FeatureCache(cache_folder), on_progress), targets[targets.any(axis=1)]


def _judge_categories(
    examples: Sequence[Example], flagged: np.ndarray, suggested: Sequence[str], fair: np.ndarray
) -> dict[str, Any]:
    rows = np.flatnonzero(fair).tolist()
    labels, named = [examples[i].label for i in rows], [examples[i].categories for i in rows]
    counted, true, predicted = classes_of(labels, named, flagged[rows].tolist(), [suggested[i] for i in rows])
    summary = metrics.summarise_classes(true, predicted, groups=[examples[rows[i]].group for i in counted])
    return {"n": len(counted), **{name: asdict(estimate) for name, estimate in summary.items()}}


def _sum(slopes: Sequence[float], terms: Sequence[np.ndarray], size: int) -> np.ndarray:
    return sum((slope * term for slope, term in zip(slopes, terms, strict=True)), np.zeros(size))


def _can_judge(labels: np.ndarray) -> bool:
    return len(labels) >= MIN_LABELS and 0 < labels.sum() < len(labels)


def _copy_as_part(base: Path, folder: Path, *, cleaning: bool) -> Path:
    """With `cleaning` the copy reads cleaned text too, or disguised words would still fool its share of the score."""
    copy_version(base, part := part_folder(folder, 0))
    for inner in [file.parent for file in part.rglob(MANIFEST_FILE) if cleaning]:
        manifest = read_manifest(inner)
        replace(manifest, encoders=_reading_cleaned(manifest.encoders)).write(inner)
    return part


def _reading_cleaned(specs: Sequence[EncoderSpec]) -> list[EncoderSpec]:
    return [cleaned(spec) if spec.kind.startswith(("caption", "words")) else spec for spec in specs]


def _inherit(base: Path, folder: Path, encoders: Sequence[EncoderSpec]) -> None:
    """Copy in what the version needs of its base, so that it opens after the base is replaced."""
    write_json(folder / TRAINED_ON_FILE, sorted(read_trained_on(base)))
    for adapter in [spec.adapter for spec in encoders if spec.adapter]:
        shutil.copyfile(find_adapter(adapter, base), folder / adapter)
