"""Making a version by training members on labelled memes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from memeaudit.model import metrics
from memeaudit.model.api.categories import check_categories, classes_of, targets_of
from memeaudit.model.api.contract import is_flagged
from memeaudit.model.api.inputs import MIN_LABELS, Example, LabelledText, MemeInput, OnStep, Progress
from memeaudit.model.api.recipe import NO_CATEGORIES, Recipe
from memeaudit.model.encoders.catalogue import open_encoder
from memeaudit.model.language.vocabulary import DEFAULT_VOCABULARY
from memeaudit.model.networks.architectures import describe_network, with_options
from memeaudit.model.storage.files import write_json
from memeaudit.model.storage.manifest import OUT_OF_FOLD_CATEGORIES_FILE, OUT_OF_FOLD_FILE, Manifest, read_manifest
from memeaudit.model.training import versions
from memeaudit.model.training.calibration import calibrate, evolve_weights, weighted_logits
from memeaudit.model.training.cross_validation import CrossValidation
from memeaudit.model.training.folds import plan_folds
from memeaudit.model.training.loop import MemberTask
from memeaudit.model.training.starting_point import StartingPoint
from memeaudit.model.training.table import FeatureTable


def train(
    examples: Sequence[Example],
    *,
    pairs: Sequence[tuple[str, str]] = (),
    unlabelled: Sequence[MemeInput] = (),
    auxiliary: Sequence[LabelledText] = (),
    vocabulary: Sequence[str] = DEFAULT_VOCABULARY,
    leniency: Mapping[str, float] | None = None,
    recipe: Recipe,
    out_folder: Path,
    cache_folder: Path,
    base: Path | None = None,
    on_progress: OnStep = versions.ignore_progress,
) -> Manifest:
    """Train one member for each fold and write the version to `out_folder`. `pairs` are (hateful key, benign key).

    If `base` holds the paper's checkpoints, the family `uniter` fine-tunes them. Any other base becomes a part of the
    new version, whose members learn what its score misses; a family of one modality takes only its encoders.
    `unlabelled` memes serve the warm-up, and `vocabulary` the object tags. An exception from `on_progress` stops the
    run, and the same call resumes it after the last finished fold.

    `leniency` gives, by key, how many logits more readily an example's source says "hateful" than the version should.
    The version then learns how that source ranks its memes, but not how many of them it calls hateful.
    """
    examples = versions.in_fixed_order(examples)
    plan, start = plan_folds(examples, pairs, recipe), StartingPoint(base, recipe, vocabulary)
    recipe.check_run(on_checkpoints=start.manifest.holds_checkpoints, auxiliary=bool(auxiliary))
    if start.needs_regions:
        versions.require_regions(examples, start.manifest)
    named = [example.categories if example.label else () for example in examples]
    categories = [] if recipe.categories == NO_CATEGORIES else check_categories(named, recipe.categories)
    memes = [example.meme for example in examples]
    memes += sorted(unlabelled, key=lambda meme: meme.fingerprint) if recipe.warm_up_epochs else []
    data = [[meme.fingerprint for meme in memes], named, list(auxiliary), asdict(plan)]
    shifts = np.array([(leniency or {}).get(example.key, 0.0) for example in examples])
    data += [shifts] if leniency else []
    signature = versions.signature_of([data, recipe.as_dict(), asdict(start.manifest), [*map(asdict, start.encoders)]])
    if finished := versions.resume(out_folder, signature):
        return finished

    table = FeatureTable([open_encoder(spec, base) for spec in start.encoders], memes, cache_folder, on_progress)
    part = start.copy_into(out_folder)
    inherited = [versions.logits_of(part, examples, cache_folder, versions.ignore_progress)] if part else []
    unseen = versions.unseen_by(part, examples) if part else np.ones(len(examples), dtype=bool)
    offsets = (
        np.zeros(len(examples)) if start.checkpoints else _calibrated(inherited, plan.labels, unseen & plan.trusted)[2]
    )
    offsets = offsets + shifts

    network = start.manifest.network if start.checkpoints else describe_network(recipe, table.widths)
    targets = targets_of(named, categories) if categories else None
    text_task = _auxiliary_task(auxiliary, table, cache_folder, on_progress) if auxiliary else None
    settings = replace(recipe, learning_rate=recipe.fine_tuning_rate) if start.checkpoints else recipe
    tasks = [MemberTask(table, plan, fold, offsets, settings, targets, text_task) for fold in plan.folds]
    run = CrossValidation(tasks, with_options(network, recipe, categories), start.checkpoints, out_folder, on_progress)
    manifest = _weigh_and_measure(run, run.train_members(), examples, inherited, shifts, unseen, categories)

    counts = {
        "pairs": len(plan.pairs),
        "development": int(plan.development.sum()),
        "seen_by_base": int((~unseen).sum()),
        "model_labelled": int((~plan.trusted).sum()),
        "unlabelled": len(memes) - len(examples),
        "auxiliary_texts": len(text_task[1]) if text_task else 0,
    }
    encoders = list(dict.fromkeys(start.encoders + (read_manifest(part).encoders if part else [])))
    manifest = replace(manifest, encoders=encoders, needs_regions=start.needs_regions, recipe=recipe.as_dict())
    return versions.write_version(replace(manifest, data={"signature": signature, **counts}), examples, out_folder)


def _auxiliary_task(
    rows: Sequence[LabelledText], like: FeatureTable, cache_folder: Path, on_progress: OnStep
) -> tuple[FeatureTable, np.ndarray]:
    named = [row.classes for row in rows]
    targets = targets_of(named, check_categories(named, "the auxiliary task", "texts"))
    texts = [MemeInput(row.text) for row, shares in zip(rows, targets, strict=True) if shares.any()]
    return FeatureTable(like.encoders, texts, cache_folder, on_progress), targets[targets.any(axis=1)]


def _calibrated(
    terms: list[np.ndarray], labels: np.ndarray, rows: np.ndarray, shifts: np.ndarray | float = 0.0
) -> tuple[list[float], float, np.ndarray]:
    """The slopes and the bias, fitted on `rows`, and the logits that they give every example."""
    slopes, bias = calibrate([term[rows] for term in terms], labels[rows], shifts)
    return slopes, bias, bias + sum(map(np.multiply, slopes, terms, strict=True), np.zeros(len(labels)))


def _member_weights(task: MemberTask, logits: np.ndarray, on_progress: OnStep) -> np.ndarray:
    if task.recipe.ensemble_weights == "equal":
        return np.full(logits.shape[1], 1 / logits.shape[1])
    rows = task.plan.development & task.plan.trusted
    return evolve_weights((task.offsets[:, None] + logits)[rows], task.plan.labels[rows], task.recipe, on_progress)


def _weigh_and_measure(
    run: CrossValidation,
    outputs: np.ndarray,
    examples: Sequence[Example],
    inherited: list[np.ndarray],
    shifts: np.ndarray,
    unseen: np.ndarray,
    categories: list[str],
) -> Manifest:
    """Weights, calibration, threshold and metrics, all from the members' out-of-fold `outputs`."""
    plan, recipe = run.tasks[0].plan, run.tasks[0].recipe
    weights = _member_weights(run.tasks[0], outputs[..., 0], run.on_progress)
    run.on_progress(Progress("calibrating", 1, 1))
    # A base that has seen a meme is too sure of it, so such memes count only if there are too few others.
    unseen = unseen & plan.trusted
    fair = unseen if unseen.sum() >= MIN_LABELS and len(set(plan.labels[unseen])) == 2 else plan.trusted
    slopes, bias, logits = _calibrated(
        [*inherited, weighted_logits(outputs[..., 0], weights)], plan.labels, fair, shifts[fair]
    )
    proba, keys = expit(logits), [example.key for example in examples]
    write_json(run.folder / OUT_OF_FOLD_FILE, {key: round(p, 6) for key, p in zip(keys, proba, strict=True)})
    threshold, quality = versions.choose_threshold_and_measure(
        plan.labels[fair], proba[fair], plan.groups[fair].tolist(), recipe
    )
    if len(plan.pairs):
        quality["pair_accuracy"] = asdict(metrics.pair_accuracy(*proba[plan.pairs.T]))
    if categories:
        suggested = [categories[best] for best in np.nanmean(outputs[..., 1:], axis=1).argmax(axis=1)]
        write_json(run.folder / OUT_OF_FOLD_CATEGORIES_FILE, dict(zip(keys, suggested, strict=True)))
        quality["categories"] = _category_metrics(examples, is_flagged(proba, threshold), suggested, fair)
    return Manifest(
        family=recipe.family,
        members=len(weights),
        threshold=threshold,
        network=run.network,
        weights=(slopes[-1] * weights).tolist(),
        parts=slopes[:-1],
        bias=bias,
        categories=categories,
        seed=recipe.seed,
        metrics={**quality, "curves": run.curves},
    )


def _category_metrics(
    examples: Sequence[Example], flagged: np.ndarray, suggested: Sequence[str], fair: np.ndarray
) -> dict[str, Any]:
    rows = np.flatnonzero(fair).tolist()
    labels, named = [examples[i].label for i in rows], [examples[i].categories for i in rows]
    counted, true, predicted = classes_of(labels, named, flagged[rows].tolist(), [suggested[i] for i in rows])
    summary = metrics.summarise_classes(true, predicted, groups=[examples[rows[i]].group for i in counted])
    return versions.stored_metrics(len(counted), summary)
