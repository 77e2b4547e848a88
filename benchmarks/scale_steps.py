"""What must cost the same at any size. The benchmark times these steps, and a test counts their work."""

from collections.abc import Callable
from datetime import timedelta

import numpy as np
from sqlalchemy import select

from benchmarks.made_up import COMMON_WORD, OCCASIONAL_WORD, PLANTED_WORD, RARE_WORD
from db.memes import MemeFilter
from db.tables.base import now
from db.tables.memes import Status
from db.tables.versions import Embedding
from workflows import explaining, memes, scoring
from workflows.audit import search
from workflows.pairs.index import index_pictures
from workflows.permissions import Person
from workflows.platforms import events
from workflows.review import history
from workflows.review.queue import Choice, Order, Pile
from workflows.similar import filing
from workflows.team import activity, erasure
from workflows.workspace import Workspace

PAGE = 24
CHOICES = {
    **{order.lower(): Choice(order=order) for order in Order},
    "a source": Choice(filter=MemeFilter(sources=("chat",))),
    "a common word": Choice(filter=MemeFilter(text=COMMON_WORD)),
    "an occasional word": Choice(filter=MemeFilter(text=OCCASIONAL_WORD)),
    "scores against the order": Choice(order=Order.UNCERTAIN, filter=MemeFilter(highest_score=0.1)),
    "labelled": Choice(Pile.LABELLED),
    "labelled, an old split": Choice(Pile.LABELLED, filter=MemeFilter(splits=("test",))),
    "for a lead": Choice(Pile.FOR_LEAD),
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
    vector = filing.as_matrix([stored])[0]
    return vector + _chance.normal(0, 0.5 / len(vector) ** 0.5, len(vector)).astype(np.float32)


def _by_meaning(chosen: MemeFilter) -> Step:
    return lambda workspace, user: search.nearest_to(workspace, user, some_vector(workspace), chosen)


def _a_past_day(workspace: Workspace, user: Person) -> object:
    since = now() - timedelta(days=20)
    return activity.search(workspace, user, since=since, until=since + timedelta(days=1), limit=PAGE)


def _poll(workspace: Workspace, _user: Person) -> None:
    assert not (index_pictures(workspace, limit=24) or scoring.score_slice(workspace))
    assert not explaining.explain_next(workspace, ahead=explaining.AHEAD)
    events.announce(workspace)
    erasure.purge_copies(workspace)
    filing.catch_up(workspace)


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
