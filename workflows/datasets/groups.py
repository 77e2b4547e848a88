"""The groups that strict matches, confirmed pairs and origins join. They are arrays of numbers, to stay small."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from memeaudit.db.pairs import UsablePair
from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.memes import Meme, MemeSplit, Picture, Source
from memeaudit.db.tables.pairs import Origin, PairKind
from memeaudit.workflows.rules.identity import STRICT_MATCH

Mark = Hashable
"""Something that strictly matching memes have in common: a caption, a picture, a confirmed pair or an origin."""

ROWS_AT_ONCE = 2_000


def in_catalogue(view: LabelView) -> ColumnElement[bool]:
    """All but the plain queue, which may be far larger than the rest."""
    return or_(
        view.label.is_not(None),
        Meme.label.is_not(None),
        Meme.imported_label.is_not(None),
        Meme.held_out.is_not(None),
        Meme.key.in_(select(MemeSplit.meme_key)),
        Meme.source.in_(select(Source.name).where(Source.measure_only)),
        Meme.key.in_(select(Origin.origin_key).union(select(Origin.meme_key))),
    )


class MatchGraph:
    """The marks of the memes `in_catalogue`. `on_mark` is told of each, as only their hashes are kept."""

    def __init__(self, db: Session, view: LabelView, on_mark: Callable[[int, Mark], None] | None = None) -> None:
        self._keys, self._reposts = array("q"), array("q")
        self._pairs: list[tuple[int, int, PairKind]] = []
        owners, marks = array("q"), array("q")
        for key, mark in self._read(db, view):
            owners.append(key)
            marks.append(hash(mark))
            if on_mark:
                on_mark(key, mark)
        # One edge for each mark of each meme.
        self._owners = self._places(owners).astype(np.int32)
        self._marks = np.unique(marks).searchsorted(marks).astype(np.int32)

    def groups(self, keys: Collection[int]) -> list[int]:
        """For each meme, the lowest key among those that a chain of strict matches joins to it."""
        if not keys:
            return []
        memes = len(self._keys)
        nodes = memes + int(self._marks.max()) + 1
        edges = coo_array((np.ones(len(self._owners), bool), (self._owners, memes + self._marks)), (nodes, nodes))
        group_of = connected_components(edges, directed=False)[1][:memes]
        numbers, first_places = np.unique(group_of, return_index=True)
        return list(np.asarray(self._keys)[first_places[numbers.searchsorted(group_of[self._places(keys)])]].tolist())

    def sharing_a_mark(self, keys: Collection[int], *, with_any_of: Collection[int]) -> frozenset[int]:
        marks = self._marks[np.isin(self._owners, self._places(with_any_of))]
        sharing = np.isin(self._places(keys), self._owners[np.isin(self._marks, marks)])
        return frozenset(key for key, shares in zip(keys, sharing, strict=True) if shares)

    def pairs(self, labels: dict[int, int]) -> list[UsablePair]:
        """The confirmed pairs whose memes are both in `labels`, differ there, and are not reposts of each other."""
        return [
            UsablePair(*((first, second) if labels[first] else (second, first)), kind)
            for first, second, kind in self._pairs
            if {labels.get(first), labels.get(second)} == {0, 1}
            and len({self._reposts[place] for place in self._places((first, second))}) == 2
        ]

    def _places(self, keys: Collection[int]) -> np.ndarray:
        return np.asarray(self._keys).searchsorted(np.fromiter(keys, np.int64, len(keys)))

    def _holds(self, key: int) -> bool:
        place = bisect_left(self._keys, key)
        return place < len(self._keys) and self._keys[place] == key

    def _read(self, db: Session, view: LabelView) -> Iterator[tuple[int, Mark]]:
        query = select(Meme.key, *STRICT_MATCH).outerjoin(Picture).where(in_catalogue(view)).order_by(Meme.key)
        for key, *marks in db.execute(query.execution_options(yield_per=ROWS_AT_ONCE)):
            self._keys.append(key)
            self._reposts.append(hash(marks[0]))
            yield from ((key, mark) for mark in marks if mark is not None)
        confirmed = sorted(db.execute(view.confirmed_pairs()))
        self._pairs = [(one, other, kind) for one, other, kind in confirmed if self._holds(one) and self._holds(other)]
        for first, second, *_ in (*db.execute(select(Origin.meme_key, Origin.origin_key)), *self._pairs):
            yield from ((key, (first, second)) for key in (first, second))
