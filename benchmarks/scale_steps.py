"""What must cost the same at any size. The benchmark times these steps, and a test counts their work."""

from collections.abc import Callable
from datetime import timedelta

import numpy as np
from sqlalchemy import select

from benchmarks.made_up import COMMON_WORD, OCCASIONAL_WORD, PLANTED_WORD, RARE_WORD
from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Status
from memeaudit.db.tables.versions import Embedding
from memeaudit.workflows import memes
from memeaudit.workflows.audit import search
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.pipeline.backlog import index_slice
from memeaudit.workflows.platforms import events
from memeaudit.workflows.priority import learning
from memeaudit.workflows.review import history
from memeaudit.workflows.review.queue import QueueChoice, QueueKind, QueueOrder
from memeaudit.workflows.similar import vector_store
from memeaudit.workflows.team import activity
from memeaudit.workflows.workspace import Workspace

PAGE = 24
CHOICES = {
    **{order.lower(): QueueChoice(order=order) for order in QueueOrder},
    "a source": QueueChoice(filter=MemeFilter(sources=("chat",))),
    "a common word": QueueChoice(filter=MemeFilter(text=COMMON_WORD)),
    "an occasional word": QueueChoice(filter=MemeFilter(text=OCCASIONAL_WORD)),
    "scores against the order": QueueChoice(order=QueueOrder.UNCERTAIN, filter=MemeFilter(highest_score=0.1)),
    "labelled": QueueChoice(QueueKind.LABELLED),
    "labelled, an old split": QueueChoice(QueueKind.LABELLED, filter=MemeFilter(splits=("test",))),
    "for a lead": QueueChoice(QueueKind.FOR_LEAD),
}
FILTERS = {
    "all": MemeFilter(),
    "an old source": MemeFilter(sources=("data set",)),
    "two sources": MemeFilter(sources=("forum", "chat")),
    "an old split": MemeFilter(splits=("test",)),
    "hateful": MemeFilter(labels=(1,)),
    "disputed": MemeFilter(statuses=(Status.DISPUTED,)),
    "high scores": MemeFilter(lowest_score=0.9),
    "in quarantine": MemeFilter(only_quarantined=True),
    "source, label and score": MemeFilter(sources=("chat",), labels=(0,), lowest_score=0.5),
    "a common word": MemeFilter(text=COMMON_WORD),
    "an occasional word": MemeFilter(text=OCCASIONAL_WORD),
    "a rare word": MemeFilter(text=RARE_WORD),
    "a rare word made of common ones": MemeFilter(text=PLANTED_WORD),
    "an id": MemeFilter(text="p777"),
}
Step = Callable[[Workspace, Person], object]
_chance = np.random.default_rng(0)


def _listing(chosen: MemeFilter) -> Step:
    return lambda workspace, user: memes.browse(workspace, user, chosen, limit=PAGE)


def some_vector(workspace: Workspace) -> np.ndarray:
    """Near one meme's, and never the same twice, as answers are cached."""
    with workspace.read() as db:
        stored = db.scalar(select(Embedding.vector).where(Embedding.meme_key == int(_chance.integers(1, 1_000))))
    vector = vector_store.as_matrix([stored])[0]
    return vector + _chance.normal(0, 0.5 / len(vector) ** 0.5, len(vector)).astype(np.float32)


def _by_meaning(chosen: MemeFilter) -> Step:
    return lambda workspace, user: search.nearest_to(workspace, user, some_vector(workspace), chosen)


def _a_past_day(workspace: Workspace, user: Person) -> object:
    since = now() - timedelta(days=20)
    return activity.search(workspace, user, since=since, until=since + timedelta(days=1), limit=PAGE)


def _poll(workspace: Workspace, _user: Person) -> None:
    assert not (index_slice(workspace, limit=24) or backlog.score_slice(workspace))
    assert not backlog.explain_next(workspace, ahead=backlog.EXPLAINED_AHEAD)
    events.announce(workspace)
    erasure.purge_copies(workspace)
    vector_store.catch_up(workspace)
    learning.step(workspace)


STEPS: dict[str, Step] = {
    **{f"list: {name}": _listing(chosen) for name, chosen in FILTERS.items()},
    "search by meaning": _by_meaning(MemeFilter()),
    "search by meaning in a source": _by_meaning(MemeFilter(sources=("chat",))),
    "search by meaning in a split": _by_meaning(MemeFilter(splits=("test",))),
    "the choices of a filter": lambda workspace, _: (memes.split_names(workspace), activity.actions(workspace)),
    "history": lambda workspace, user: history.own(workspace, user, limit=PAGE),
    "log: a meme": lambda workspace, user: activity.search(workspace, user, words="p777", limit=PAGE),
    "log: a person": lambda workspace, user: activity.search(workspace, user, words="owner", limit=PAGE),
    "log: a day": _a_past_day,
    "the worker's look for work": _poll,
}
