"""The memes that matter to training, each with what the rule for choosing them needs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, or_, select
from sqlalchemy.orm import Session

from db.memes import visible
from db.snapshots import LabelView
from db.tables.memes import Meme, MemeSplit, Source
from db.tables.pairs import Origin
from formats.datasets.columns import HELD_OUT
from workflows.retrain.ties import ROWS_AT_ONCE, Mark, Ties, in_catalogue


def for_measuring() -> ColumnElement[bool]:
    """In a test split or a measure-only source. `held_out` is the split that a training export gives to such memes."""
    test_split = or_(MemeSplit.name.icontains("test"), MemeSplit.name == HELD_OUT)
    return or_(
        exists().where(MemeSplit.meme_key == Meme.key, test_split),
        exists().where(Source.name == Meme.source, Source.measure_only).correlate(Meme),
    )


@dataclass(slots=True)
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


class Catalogue:
    """`entries` by meme key, with the labels of `view`."""

    def __init__(self, db: Session, view: LabelView) -> None:
        self.entries = {entry.key: entry for entry in _read_entries(db, view)}
        for key, split in db.execute(select(MemeSplit.meme_key, MemeSplit.name).order_by(MemeSplit.name)):
            self.entries[key].splits.append(split)
        for key, origin_key in db.execute(select(Origin.meme_key, Origin.origin_key)):
            self.entries[key].origins.append(origin_key)
        self.ties = Ties(db, view, lambda key, mark: self.entries[key].marks.add(mark))
        for entry, group in zip(self.entries.values(), self.ties.groups(self.entries), strict=True):
            entry.group = group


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
    query: Select[*tuple[Any, ...]] = select(*facts, *standing).where(in_catalogue(view)).order_by(Meme.key)
    return (Entry(*row) for row in db.execute(query.execution_options(yield_per=ROWS_AT_ONCE)))
