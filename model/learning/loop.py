"""The one training loop, for any member."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from model.errors import ModelError
from model.hardware import device
from model.learning.folds import Fold, Plan
from model.learning.side_tasks import TextTask, WarmUp
from model.learning.table import FeatureTable
from model.metrics import auroc
from model.networks.members import Member, SmallUniter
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
    """What one member is to learn: the part of the labels that `offsets` (logits, one for each example) miss.

    `table` holds the examples and then any unlabelled memes. `categories` (examples, categories) and the second half of
    `auxiliary` (texts, classes) hold shares, as `targets_of` gives them.
    """

    table: FeatureTable
    plan: Plan
    fold: Fold
    offsets: np.ndarray
    recipe: Recipe
    categories: np.ndarray | None = None
    auxiliary: tuple[FeatureTable, np.ndarray] | None = None

    @cached_property
    def category_targets(self) -> np.ndarray:
        """Of the training memes only. A rare category counts more, or it would never be suggested."""
        assert self.categories is not None
        targets = self.categories * self.fold.train[:, None]
        weighed = targets / np.sqrt(targets.sum(axis=0).clip(min=1))
        return weighed * targets.sum() / max(weighed.sum(), 1e-9)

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
    if recipe.warm_up_epochs:
        _warm_up(member, lesson, learning_rate, random, on_step)
    text_task = TextTask(member, *lesson.auxiliary) if lesson.auxiliary else None
    descent = _Descent(member, text_task, recipe, learning_rate, recipe.epochs, len(rows), on_step)
    partners = None

    def loss_of(batch: np.ndarray) -> Tensor:
        loss = _loss(member, lesson, batch, partners)
        descent.train_adversary()
        loss = loss + recipe.fusion_weight * member.fusion_loss()
        return loss + recipe.auxiliary_weight * text_task.loss(member, len(batch), random) if text_task else loss

    best, best_weights, idle = -math.inf, None, 0
    for _ in range(recipe.epochs):
        partners = draw_partners(lesson, random) if recipe.ranking_weight else None
        loss = descent.epoch(random.permutation(rows), loss_of)
        logits = lesson.offsets[validation] + predict(member, lesson.table, validation)[:, 0]
        quality = auroc(lesson.plan.labels[validation], logits)
        on_epoch(Epoch(loss, quality))
        if recipe.patience and quality is not None:
            idle = 0 if quality >= best + MIN_GAIN else idle + 1
            if quality > best:
                best, best_weights = quality, {name: value.clone() for name, value in member.state_dict().items()}
            if idle >= recipe.patience:
                break
    if best_weights:
        member.load_state_dict(best_weights)


def _warm_up(
    member: Member, lesson: Lesson, learning_rate: float, random: np.random.Generator, on_step: Callable[[], None]
) -> None:
    """On the member's training memes and the unlabelled ones."""
    assert isinstance(member, SmallUniter)
    rows = np.r_[np.flatnonzero(lesson.fold.train), np.arange(len(lesson.offsets), len(lesson.table.memes))]
    tasks, epochs = WarmUp(member, lesson.table), lesson.recipe.warm_up_epochs
    descent = _Descent(member, tasks, lesson.recipe, learning_rate, epochs, len(rows), on_step)
    for _ in range(epochs):
        descent.epoch(random.permutation(rows), lambda batch: tasks.loss(member, batch))


class _Descent:
    """Gradient descent on a member and the `heads` of a side task, for a known number of epochs."""

    def __init__(
        self,
        member: Member,
        heads: nn.Module | None,
        recipe: Recipe,
        learning_rate: float,
        epochs: int,
        rows: int,
        on_step: Callable[[], None],
    ) -> None:
        self.member, self.on_step, self.adversary = member, on_step, member.adversary()
        self.batch_size, self.per_update = recipe.batch_size, recipe.batch_size * recipe.accumulation
        opposed = list(self.adversary.network.parameters()) if self.adversary else []
        everything = [*member.parameters(), *(heads.parameters() if heads else ())]
        self.parameters = [parameter for parameter in everything if not any(parameter is other for other in opposed)]
        self.optimizer = _optimizer(self.parameters, learning_rate, recipe.weight_decay)
        if self.adversary:
            self.opposing = _optimizer(opposed, learning_rate, recipe.weight_decay)
        updates = epochs * math.ceil(rows / self.per_update)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, lambda done: rate_share(done, recipe.warmup_steps, updates)
        )

    def epoch(self, rows: np.ndarray, loss_of: Callable[[np.ndarray], Tensor]) -> float:
        """Gives the mean loss."""
        self.member.train()
        total = 0.0
        for update in _chunks(rows, self.per_update):
            for batch in _chunks(update, self.batch_size):
                loss = loss_of(batch) * len(batch)
                (loss / len(update)).backward()
                total += loss.item()
            if not math.isfinite(total):
                raise ModelError("Training diverged. Lower the learning rate and try again.")
            torch.nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM, foreach=True)
            self.optimizer.step()
            self.schedule.step()
            self.optimizer.zero_grad()
            self.on_step()
        return total / len(rows)

    def train_adversary(self) -> None:
        """One update on the member's last forward pass, at the member's present learning rate."""
        if self.adversary:
            for group in self.opposing.param_groups:
                group["lr"] = self.schedule.get_last_lr()[0]
            self.opposing.zero_grad()
            self.adversary.loss().backward()
            self.opposing.step()


@torch.no_grad()
def predict(member: Member, table: FeatureTable, rows: np.ndarray) -> np.ndarray:
    """The member's `outputs` for these rows."""
    member.eval()
    return torch.cat([member.outputs(table.batch(batch)) for batch in _chunks(rows, PREDICTED_AT_ONCE)]).cpu().numpy()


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
    outputs = member.outputs(lesson.table.batch(rows))
    logits = outputs[:, 0] + _tensor(lesson.offsets[rows])
    own, labels = logits[: len(batch)], _tensor(lesson.plan.labels[batch])
    loss = binary_cross_entropy_with_logits(own, labels, pos_weight=own.new_tensor(recipe.hateful_weight))
    if partners is not None:
        lead = (2 * labels - 1) * (own.sigmoid() - logits[len(batch) :].sigmoid())
        loss = loss + recipe.ranking_weight * (recipe.ranking_margin - lead).clamp(min=0).mean()
    if lesson.categories is not None:
        likelihoods = outputs[: len(batch), 1:].log_softmax(dim=1)
        loss = loss - (_tensor(lesson.category_targets[batch]) * likelihoods).sum(dim=1).mean()
    return loss


def _optimizer(parameters: Sequence[nn.Parameter], learning_rate: float, weight_decay: float) -> torch.optim.Optimizer:
    matrices = [parameter for parameter in parameters if parameter.dim() > 1]
    gains_and_biases = [parameter for parameter in parameters if parameter.dim() <= 1]
    groups = [{"params": matrices, "weight_decay": weight_decay}, {"params": gains_and_biases, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, learning_rate, fused=True)


def _chunks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _tensor(values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=device())
