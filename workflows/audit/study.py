"""One version's scores on a set of labelled memes, at one threshold: what the Errors page and the report look at."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from sqlalchemy import func, select

from memeaudit.db.memes import MemeFilter, visible
from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Prediction, Version
from memeaudit.model.api.contract import is_flagged
from memeaudit.workflows import memes
from memeaudit.workflows.cache import RefreshingCache, last_key
from memeaudit.workflows.datasets.snapshots import CURRENT
from memeaudit.workflows.datasets.splits import for_measuring
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.evaluation import formatting, measuring, reporting
from memeaudit.workflows.evaluation.measuring import Evaluation
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.workspace import Workspace

_ROWS_AT_ONCE = 2_000
# Reading a very large workspace again after every decision would keep the page busy for good.
_cache = RefreshingCache(quick=0, most=3)


class Training(StrEnum):
    """What to do with memes that the version was trained on, whose own scores flatter it."""

    OUT_OF_FOLD = "out-of-fold"
    LEFT_OUT = "left-out"
    AS_SCORED = "as-scored"


@dataclass(frozen=True)
class Question:
    """None stands for the active version, and for the version's own threshold."""

    version: str | None = None
    labels: str = CURRENT
    sources: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    training: Training = Training.OUT_OF_FOLD
    threshold: float | None = None
    meanings: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        versions.check_threshold(self.threshold)

    @property
    def truth(self) -> dict[str, Any]:
        """Which labels count, as evaluations take it."""
        return {"labels": self.labels, "meanings": self.meanings}

    @property
    def chosen(self) -> MemeFilter:
        return MemeFilter(sources=self.sources, splits=self.splits, languages=self.languages)


class Cases:
    """All that does not depend on the threshold. Its arrays have one place for each meme, in the order of `keys`."""

    def __init__(self, workspace: Workspace, stored: Evaluation, training: Training) -> None:
        self.workspace = workspace
        folds = measuring.out_of_fold(workspace, stored.version) if training == Training.OUT_OF_FOLD else {}
        self.out_of_fold = {row.key for row in stored.rows if row.trained_on and row.key in folds}
        rows = [
            replace(row, proba=folds[row.key], trained_on=False) if row.key in self.out_of_fold else row
            for row in stored.rows
        ]
        # A test split keeps its repeats of training memes, so that its figures are the official ones.
        official = _for_measuring(workspace, stored.chosen) if training == Training.OUT_OF_FOLD else set()
        kept = {
            row.key
            for row in rows
            if training == Training.AS_SCORED or row.unseen or (row.repeat and row.key in official)
        }
        self.left_out = len(rows) - len(kept)
        self.evaluated = replace(stored, rows=rows).only(kept.union(stored.unscored, stored.unanswered))
        self.keys = np.array([row.key for row in self.evaluated.rows], dtype=np.int64)
        self.hateful = np.array([row.label == 1 for row in self.evaluated.rows], dtype=bool)
        self.scores = np.array([row.proba for row in self.evaluated.rows], dtype=float)
        self.place_of = {key: place for place, key in enumerate(self.keys.tolist())}

    def read(self, query: Any) -> Iterator[tuple[Any, ...]]:
        """Stream a query that starts with a meme's key, giving the meme's place in its stead."""
        with self.workspace.read() as db:
            for key, *values in db.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)):
                if (place := self.place_of.get(key)) is not None:
                    yield place, *values

    def columns(self, *columns: Any) -> Iterator[tuple[Any, ...]]:
        """Stream each meme's place with these columns of `Meme`."""
        return self.read(select(Meme.key, *columns).where(visible(), self.evaluated.chosen.condition()))

    @cached_property
    def independent(self) -> np.ndarray:
        """One meme of each caption and label, so that a much reposted error is not taken for a pattern."""
        first: dict[tuple[object, bool], int] = {}
        for place, caption in self.columns(Meme.caption_key):
            first.setdefault((caption or place, self.hateful[place]), place)
        return np.isin(np.arange(len(self.keys)), list(first.values()))


def _for_measuring(workspace: Workspace, chosen: MemeFilter) -> set[int]:
    with workspace.read() as db:
        return set(db.scalars(select(Meme.key).where(for_measuring(db), chosen.condition())))


@dataclass(frozen=True, eq=False)
class Study:
    question: Question
    cases: Cases
    threshold: float

    @property
    def version(self) -> Version:
        return self.cases.evaluated.version

    @cached_property
    def wrong(self) -> np.ndarray:
        return is_flagged(self.cases.scores, self.threshold) != self.cases.hateful

    @cached_property
    def figures(self) -> dict[str, Any]:
        return reporting.figures(self.cases.evaluated.rows, self.threshold)

    @property
    def provenance(self) -> dict[str, Any]:
        """What every download and report says of itself."""
        question = self.question
        chosen = [f"source {name}" for name in question.sources] + [f"split {name}" for name in question.splits]
        chosen += [f"language {code}" for code in question.languages]
        chosen += [f"labels that mean {' or '.join(question.meanings)}"] * bool(question.meanings)
        if self.cases.evaluated.chosen.from_key:
            chosen.append(f"the newest {measuring.MOST_ON_A_PAGE:,} labelled memes")
        return {
            "version": self.version.name,
            "labels": question.labels,
            "filter": f"{', '.join(chosen) or 'all memes'}; training memes {question.training.replace('-', ' ')}",
            "threshold": self.threshold,
        }

    @property
    def caveats(self) -> list[str]:
        cases, name, found = self.cases, self.version.name, []
        if cases.evaluated.chosen.from_key:
            found.append(measuring.NEWEST_ONLY)
        if cases.out_of_fold:
            found.append(f"{len(cases.out_of_fold):,} training memes are scored out of fold.")
        if cases.evaluated.unscored:
            found.append(f"Not counted, for lack of a score: {len(cases.evaluated.unscored):,}.")
        if cases.evaluated.unanswered:
            found.append(formatting.no_verdict(name, len(cases.evaluated.unanswered)))
        if cases.left_out:
            found.append(f"Left out, as {name} was trained on them or their like: {cases.left_out:,}.")
        if flattering := sum(row.trained_on for row in cases.evaluated.rows):
            found.append(f"{name} was trained on {flattering:,} of these memes, which flatters it.")
        if repeats := sum(row.repeat for row in cases.evaluated.rows):
            found.append(f"Sharing a caption, picture or pair with a training meme: {repeats:,}.")
        if not reporting.knows_training_data(self.version):
            found.append(f"{name} was trained elsewhere, so it may have seen any of these memes.")
        return found


def open_study(
    workspace: Workspace, user: Person, question: Question, *, whole: bool = False, checked: bool = True
) -> Study:
    """From stored predictions. It is remembered until the workspace changes, so that a page answers at once.

    Unless `whole`, it is cut to what a page can hold, and in a very large workspace it may be some minutes old.
    A caller that turns `checked` off must itself ask which labels count, where they mean different things.
    """
    require(user, Permission.AUDIT)
    if user.blind:
        raise UserError("Blind mode is on, and errors show scores and labels. Turn it off in Preferences.")
    memes.check_names(workspace, question.chosen)
    with workspace.read() as db:
        version = versions.named(db, question.version)
    asked = replace(question, version=version.name, threshold=None)
    if whole:
        cases = _read_cases(workspace, user, asked, whole=True)
    elif measuring.is_very_large(workspace):
        cases = _cache(workspace, asked, lambda: _read_cases(workspace, user, asked))
    else:
        cases = _cases(workspace, user, asked, (last_key(workspace), *_changes(workspace, version)))
    if checked:
        cases.evaluated.checked()
    return _study(question, cases, version.threshold if question.threshold is None else question.threshold)


def _changes(workspace: Workspace, version: Version) -> list[int | None]:
    queries = (
        select(func.max(LogEntry.key)),
        select(func.count()).where(~Meme.indexed),
        select(func.count()).where(Prediction.version_key == version.key),
    )
    with workspace.read() as db:
        return [db.scalar(query) for query in queries]


def _read_cases(workspace: Workspace, user: Person, question: Question, *, whole: bool = False) -> Cases:
    chosen = question.chosen if whole else measuring.for_a_page(workspace, question.chosen, labels=question.labels)
    stored = measuring.evaluated(workspace, user, question.version, chosen, **question.truth)
    return Cases(workspace, stored, question.training)


@lru_cache(maxsize=3)
def _cases(workspace: Workspace, user: Person, question: Question, _state: tuple[Any, ...]) -> Cases:
    return _read_cases(workspace, user, question)


_study = lru_cache(maxsize=3)(Study)
