"""Training the members of one version, fold by fold, in a way that survives a kill."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save

from model.files import write_atomically, write_json
from model.hardware import device
from model.inputs import Progress
from model.learning.folds import Plan
from model.learning.loop import Epoch, Lesson, fit_member, predict
from model.learning.table import FeatureTable
from model.manifest import NEIGHBOURS_FILE, member_file
from model.networks.architectures import add_category_head, build_member, restore_member
from model.networks.members import Member
from model.networks.neighbours import NeighbourFitter, compared_kinds
from model.recipe import Recipe

RESUME_FOLDER = "unfinished"
STATISTICS_SAMPLE = 1024
SECONDS_BETWEEN_REPORTS = 1.0


@dataclass
class Run:
    """`starts` holds checkpoints to fine-tune in turn; without any, members start from scratch."""

    table: FeatureTable
    plan: Plan
    offsets: np.ndarray
    recipe: Recipe
    network: dict[str, Any]
    starts: list[Path]
    folder: Path
    on_progress: Callable[[Progress], None]
    categories: np.ndarray | None = None
    auxiliary: tuple[FeatureTable, np.ndarray] | None = None
    curves: list[list[dict[str, Any]]] = field(default_factory=list)
    reported_at: float = 0.0

    def train_members(self) -> np.ndarray:
        """Writes the weights. Gives logits (examples, members, 1 + categories), NaN where the member trained on it."""
        lessons = [
            Lesson(self.table, self.plan, fold, self.offsets, self.recipe, self.categories, self.auxiliary)
            for fold in self.plan.folds
        ]
        logits = np.full((len(self.offsets), len(lessons), 1 + self.network.get("categories", 0)), np.nan)
        for index, lesson in enumerate(lessons):
            logits[~lesson.fold.train, index] = self._member_logits(index, lesson)
        if not self.starts and (share := self.recipe.neighbour_share):
            logits = (1 - share) * logits + share * self._neighbour_logits(lessons)
        return logits

    def _member_logits(self, index: int, lesson: Lesson) -> list[list[float]]:
        result_file = self.folder / RESUME_FOLDER / f"fold-{index}.json"
        self.curves.append([])
        if result_file.exists():
            result = json.loads(result_file.read_text())
            for epoch in result["curve"]:
                self._report_epoch(Epoch(**epoch))
            return result["logits"]
        random = np.random.default_rng([self.recipe.seed, index])
        torch.manual_seed(int(random.integers(2**31)))
        member = self._fresh_member(index, lesson, random)
        rate = self.recipe.fine_tuning_rate if self.starts else self.recipe.learning_rate
        fit_member(
            member, lesson, learning_rate=rate, random=random, on_epoch=self._report_epoch, on_step=self._report_alive
        )
        logits = predict(member, self.table, np.flatnonzero(~lesson.fold.train)).tolist()
        write_atomically(member_file(self.folder, index), save(member.cpu().state_dict()))
        write_json(result_file, {"curve": self.curves[-1], "logits": logits})
        return logits

    def _fresh_member(self, index: int, lesson: Lesson, random: np.random.Generator) -> Member:
        if self.starts:
            stored = load_file(self.starts[index % len(self.starts)])
            weights = {name: value.clone() for name, value in stored.items() if not name.startswith("category_head.")}
            member = restore_member({**self.network, "categories": 0}, weights)
            add_category_head(member, self.network)
            return member.to(device())
        member = build_member(self.network).to(device())
        member.prepare(self.table.batch(random.permutation(np.flatnonzero(lesson.fold.train))[:STATISTICS_SAMPLE]))
        return member

    def _neighbour_logits(self, lessons: list[Lesson]) -> np.ndarray:
        vectors = self.table.pooled(compared_kinds(self.network), len(self.offsets))
        fitter = NeighbourFitter(vectors, self.network, len(lessons), self.recipe.seed)
        labels, offsets = torch.tensor(self.plan.labels).float(), torch.tensor(self.offsets).float()
        class_weights = 1 + (self.recipe.hateful_weight - 1) * labels
        columns = []
        for index, lesson in enumerate(lessons):
            logits = [fitter.fit(index, labels, offsets, class_weights * torch.tensor(lesson.repeats))[:, None]]
            if self.categories is not None:
                logits.append(fitter.fit_categories(index, torch.tensor(lesson.category_targets).float()))
            columns.append(torch.cat(logits, dim=1))
            self._report_alive()
        write_atomically(self.folder / NEIGHBOURS_FILE, save(fitter.neighbours.stored()))
        return torch.stack(columns, dim=1).numpy()

    def _report_epoch(self, epoch: Epoch) -> None:
        self.curves[-1].append(asdict(epoch))
        self._report(fold=len(self.curves), epoch=len(self.curves[-1]), **asdict(epoch))

    def _report_alive(self) -> None:
        """An epoch of base-size members takes hours on a CPU, and a cancel must not wait for its end."""
        if time.monotonic() - self.reported_at > SECONDS_BETWEEN_REPORTS:
            self._report()

    def _report(self, **epoch: Any) -> None:
        self.reported_at = time.monotonic()
        done = (len(self.curves) - 1) * self.recipe.epochs + len(self.curves[-1])
        self.on_progress(Progress("training", done, len(self.plan.folds) * self.recipe.epochs, **epoch))
