"""A version's scores beside the labels."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.memes import MemeFilter, current, visible
from memeaudit.db.pairs import UsablePair
from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.memes import LabelOrigin, Meme, Revision, Source
from memeaudit.db.tables.versions import Prediction, Version
from memeaudit.model.api.contract import Ability
from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.external.prompts import is_answered
from memeaudit.workflows import cache, memes
from memeaudit.workflows.background import jobs, processes
from memeaudit.workflows.datasets.categories import categories_by_meme
from memeaudit.workflows.datasets.groups import ROWS_AT_ONCE, MatchGraph, in_catalogue
from memeaudit.workflows.datasets.meanings import MeaningChoice, checked_meanings, choose_meanings, meanings_of
from memeaudit.workflows.datasets.snapshots import CURRENT, label_view
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import versions
from memeaudit.workflows.models.loading import open_model, training_record
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.pipeline import backlog, runner
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.workspace import Workspace

ALL_MEMES = MemeFilter()
MOST_ON_A_PAGE = 20_000
VERY_LARGE = 100_000
NEWEST_ONLY = f"Only the newest {MOST_ON_A_PAGE:,} labelled memes count here. Reports and commands count all."


@dataclass(frozen=True, slots=True)
class ScoredMeme:
    """`repeat`: not trained on itself, but it shares its caption, its picture or a pair with a meme that was."""

    key: int
    label: int
    proba: float
    group: int
    trained_on: bool
    repeat: bool
    suggested: str | None = None
    categories: tuple[str, ...] = ()

    @property
    def unseen(self) -> bool:
        return not (self.trained_on or self.repeat)


@dataclass(frozen=True)
class Evaluation:
    """One version's scores of the chosen labelled memes. `unscored` holds the keys of those that have none."""

    version: Version
    labels: str
    snapshot: str | None
    chosen: MemeFilter
    rows: list[ScoredMeme]
    pairs: list[UsablePair]
    unscored: list[int]
    seen: frozenset[int]
    """The keys of the chosen training memes and repeats of such, scored or not."""
    unanswered: list[int]
    """The keys of those on which the model gave no verdict. What is stored for them is no score."""
    meant: Mapping[int, tuple[str, ...]]
    """What each meme's label means."""
    asked_meanings: tuple[str, ...]

    @property
    def keys(self) -> list[int]:
        return [*(row.key for row in self.rows), *self.unscored, *self.unanswered]

    @property
    def meanings(self) -> MeaningChoice:
        """Among the memes that count, or that will once they are scored."""
        coming = self.unscored if self.version.can(Ability.NEW_INPUTS) else []
        keys = (*(row.key for row in self.rows), *coming)
        return choose_meanings((self.meant[key] for key in keys), self.asked_meanings)

    def checked(self) -> Evaluation:
        """No figure is given over labels that mean different things, unless a person chose to mix them."""
        if question := self.meanings.question:
            raise UserError(question)
        return self

    def only(self, keys: Collection[int]) -> Evaluation:
        return replace(
            self,
            rows=[row for row in self.rows if row.key in keys],
            pairs=[pair for pair in self.pairs if pair.hateful_key in keys and pair.benign_key in keys],
            unscored=[key for key in self.unscored if key in keys],
            unanswered=[key for key in self.unanswered if key in keys],
        )


def for_a_page(
    workspace: Workspace, chosen: MemeFilter = ALL_MEMES, *, labels: str = CURRENT, snapshot: str | None = None
) -> MemeFilter:
    """`chosen`, cut to the newest `MOST_ON_A_PAGE` labelled memes if it has more. That bounds the web process."""
    with workspace.read() as db:
        labelled = visible() & label_view(db, labels, snapshot).label.is_not(None)
        too_old = finding.newest(db, chosen, labelled, offset=MOST_ON_A_PAGE, limit=1)
    return replace(chosen, from_key=too_old[0] + 1) if too_old else chosen


def evaluated(
    workspace: Workspace,
    user: Person,
    version_name: str | None = None,
    chosen: MemeFilter = ALL_MEMES,
    *,
    labels: str = CURRENT,
    snapshot: str | None = None,
    meanings: Collection[str] = (),
) -> Evaluation:
    """From stored predictions only, so a page may call it. `request_scores` has the worker add the missing ones.

    Only labels with one of `meanings` count. With none given all do, and the result says whether a person must choose.
    """
    require(user, Permission.AUDIT)
    asked = (user, version_name, chosen, labels, snapshot, meanings)
    # Any result takes a reading of all labelled memes. Only a small one is worth sending between processes.
    if is_very_large(workspace) and for_a_page(workspace, chosen, labels=labels, snapshot=snapshot) == chosen:
        return processes.call(_evaluated, workspace, *asked)
    return _evaluated(workspace, *asked)


def outgrows_a_page(workspace: Workspace) -> bool:
    """Whether reading all labelled memes must be left to a job."""
    return for_a_page(workspace).from_key > 0


def is_very_large(workspace: Workspace) -> bool:
    return cache.last_key(workspace) > VERY_LARGE


def _evaluated(
    workspace: Workspace,
    user: Person,
    version_name: str | None,
    chosen: MemeFilter,
    labels: str,
    snapshot: str | None,
    meanings: Collection[str],
) -> Evaluation:
    with workspace.read() as db:
        version, view = versions.named(db, version_name), label_view(db, labels, snapshot)
        graph = MatchGraph(db, view)
        trained_on = _trained_on(workspace, db, version, view)
        column = open_model(workspace, version).category_column if version.can(Ability.CATEGORY) else None
        named = categories_by_meme(db, view, column) if column else {}
        asked = tuple(dict.fromkeys(checked_meanings(db, meanings)))
        meant = _meanings_by_meme(db, view, counted := _counted(db, user, view, chosen))
        if asked:
            meant = {key: names for key, names in meant.items() if not set(asked).isdisjoint(names)}
        scores = select(Meme.key, view.label, Prediction.proba, Prediction.category, Prediction.unread)
        scores = scores.outerjoin(Prediction, current(Prediction, version.key)).where(counted).order_by(Meme.key)
        found = [row for row in db.execute(scores) if row.key in meant]
    keys = [key for key, *_ in found]
    seen = graph.sharing_a_mark(keys, with_any_of=trained_on)
    rows = [
        ScoredMeme(
            *(key, label, proba, group),
            trained_on=key in trained_on,
            repeat=key in seen and key not in trained_on,
            suggested=suggested,
            categories=named.get(key, ()),
        )
        for (key, label, proba, suggested, unread), group in zip(found, graph.groups(keys), strict=True)
        if label is not None and proba is not None and is_answered(unread)
    ]
    pairs = graph.pairs({row.key: row.label for row in rows})
    unscored = [row.key for row in found if row.proba is None]
    unanswered = [row.key for row in found if not is_answered(row.unread)]
    return Evaluation(version, labels, snapshot, chosen, rows, pairs, unscored, seen, unanswered, meant, asked)


def evaluate(
    workspace: Workspace,
    user: Person,
    version_name: str | None = None,
    chosen: MemeFilter = ALL_MEMES,
    *,
    on_progress: OnProgress = silent,
    **labels: Any,
) -> Evaluation:
    """Like `evaluated`, but it scores first, which may import torch, and refuses where there is nothing to measure."""
    memes.check_names(workspace, chosen)
    result = evaluated(workspace, user, version_name, chosen, **labels).checked()
    if not result.keys:
        kind = f" that means {' or '.join(result.asked_meanings)}" if result.asked_meanings else ""
        raise UserError(f"None of the chosen memes has a label{kind}. Review some, or import labelled ones.")
    causes = []
    if result.unscored or backlog.count_unindexed(workspace):
        causes = score_unscored(workspace, {result.version.name: result.unscored}, on_progress)
        result = evaluated(workspace, user, result.version.name, chosen, **labels)
    if not result.rows:
        cause = "The model gave no verdict on them." if result.unanswered else next(iter(causes), "")
        raise UserError(f"None of the chosen memes could be scored. {cause}".strip())
    return result


def score_unscored(
    workspace: Workspace, keys_by_version: Mapping[str, Sequence[int]], on_progress: OnProgress = silent
) -> list[str]:
    """Index what is new, since repeats are found by that, and score these memes. Gives the cause of each failure."""
    backlog.index_all(workspace, on_progress=on_progress)
    return [
        cause
        for name, keys in keys_by_version.items()
        for cause in runner.score_missing(workspace, versions.find(workspace, name), keys, on_progress).values()
    ]


def request_scores(workspace: Workspace, user: Person, keys_by_version: dict[str, list[int]]) -> int:
    """Have a process of its own score these memes with these versions. Returns the job's key."""
    require(user, Permission.AUDIT)
    return jobs.submit(workspace, user, scores_job, title="Scoring", own_process=True, keys_by_version=keys_by_version)


def scores_job(context: jobs.JobContext, keys_by_version: dict[str, list[int]]) -> dict[str, Any]:
    """The result counts the memes that got no score, by cause."""
    return {"not_scored": dict(Counter(score_unscored(context.workspace, keys_by_version, context.progress)))}


def out_of_fold(workspace: Workspace, version: Version) -> dict[int, float]:
    """The fair scores of a version's training memes, by key. Those of memes that have changed since are left out."""
    since = (Revision.replaced_at > version.created_at, Revision.revision < Meme.revision)
    with workspace.read() as db:
        changed = set(db.scalars(select(Meme.key).join(Revision).where(*since)))
    scores = training_record(workspace, version).out_of_fold()
    return {int(key): score for key, score in scores.items() if key.isdecimal() and int(key) not in changed}


def _meanings_by_meme(db: Session, view: LabelView, counted: ColumnElement[bool]) -> dict[int, tuple[str, ...]]:
    query = select(Meme.key, Source.label_meaning, view.origin, Meme.imported_label).join_from(Meme, Source)
    return {
        key: meanings_of(meaning, decided=origin != LabelOrigin.IMPORTED, has_imported_label=imported is not None)
        for key, meaning, origin, imported in db.execute(query.where(counted))
    }


def _counted(db: Session, user: Person, view: LabelView, chosen: MemeFilter) -> ColumnElement[bool]:
    return visible() & view.label.is_not(None) & memes.allowed(db, user, chosen)


def _trained_on(workspace: Workspace, db: Session, version: Version, view: LabelView) -> set[int]:
    """By content, so that it holds for the starter's memes too, and in any revision, so that no edit hides it."""
    fingerprints = training_record(workspace, version).trained_on()
    if not fingerprints:
        return set()
    present = select(Meme.key, Meme.caption, Meme.picture_sha256, Meme.post)
    earlier = select(Meme.key, Revision.caption, Revision.picture_sha256, Revision.post).join_from(Meme, Revision)
    return {
        key
        for query in (present, earlier)
        for key, caption, picture, post in db.execute(
            query.where(in_catalogue(view)).execution_options(yield_per=ROWS_AT_ONCE)
        )
        if MemeInput(caption, picture, post=post).fingerprint in fingerprints
    }
