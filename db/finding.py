"""Running a `MemeFilter` on many memes: start from the index of its rarest part, and test the rest on those memes.

SQLite keeps no statistics here, so by itself it would as soon start from half of the table.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, func, select, true, union_all
from sqlalchemy.orm import InstrumentedAttribute, Session

from memeaudit.db import text_index
from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.memes import Meme, MemeSplit
from memeaudit.db.tables.reports import ReportReason

FEW = 20_000
_FIRST_LOOK = 32
_LONGEST_LOOK = 8_192


@dataclass
class _Start:
    """`lookups` select keys from an index in their order. Together they give the memes that meet one part."""

    part: str
    lookups: list[Select[Any]]
    first_keys: list[int] = field(default_factory=list)

    def below(self, db: Session, key: int | None, limit: int) -> list[int]:
        found: set[int] = set()
        for lookup in self.lookups:
            own = lookup.selected_columns[0]
            found.update(
                db.scalars(lookup.where(true() if key is None else own < key).order_by(own.desc()).limit(limit))
            )
        return sorted(found, reverse=True)[:limit]

    def includes(self) -> ColumnElement[bool]:
        return Meme.key.in_(union_all(*(lookup.correlate(None) for lookup in self.lookups)))


def newest(db: Session, chosen: MemeFilter, among: ColumnElement[bool], *, offset: int = 0, limit: int) -> list[int]:
    """A page of keys, the highest first."""
    start = _rarest(db, chosen)
    if start is None:
        every = select(Meme.key).where(tested(among, chosen.condition()))
        return list(db.scalars(every.order_by(Meme.key.desc()).offset(offset).limit(limit)))
    passing = select(Meme.key).where(tested(among, chosen.condition(without=start.part))).order_by(Meme.key.desc())
    found: list[int] = []
    for keys in _looks(db, start):
        found += db.scalars(passing.where(Meme.key.in_(keys)))
        if len(found) >= offset + limit:
            break
    return found[offset : offset + limit]


def distinct(db: Session, column: InstrumentedAttribute[str]) -> list[str]:
    """The few values of a column that leads an index, in order. It hops from each to the next."""
    values: list[str] = []
    while (value := db.scalar(select(func.min(column)).where(column > values[-1] if values else true()))) is not None:
        values.append(value)
    return values


def count(db: Session, chosen: MemeFilter, among: ColumnElement[bool]) -> int:
    start = _rarest(db, chosen)
    rest = tested(among, chosen.condition(without=start.part if start else None))
    return db.scalars(select(func.count(Meme.key)).where(start.includes() if start else true(), rest)).one()


def narrowed(db: Session, chosen: MemeFilter, among: ColumnElement[bool]) -> ColumnElement[bool]:
    """For a query in any order. Unless the filter leaves `FEW` memes, the index that `among` suggests is used."""
    start = _rarest(db, chosen)
    if start and all(db.scalar(lookup.offset(FEW).limit(1)) is None for lookup in start.lookups):
        return and_(start.includes(), tested(among, chosen.condition(without=start.part)))
    if chosen.limits_score and db.get_bind().dialect.name == "sqlite":
        # An order may pass most memes before it comes to these scores. A set of keys spares reading their rows.
        among = and_(among, (Meme.key + 0).in_(select(Meme.key).where(chosen.scores()).correlate(None)))
    return and_(among, tested(chosen.condition()))


def tested(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """The same condition, in a form for which no index is used."""
    return and_(*conditions).is_(True)


def _looks(db: Session, start: _Start) -> Iterator[list[int]]:
    keys, size = start.first_keys, _FIRST_LOOK
    while keys:
        yield keys
        if len(keys) < size:
            return
        size = min(4 * size, _LONGEST_LOOK)
        keys = start.below(db, keys[-1], size)


def _rarest(db: Session, chosen: MemeFilter) -> _Start | None:
    """The part whose newest memes reach back the furthest."""
    starts = [_Start(part, lookups) for part, lookups in _lookups(db, chosen).items() if lookups]
    for start in starts:
        start.first_keys = start.below(db, None, _FIRST_LOOK)
    return min(starts, key=lambda start: (len(start.first_keys), start.first_keys[-1:]), default=None)


def _lookups(db: Session, chosen: MemeFilter) -> dict[str, list[Select[Any]]]:
    keys = select(Meme.key)
    lookups = {
        "sources": [keys.where(Meme.source == name) for name in chosen.sources],
        "splits": [select(MemeSplit.meme_key).where(MemeSplit.name == name) for name in chosen.splits],
        "reasons": [
            select(ReportReason.meme_key).distinct().where(ReportReason.kind == kind) for kind in chosen.reasons
        ],
        "author": [keys.where(chosen.names_author())] if chosen.author else [],
        "languages": [keys.where(Meme.language == code) for code in chosen.languages],
        "labels": [keys.where(Meme.label == label) for label in chosen.labels],
        "statuses": [keys.where(Meme.status == status) for status in chosen.statuses],
        "quarantine": [keys.where(Meme.quarantined)] if chosen.only_quarantined else [],
    }
    if words := chosen.words(indexed=True):
        lookups["words"] = [text_index.keys_holding(db, words), keys.where(chosen.names_meme())]
    # This index is not in the order of the keys, so it helps only where there is little to sort.
    in_range = chosen.scores()
    if chosen.limits_score and db.scalar(keys.where(in_range).offset(FEW // 10).limit(1)) is None:
        lookups["score"] = [keys.where(Meme.key.in_(keys.where(in_range).correlate(None)))]
    return lookups
