"""Ensemble weights and calibration. Logits are (memes, members), NaN where the member trained on the meme."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata

from memeaudit.model.api.inputs import OnStep, Progress
from memeaudit.model.api.recipe import Recipe

MAX_WEIGHT = 4.0
RESTART_AFTER = 50
SLOPE_PRIOR_STD = 0.35
BIAS_PRIOR_STD = 1.0


def weighted_logits(logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(..., memes) for weights (..., members). An absent member has no vote; if all others weigh 0 they count alike."""
    weights = weights + 1e-9
    return (weights @ np.nan_to_num(logits).T) / (weights @ ~np.isnan(logits).T)


def evolve_weights(logits: np.ndarray, labels: np.ndarray, recipe: Recipe, on_progress: OnStep) -> np.ndarray:
    """The search of Lippe et al. (2020) for the highest AUROC. The weights sum to 1, and are equal unless beaten."""
    members, hateful = logits.shape[1], labels == 1
    best = np.ones(members)
    if hateful.all() or not hateful.any():
        return best / members
    random, population = np.random.default_rng(recipe.seed), recipe.population

    def fitness(individuals: np.ndarray) -> np.ndarray:
        ranks = rankdata(weighted_logits(logits, individuals), axis=1)
        return (ranks[:, hateful].mean(axis=1) - (hateful.sum() + 1) / 2) / (~hateful).sum()

    def initial_population() -> np.ndarray:
        merit = fitness(np.eye(members))
        merit = merit - merit.min() + 0.01
        centres = np.where(np.arange(population)[:, None] % 2, 1.0, merit / merit.mean())
        return random.normal(centres, 0.3).clip(0, MAX_WEIGHT)

    def tournaments(scores: np.ndarray) -> np.ndarray:
        entrants = random.integers(len(scores), size=(population, 3))
        return entrants[np.arange(population), scores[entrants].argmax(axis=1)]

    best_score, idle = fitness(best[None])[0], RESTART_AFTER
    for generation in range(1, recipe.generations + 1):
        if idle >= RESTART_AFTER:
            individuals, idle = initial_population(), 0
            scores = fitness(individuals)
        offspring = _mutate(_crossover(individuals[tournaments(scores)], random), random)
        individuals, scores = np.r_[individuals, offspring], np.r_[scores, fitness(offspring)]
        idle += 1
        if scores.max() > best_score:
            best, best_score, idle = individuals[scores.argmax()], scores.max(), 0
        survivors = tournaments(scores)
        individuals, scores = individuals[survivors], scores[survivors]
        on_progress(Progress("calibrating", generation, recipe.generations))
    return (best + 1e-9) / (best + 1e-9).sum()


def _crossover(parents: np.ndarray, random: np.random.Generator) -> np.ndarray:
    couples = len(parents) // 2
    first, second = parents[:couples], parents[couples : 2 * couples]
    swapped = (random.random((couples, 1)) < 0.5) & (random.random(first.shape) < 0.5)
    return np.r_[np.where(swapped, second, first), np.where(swapped, first, second), parents[2 * couples :]]


def _mutate(individuals: np.ndarray, random: np.random.Generator) -> np.ndarray:
    each, every = (len(individuals), 1), individuals.shape
    stretched = 1 + (individuals - 1) * random.uniform(0.5, 2, each)
    noise = random.normal(0, 1, every) * random.uniform(0.02, 0.2, each) * (random.random(every) < 0.8)
    changed = np.where(random.random(each) < 0.2, stretched, individuals + noise).clip(0, MAX_WEIGHT)
    changed[(changed < 0.2) & (random.random(every) < 0.5)] = 0
    return np.where(random.random(each) < 0.9, changed, individuals)


def calibrate(
    terms: Sequence[np.ndarray], labels: np.ndarray, shifts: np.ndarray | float = 0.0
) -> tuple[list[float], float]:
    """Platt scaling: a slope of at least 0 for each term, and a bias. `shifts` are logits that are given, not fitted.

    A prior holds them near 1 and 0, so that twenty labels adjust a score and two thousand overrule it.
    """
    columns = np.column_stack([*terms, np.ones(len(labels))])
    prior = np.r_[np.ones(len(terms)), 0.0]
    precision = 1 / np.r_[np.full(len(terms), SLOPE_PRIOR_STD), BIAS_PRIOR_STD] ** 2

    def objective(fit: np.ndarray) -> tuple[float, np.ndarray]:
        logits, pull = columns @ fit + shifts, precision * (fit - prior)
        loss = (np.logaddexp(0, logits) - labels * logits).sum() + pull @ (fit - prior) / 2
        return loss, columns.T @ (expit(logits) - labels) + pull

    bounds = [(0, None)] * len(terms) + [(None, None)]
    *slopes, bias = minimize(objective, prior, jac=True, bounds=bounds).x.tolist()
    return slopes, bias
