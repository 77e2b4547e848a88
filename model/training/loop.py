"""The one training loop, for any member."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from memeaudit.model.api.inputs import in_slices
from memeaudit.model.api.recipe import OptimizerSettings, Recipe
from memeaudit.model.errors import ModelError
from memeaudit.model.hardware import device, has_fused_optimizer
from memeaudit.model.metrics import auroc
from memeaudit.model.networks.members import Member, SmallUniter
from memeaudit.model.training.folds import Fold, FoldPlan
from memeaudit.model.training.side_tasks import AuxiliaryTask, WarmUpTasks
from memeaudit.model.training.table import FeatureTable

MIN_GAIN = 0.001
MAX_GRADIENT_NORM = 5.0


@dataclass(frozen=True)
class MemberTask:
    """What one member is to learn: the part of the labels that `offsets` (logits, one for each example) miss.

    `table` holds the examples and then any unlabelled memes. `categories` (examples, categories) and the second half of
    `auxiliary` (texts, classes) hold shares, as `targets_of` gives them.
    """

    table: FeatureTable
    plan: FoldPlan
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


def fit_member(member: Member, task: MemberTask, random: np.random.Generator, report: Callable[..., None]) -> None:
    """`report` is called after each update, and with `loss` and `validation_auroc` after each epoch.

    With patience, the member ends with the weights of its best epoch.
    """
    recipe, validation = task.recipe, np.flatnonzero(task.fold.validation)
    rows = np.repeat(np.arange(len(task.offsets)), task.repeats)
    if recipe.warm_up_epochs:
        _warm_up(member, task, random, report)
    text_task = AuxiliaryTask(member, *task.auxiliary) if task.auxiliary else None
    trainer = _Trainer(member, text_task, recipe, len(rows), report)
    partners = None

    def loss_of(batch: np.ndarray) -> Tensor:
        loss = _loss(member, task, batch, partners)
        trainer.train_adversary()
        loss = loss + recipe.fusion_weight * member.fusion_loss()
        return loss + recipe.auxiliary_weight * text_task.loss(member, len(batch), random) if text_task else loss

    best, best_weights, idle = -math.inf, None, 0
    for _ in range(recipe.epochs):
        partners = draw_partners(task, random) if recipe.ranking_weight else None
        loss = trainer.epoch(random.permutation(rows), loss_of)
        logits = task.offsets[validation] + predict(member, task.table, validation)[:, 0]
        trusted = task.plan.trusted[validation]
        quality = auroc(task.plan.labels[validation][trusted], logits[trusted])
        report(loss=loss, validation_auroc=quality)
        if recipe.patience and quality is not None:
            idle = 0 if quality >= best + MIN_GAIN else idle + 1
            if quality > best:
                best, best_weights = quality, {name: value.clone() for name, value in member.state_dict().items()}
            if idle >= recipe.patience:
                break
    if best_weights:
        member.load_state_dict(best_weights)


def _warm_up(member: Member, task: MemberTask, random: np.random.Generator, on_step: Callable[[], None]) -> None:
    """On the member's training memes and the unlabelled ones."""
    assert isinstance(member, SmallUniter)
    rows = np.r_[np.flatnonzero(task.fold.train), np.arange(len(task.offsets), len(task.table.memes))]
    tasks, epochs = WarmUpTasks(member, task.table), task.recipe.warm_up_epochs
    trainer = _Trainer(member, tasks, replace(task.recipe, epochs=epochs), len(rows), on_step)
    for _ in range(epochs):
        trainer.epoch(random.permutation(rows), lambda batch: tasks.loss(member, batch))


class _Trainer:
    """Gradient trainer on a member and the `heads` of a side task, for a known number of epochs."""

    def __init__(
        self, member: Member, heads: nn.Module | None, recipe: OptimizerSettings, rows: int, on_step: Callable[[], None]
    ) -> None:
        self.member, self.on_step, self.adversary = member, on_step, member.adversary()
        self.batch_size, self.per_update = recipe.batch_size, recipe.batch_size * recipe.accumulation
        adversarial = list(self.adversary.network.parameters()) if self.adversary else []
        everything = [*member.parameters(), *(heads.parameters() if heads else ())]
        self.parameters = [
            parameter for parameter in everything if not any(parameter is other for other in adversarial)
        ]
        self.optimizer = _optimizer(self.parameters, recipe)
        if self.adversary:
            self.adversary_optimizer = _optimizer(adversarial, recipe)
        updates = recipe.epochs * math.ceil(rows / self.per_update)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, lambda done: warmup_cosine(done, recipe.warmup_steps, updates)
        )

    def epoch(self, rows: np.ndarray, loss_of: Callable[[np.ndarray], Tensor]) -> float:
        """Gives the mean loss."""
        self.member.train()
        total = 0.0
        for update in in_slices(rows, self.per_update):
            for batch in in_slices(update, self.batch_size):
                loss = loss_of(batch) * len(batch)
                (loss / len(update)).backward()
                total += loss.item()
            if not math.isfinite(total):
                raise ModelError("Training diverged. Lower the learning rate and try again.")
            torch.nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM)
            self.optimizer.step()
            self.schedule.step()
            self.optimizer.zero_grad()
            self.on_step()
        return total / len(rows)

    def train_adversary(self) -> None:
        """One update on the member's last forward pass, at the member's present learning rate."""
        if self.adversary:
            for group in self.adversary_optimizer.param_groups:
                group["lr"] = self.schedule.get_last_lr()[0]
            self.adversary_optimizer.zero_grad()
            self.adversary.loss().backward()
            self.adversary_optimizer.step()


@torch.no_grad()
def predict(member: Member, table: FeatureTable, rows: np.ndarray) -> np.ndarray:
    """The member's `outputs` for these rows."""
    member.eval()
    return torch.cat([member.outputs(table.batch(batch)) for batch in in_slices(rows)]).cpu().numpy()


def warmup_cosine(done: int, warmup: int, updates: int) -> float:
    """A linear rise, then half a cosine. A short run spends at most half of its updates warming up."""
    warmup = min(warmup, updates // 2)
    if done < warmup:
        return (done + 1) / warmup
    return (1 + math.cos(math.pi * (done - warmup) / (updates - warmup))) / 2


def draw_partners(task: MemberTask, random: np.random.Generator) -> np.ndarray:
    """For each example a training meme of the other label: one of its confounders where it has any."""
    labels = task.plan.labels
    partners = np.arange(len(labels))
    for label in (0, 1):
        if len(others := np.flatnonzero(task.fold.train & (labels != label))):
            partners[labels == label] = random.choice(others, (labels == label).sum())
    for hateful, benign in random.permutation(task.pairs):
        partners[hateful], partners[benign] = benign, hateful
    return partners


def _loss(member: Member, task: MemberTask, batch: np.ndarray, partners: np.ndarray | None) -> Tensor:
    recipe = task.recipe
    rows = batch if partners is None else np.r_[batch, partners[batch]]
    outputs = member.outputs(task.table.batch(rows))
    logits = outputs[:, 0] + _tensor(task.offsets[rows])
    own, labels = logits[: len(batch)], _tensor(task.plan.labels[batch])
    loss = binary_cross_entropy_with_logits(own, labels, pos_weight=own.new_tensor(recipe.hateful_weight))
    if partners is not None:
        lead = (2 * labels - 1) * (own.sigmoid() - logits[len(batch) :].sigmoid())
        loss = loss + recipe.ranking_weight * (recipe.ranking_margin - lead).clamp(min=0).mean()
    if task.categories is not None:
        likelihoods = outputs[: len(batch), 1:].log_softmax(dim=1)
        loss = loss - (_tensor(task.category_targets[batch]) * likelihoods).sum(dim=1).mean()
    return loss


def _optimizer(parameters: Sequence[nn.Parameter], recipe: OptimizerSettings) -> torch.optim.Optimizer:
    matrices = [parameter for parameter in parameters if parameter.dim() > 1]
    gains_and_biases = [parameter for parameter in parameters if parameter.dim() <= 1]
    groups: list[dict[str, Any]] = [{"params": matrices}, {"params": gains_and_biases, "weight_decay": 0.0}]
    return torch.optim.AdamW(
        groups, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=has_fused_optimizer()
    )


def _tensor(values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=device())
