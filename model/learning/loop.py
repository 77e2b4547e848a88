"""The one training loop, for any member."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from model.errors import ModelError
from model.hardware import device
from model.learning.folds import Fold, Plan
from model.learning.table import FeatureTable
from model.metrics import auroc
from model.networks.members import Member
from model.recipe import Recipe

MIN_GAIN = 0.001
MAX_GRADIENT_NORM = 5.0
PREDICTED_AT_ONCE = 64


@dataclass(frozen=True)
class Epoch:
    loss: float
    validation_auroc: float | None


@dataclass(frozen=True)
class Lesson:
    """What one member is to learn: the part of the labels that `offsets` (logits, one for each example) miss."""

    table: FeatureTable
    plan: Plan
    fold: Fold
    offsets: np.ndarray
    recipe: Recipe

    @property
    def pairs(self) -> np.ndarray:
        return self.plan.pairs[self.fold.train[self.plan.pairs].all(axis=1)]

    @property
    def repeats(self) -> np.ndarray:
        """How often each example is seen in an epoch."""
        repeats = self.fold.train.astype(int)
        repeats[self.pairs.ravel()] = self.recipe.confounder_repeats
        return repeats


def fit_member(
    member: Member,
    lesson: Lesson,
    *,
    learning_rate: float,
    random: np.random.Generator,
    on_epoch: Callable[[Epoch], None],
    on_step: Callable[[], None],
) -> None:
    """With patience, the member ends with the weights of its best epoch."""
    recipe, validation = lesson.recipe, np.flatnonzero(lesson.fold.validation)
    rows = np.repeat(np.arange(len(lesson.offsets)), lesson.repeats)
    per_update = recipe.batch_size * recipe.accumulation
    optimizer = _optimizer(member, learning_rate, recipe.weight_decay)
    updates = recipe.epochs * math.ceil(len(rows) / per_update)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda done: rate_share(done, recipe.warmup_steps, updates))
    best, best_weights, idle = -math.inf, None, 0
    for _ in range(recipe.epochs):
        member.train()
        partners = draw_partners(lesson, random) if recipe.ranking_weight else None
        total = 0.0
        for update in _chunks(random.permutation(rows), per_update):
            for batch in _chunks(update, recipe.batch_size):
                loss = _loss(member, lesson, batch, partners) * len(batch)
                (loss / len(update)).backward()
                total += loss.item()
            if not math.isfinite(total):
                raise ModelError("Training diverged. Lower the learning rate and try again.")
            torch.nn.utils.clip_grad_norm_(member.parameters(), MAX_GRADIENT_NORM, foreach=True)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            on_step()
        logits = lesson.offsets[validation] + predict(member, lesson.table, validation)
        quality = auroc(lesson.plan.labels[validation], logits)
        on_epoch(Epoch(total / len(rows), quality))
        if recipe.patience and quality is not None:
            idle = 0 if quality >= best + MIN_GAIN else idle + 1
            if quality > best:
                best, best_weights = quality, {name: value.clone() for name, value in member.state_dict().items()}
            if idle >= recipe.patience:
                break
    if best_weights:
        member.load_state_dict(best_weights)


@torch.no_grad()
def predict(member: Member, table: FeatureTable, rows: np.ndarray) -> np.ndarray:
    member.eval()
    return torch.cat([member(table.batch(batch)) for batch in _chunks(rows, PREDICTED_AT_ONCE)]).cpu().numpy()


def rate_share(done: int, warmup: int, updates: int) -> float:
    """A linear rise, then half a cosine. A short run spends at most half of its updates warming up."""
    warmup = min(warmup, updates // 2)
    if done < warmup:
        return (done + 1) / warmup
    return (1 + math.cos(math.pi * (done - warmup) / (updates - warmup))) / 2


def draw_partners(lesson: Lesson, random: np.random.Generator) -> np.ndarray:
    """For each example a training meme of the other label: one of its confounders where it has any."""
    labels = lesson.plan.labels
    partners = np.arange(len(labels))
    for label in (0, 1):
        if len(others := np.flatnonzero(lesson.fold.train & (labels != label))):
            partners[labels == label] = random.choice(others, (labels == label).sum())
    for hateful, benign in random.permutation(lesson.pairs):
        partners[hateful], partners[benign] = benign, hateful
    return partners


def _loss(member: Member, lesson: Lesson, batch: np.ndarray, partners: np.ndarray | None) -> Tensor:
    recipe = lesson.recipe
    rows = batch if partners is None else np.r_[batch, partners[batch]]
    logits = member(lesson.table.batch(rows)) + _tensor(lesson.offsets[rows])
    own, labels = logits[: len(batch)], _tensor(lesson.plan.labels[batch])
    loss = binary_cross_entropy_with_logits(own, labels, pos_weight=own.new_tensor(recipe.hateful_weight))
    if partners is not None:
        lead = (2 * labels - 1) * (own.sigmoid() - logits[len(batch) :].sigmoid())
        loss = loss + recipe.ranking_weight * (recipe.ranking_margin - lead).clamp(min=0).mean()
    return loss + member.auxiliary_loss()


def _optimizer(member: Member, learning_rate: float, weight_decay: float) -> torch.optim.Optimizer:
    matrices = [parameter for parameter in member.parameters() if parameter.dim() > 1]
    gains_and_biases = [parameter for parameter in member.parameters() if parameter.dim() <= 1]
    groups = [{"params": matrices, "weight_decay": weight_decay}, {"params": gains_and_biases, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, learning_rate, fused=True)


def _chunks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _tensor(values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=device())
