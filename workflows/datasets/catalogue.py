"""The memes that matter to training, each with what the rule for choosing them needs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from memeaudit.db.memes import visible
from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.memes import LabelOrigin, Meme, MemeSplit
from memeaudit.db.tables.pairs import Origin
from memeaudit.workflows.datasets.groups import ROWS_AT_ONCE, Mark, MatchGraph, in_catalogue
from memeaudit.workflows.datasets.meanings import meanings_by_source, meanings_of
from memeaudit.workflows.datasets.splits import for_measuring


@dataclass(slots=True)
class CatalogueMeme:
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
    source_meaning: str
    decided: bool
    marks: set[Mark] = field(default_factory=set)
    splits: list[str] = field(default_factory=list)
    origins: list[int] = field(default_factory=list)
    group: int = 0
    """The lowest key among the memes that a chain of strict matches joins to this one."""

    @property
    def meanings(self) -> tuple[str, ...]:
        return meanings_of(
            self.source_meaning, decided=self.decided, has_imported_label=self.imported_label is not None
        )


class Catalogue:
    """`entries` by meme key, with the labels of `view`."""

    def __init__(self, db: Session, view: LabelView) -> None:
        self.entries = {entry.key: entry for entry in _read_entries(db, view)}
        for key, split in db.execute(select(MemeSplit.meme_key, MemeSplit.name).order_by(MemeSplit.name)):
            self.entries[key].splits.append(split)
        for key, origin_key in db.execute(select(Origin.meme_key, Origin.origin_key)):
            self.entries[key].origins.append(origin_key)
        self.graph = MatchGraph(db, view, lambda key, mark: self.entries[key].marks.add(mark))
        for entry, group in zip(self.entries.values(), self.graph.groups(self.entries), strict=True):
            entry.group = group


def marks_of(entries: Iterable[CatalogueMeme]) -> set[Mark]:
    return {mark for entry in entries for mark in entry.marks}


def grouped(entries: Iterable[CatalogueMeme], attribute: str) -> list[list[CatalogueMeme]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[getattr(entry, attribute)].append(entry)
    return list(groups.values())


def _read_entries(db: Session, view: LabelView) -> Iterable[CatalogueMeme]:
    facts = (Meme.key, Meme.source, Meme.id, Meme.repost_key, view.label, Meme.imported_label)
    standing = (visible() & view.includes, for_measuring(db), Meme.held_out, Meme.regions_sha256.is_not(None))
    meanings = meanings_by_source(db)
    query: Select[*tuple[Any, ...]] = select(*facts, *standing, view.origin).where(in_catalogue(view))
    for *row, origin in db.execute(query.order_by(Meme.key).execution_options(yield_per=ROWS_AT_ONCE)):
        row += [meanings[row[1]], origin != LabelOrigin.IMPORTED]
        yield CatalogueMeme(*row)
