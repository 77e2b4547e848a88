"""Choosing the score from which a version flags a meme."""

from dataclasses import dataclass, replace

from memeaudit.db import log
from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.versions import Version
from memeaudit.model import metrics
from memeaudit.model.api.inputs import MIN_LABELS
from memeaudit.model.api.recipe import THRESHOLD_RULES
from memeaudit.workflows.datasets.selection import select_for_training
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.evaluation import measuring
from memeaudit.workflows.evaluation.measuring import ScoredMeme
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import flags
from memeaudit.workflows.workspace import Workspace

__all__ = ["THRESHOLD_RULES"]


@dataclass(frozen=True)
class Evidence:
    """Fair scores of the memes that training may use: out of fold, or of memes that are new to the version.

    Test and held-out memes are never among them, so a chosen threshold does not flatter an evaluation.
    """

    version: Version
    rows: list[ScoredMeme]
    unscored: list[int]

    @property
    def obstacle(self) -> str | None:
        labels = [row.label for row in self.rows]
        if len(labels) >= MIN_LABELS and len(set(labels)) == 2:
            return None
        return (
            f"Choosing a threshold needs at least {MIN_LABELS} labelled and scored memes, of both classes, besides the "
            f"test and held-out ones. There are {labels.count(1)} hateful and {labels.count(0)} not hateful."
        )

    def choose(self, rule: str, target: float) -> float:
        if self.obstacle:
            raise UserError(self.obstacle)
        labels, scores = [row.label for row in self.rows], [row.proba for row in self.rows]
        return metrics.choose_threshold(labels, scores, rule=rule, target=target)


def evidence(workspace: Workspace, user: Person, version_name: str | None) -> Evidence:
    require(user, Permission.TRAIN)
    result = measuring.evaluated(workspace, user, version_name)
    meanings = (result.version.about.get("data") or {}).get("meanings", ())
    with workspace.read() as db:
        allowed = select_for_training(db, LabelView(), meanings=meanings).memes
    out_of_fold = measuring.out_of_fold(workspace, result.version)
    scored, rows, unscored = {row.key: row for row in result.rows}, [], []
    unfit = result.seen.union(result.unanswered)
    for meme in allowed:
        if (proba := out_of_fold.get(meme.key)) is not None:
            rows.append(ScoredMeme(meme.key, meme.label, proba, meme.group, trained_on=False, repeat=False))
        elif meme.key in unfit:
            continue
        elif meme.key in scored:
            rows.append(replace(scored[meme.key], label=meme.label))
        else:
            unscored.append(meme.key)
    return Evidence(result.version, rows, unscored)


def set_threshold(workspace: Workspace, user: Person, version_name: str | None, threshold: float) -> Version:
    """If the version is active, the memes are flagged anew before this returns, and none is scored again."""
    require(user, Permission.TRAIN)
    versions.check_threshold(threshold)
    with workspace.write() as db:
        version = versions.named(db, version_name)
        log.record(db, user.key, "version.threshold", version=version.name, old=version.threshold, new=threshold)
        flags.move_threshold(db, version, threshold)
    flags.follow_threshold(workspace)
    return version
