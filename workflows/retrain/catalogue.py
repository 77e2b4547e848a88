"""The memes that matter to training and evaluation, and what ties them to each other."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from scipy.cluster.hierarchy import DisjointSet
from sqlalchemy import ColumnElement, Select, exists, func, or_, select
from sqlalchemy.orm import Session

from db.memes import visible
from db.pairs import UsablePair
from db.snapshots import LabelView
from db.tables.memes import Meme, MemeSplit, Picture, Source
from db.tables.pairs import Origin, PairKind

Mark = Hashable
"""Something that strictly matching memes have in common: a caption, a picture, a confirmed pair or an origin."""


def for_measuring() -> ColumnElement[bool]:
    """In a test split or a measure-only source. `held_out` is the split that a training export gives to such memes."""
    test_split = or_(MemeSplit.name.icontains("test"), MemeSplit.name == "held_out")
    return or_(
        exists().where(MemeSplit.meme_key == Meme.key, test_split),
        exists().where(Source.name == Meme.source, Source.measure_only).correlate(Meme),
    )


@dataclass
class Entry:
    key: int
    source: str
    id: str
    repost_key: str
    label: int | None
    imported_label: int | None
    visible: bool
    for_measuring: bool
    held_out: bool | None
    has_regions: bool
    marks: set[Mark] = field(default_factory=set)
    splits: list[str] = field(default_factory=list)
    origins: list[int] = field(default_factory=list)
    group: int = 0
    """The lowest key among the memes that a chain of strict matches joins to this one."""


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


class Catalogue:
    """`entries` by meme key, with the labels of `view`."""

    def __init__(self, db: Session, view: LabelView) -> None:
        self.entries = {entry.key: entry for entry in _read_entries(db, view)}
        for key, split in db.execute(select(MemeSplit.meme_key, MemeSplit.name).order_by(MemeSplit.name)):
            self.entries[key].splits.append(split)
        for key, origin_key in db.execute(select(Origin.meme_key, Origin.origin_key)):
            self.entries[key].origins.append(origin_key)
            self._tie(key, origin_key)
        self._pairs: list[tuple[int, int, PairKind]] = []
        for first, second, kind in sorted(db.execute(view.confirmed_pairs())):
            if first in self.entries and second in self.entries:
                self._pairs.append((first, second, kind))
                self._tie(first, second)
        self._number_groups()

    def pairs(self, labels: dict[int, int]) -> list[UsablePair]:
        """The confirmed pairs whose memes are both in `labels`, differ there, and are not reposts of each other."""
        return [
            UsablePair(*((first, second) if labels[first] else (second, first)), kind)
            for first, second, kind in self._pairs
            if {labels.get(first), labels.get(second)} == {0, 1}
            and self.entries[first].repost_key != self.entries[second].repost_key
        ]

    def _tie(self, first: int, second: int) -> None:
        for key in (first, second):
            self.entries[key].marks.add((first, second))

    def _number_groups(self) -> None:
        joined = DisjointSet(self.entries)
        first_with: dict[Mark, int] = {}
        for entry in self.entries.values():
            for mark in entry.marks:
                joined.merge(entry.key, first_with.setdefault(mark, entry.key))
        lowest: dict[int, int] = {}
        for entry in self.entries.values():
            entry.group = lowest.setdefault(joined[entry.key], entry.key)


def marks_of(entries: Iterable[Entry]) -> set[Mark]:
    return {mark for entry in entries for mark in entry.marks}


def grouped(entries: Iterable[Entry], attribute: str) -> list[list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[getattr(entry, attribute)].append(entry)
    return list(groups.values())


def _read_entries(db: Session, view: LabelView) -> Iterable[Entry]:
    facts = (Meme.key, Meme.source, Meme.id, Meme.repost_key, view.label, Meme.imported_label)
    standing = (visible() & view.includes, for_measuring(), Meme.held_out, Meme.regions_sha256.is_not(None))
    content = (Meme.caption_key, func.coalesce(Picture.copy_of, Picture.sha256), Meme.regions_sha256)
    query: Select[*tuple[Any, ...]] = (
        select(*facts, *standing, *content).outerjoin(Picture).where(in_catalogue(view)).order_by(Meme.key)
    )
    for row in db.execute(query):
        entry = Entry(*row[: -len(content)])
        entry.marks = {entry.repost_key, *row[-len(content) :]} - {None}
        yield entry
