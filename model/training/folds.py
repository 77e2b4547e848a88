"""Which examples each member trains on, and which of them are confounders."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.model_selection import StratifiedGroupKFold

from memeaudit.model.api.inputs import Example, check_labels
from memeaudit.model.api.recipe import FoldSettings
from memeaudit.model.errors import ModelError

DEVELOPMENT_SHARE = 0.1


@dataclass(frozen=True)
class Fold:
    """Masks over the examples. Those in neither are the development memes that this member is weighed on."""

    train: np.ndarray
    validation: np.ndarray


@dataclass(frozen=True)
class FoldPlan:
    """Examples are named by position. `pairs` (pairs, 2) holds the hateful one first."""

    labels: np.ndarray
    groups: np.ndarray
    pairs: np.ndarray
    development: np.ndarray
    folds: list[Fold]
    trusted: np.ndarray
    """A mask of the examples that are not model-labelled."""


def plan_folds(examples: Sequence[Example], pairs: Sequence[tuple[str, str]], settings: FoldSettings) -> FoldPlan:
    check_labels([example for example in examples if not example.model_labelled])
    trusted = np.array([not example.model_labelled for example in examples])
    labels = np.array([example.label for example in examples])
    confounders = _confounders(examples, pairs, settings)
    groups = _groups(examples, confounders)
    confounders = confounders[trusted[confounders].all(axis=1)]
    random = np.random.default_rng(settings.seed)
    development = _development(examples, groups, trusted, settings, random)
    rows = np.flatnonzero(~development)
    count = min(settings.folds, *(len(set(groups[rows][labels[rows] == label])) for label in (0, 1)))
    if count < 2:
        raise ModelError(
            "Training needs at least two unrelated hateful memes and two unrelated others outside the development set. "
            "Memes that share a caption or a picture count as one. Label more memes and try again."
        )
    folds: list[Fold] = []
    half = np.zeros_like(development)
    with warnings.catch_warnings(action="ignore"):  # It warns when a class has fewer memes than there are folds.
        splits = StratifiedGroupKFold(count, shuffle=True, random_state=settings.seed).split(
            rows, labels[rows], groups[rows]
        )
        for held_out in [held_out for _, held_out in splits if len(held_out)]:
            if settings.development == "half":
                # Two members in a row take opposite halves, so every development meme is held out from some.
                half = development & ~half if len(folds) % 2 else _share_of(groups, development, 0.5, random)
            validation = np.isin(np.arange(len(examples)), rows[held_out])
            folds.append(Fold(train=(~development & ~validation) | half, validation=validation))
    return FoldPlan(labels, groups, confounders, development, folds, trusted)


def _confounders(examples: Sequence[Example], pairs: Sequence[tuple[str, str]], settings: FoldSettings) -> np.ndarray:
    position = {example.key: i for i, example in enumerate(examples)}
    found = {(position[hateful], position[benign]) for hateful, benign in pairs if {hateful, benign} <= position.keys()}
    if settings.confounders == "same-caption":
        by_caption = defaultdict(list)
        for i, example in enumerate(examples):
            if example.caption_key:
                by_caption[example.caption_key].append(i)
        pictures = [example.meme.picture_key or example.meme.regions_file for example in examples]
        found |= {(i, j) for same in by_caption.values() for i in same for j in same if pictures[i] != pictures[j]}
    kept = sorted((i, j) for i, j in found if (examples[i].label, examples[j].label) == (1, 0))
    return np.array(kept, dtype=int).reshape(-1, 2)


def _groups(examples: Sequence[Example], pairs: np.ndarray) -> np.ndarray:
    joined = DisjointSet(example.group for example in examples)
    for hateful, benign in pairs:
        joined.merge(examples[hateful].group, examples[benign].group)
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(joined[example.group], len(numbers)) for example in examples])


def _development(
    examples: Sequence[Example],
    groups: np.ndarray,
    trusted: np.ndarray,
    settings: FoldSettings,
    random: np.random.Generator,
) -> np.ndarray:
    """The development set with all that shares a group with it. Data with no such split gets one drawn."""
    if settings.development == "folds":
        return np.zeros(len(examples), dtype=bool)
    marked = np.array([example.in_development_set for example in examples])
    if marked.any() and not marked[trusted].all():
        return np.isin(groups, groups[marked])
    return _share_of(groups, trusted, DEVELOPMENT_SHARE, random)


def _share_of(groups: np.ndarray, among: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    shuffled = random.permutation(np.unique(groups[among]))
    return np.isin(groups, shuffled[: round(share * len(shuffled))])
