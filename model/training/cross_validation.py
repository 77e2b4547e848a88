"""Training the members of one version, fold by fold, in a way that survives a kill."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save

from memeaudit.model.api.inputs import OnStep, Progress
from memeaudit.model.hardware import device
from memeaudit.model.networks.architectures import add_category_head, build_member, restore_member
from memeaudit.model.networks.members import Member
from memeaudit.model.networks.neighbours import NeighbourFitter, compared_kinds
from memeaudit.model.storage.files import write_atomically, write_json
from memeaudit.model.storage.manifest import LANDMARKS_FILE, NEIGHBOURS_FILE, member_file
from memeaudit.model.training.loop import MemberTask, fit_member, predict

RESUME_FOLDER = "unfinished"
STATISTICS_SAMPLE = 1024
SECONDS_BETWEEN_REPORTS = 1.0


@dataclass
class CrossValidation:
    """One member for each task. `starts` holds checkpoints to fine-tune in turn; without any, members start anew."""

    tasks: list[MemberTask]
    network: dict[str, Any]
    starts: list[Path]
    folder: Path
    on_progress: OnStep
    curves: list[list[dict[str, Any]]] = field(default_factory=list)
    reported_at: float = 0.0

    def train_members(self) -> np.ndarray:
        """Writes the weights. Gives logits (examples, members, 1 + categories), NaN where the member trained on it."""
        logits = np.full((len(self.tasks[0].offsets), len(self.tasks), 1 + self.network.get("categories", 0)), np.nan)
        for index, task in enumerate(self.tasks):
            logits[~task.fold.train, index] = self._member_logits(index, task)
        if not self.starts and (share := self.tasks[0].recipe.neighbour_share):
            logits = (1 - share) * logits + share * self._neighbour_logits(self.tasks[0])
        return logits

    def _member_logits(self, index: int, task: MemberTask) -> list[list[float]]:
        result_file = self.folder / RESUME_FOLDER / f"fold-{index}.json"
        self.curves.append([])
        if result_file.exists():
            result = json.loads(result_file.read_text())
            for epoch in result["curve"]:
                self._report(**epoch)
            return result["logits"]
        random = np.random.default_rng([task.recipe.seed, index])
        torch.manual_seed(int(random.integers(2**31)))
        member = self._fresh_member(index, task, random)
        fit_member(member, task, random, self._report)
        logits = predict(member, task.table, np.flatnonzero(~task.fold.train)).tolist()
        write_atomically(member_file(self.folder, index), save(member.cpu().state_dict()))
        write_json(result_file, {"curve": self.curves[-1], "logits": logits})
        return logits

    def _fresh_member(self, index: int, task: MemberTask, random: np.random.Generator) -> Member:
        if self.starts:
            stored = load_file(self.starts[index % len(self.starts)])
            weights = {name: value.clone() for name, value in stored.items() if not name.startswith("category_head.")}
            member = restore_member({**self.network, "categories": 0}, weights)
            add_category_head(member, self.network)
            return member.to(device())
        member = build_member(self.network).to(device())
        member.prepare(task.table.batch(random.permutation(np.flatnonzero(task.fold.train))[:STATISTICS_SAMPLE]))
        return member

    def _neighbour_logits(self, task: MemberTask) -> np.ndarray:
        """Any `task` gives what all folds share."""
        rows = [task.table.rows[kind][: len(task.offsets)] for kind in compared_kinds(self.network)]
        vectors = torch.cat([torch.stack([row[0] for row in each]) for each in rows], dim=1).float()
        fitter = NeighbourFitter(vectors, self.network, len(self.tasks), task.recipe.seed)
        labels, offsets = torch.tensor(task.plan.labels).float(), torch.tensor(task.offsets).float()
        class_weights = 1 + (task.recipe.hateful_weight - 1) * labels
        columns = []
        for index, task in enumerate(self.tasks):
            logits = [fitter.fit(index, labels, offsets, class_weights * torch.tensor(task.repeats))[:, None]]
            if task.categories is not None:
                logits.append(fitter.fit_categories(index, torch.tensor(task.category_targets).float()))
            columns.append(torch.cat(logits, dim=1))
            self._report()
        # An erasure finds a meme's landmark by this list.
        write_json(self.folder / LANDMARKS_FILE, [task.table.memes[at].fingerprint for at in fitter.chosen.tolist()])
        write_atomically(self.folder / NEIGHBOURS_FILE, save(fitter.neighbours.stored()))
        return torch.stack(columns, dim=1).numpy()

    def _report(self, **epoch: Any) -> None:
        """Also within an epoch: one of base-size members takes hours on a CPU, and a cancel must not wait so long."""
        if epoch:
            self.curves[-1].append(epoch)
            epoch = {"fold": len(self.curves), "epoch": len(self.curves[-1]), **epoch}
        if epoch or time.monotonic() - self.reported_at > SECONDS_BETWEEN_REPORTS:
            self.reported_at, epochs = time.monotonic(), self.tasks[0].recipe.epochs
            done = (len(self.curves) - 1) * epochs + len(self.curves[-1])
            self.on_progress(Progress("training", done, len(self.tasks) * epochs, **epoch))
