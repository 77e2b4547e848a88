"""Conditions on memes that many queries share."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, and_, exists, func, or_, select, true
from sqlalchemy.orm import Session

from db.tables.memes import Meme, MemeSplit, Status
from db.tables.versions import AboutInput


def visible() -> ColumnElement[bool]:
    """Neither quarantined, withdrawn nor erased: the memes that pages, exports and training may use."""
    return and_(Meme.removed.is_(None), ~Meme.quarantined)


def current(table: type[AboutInput], version_key: int) -> ColumnElement[bool]:
    """Joins memes to one version's predictions or explanations of their present revision."""
    return and_(table.meme_key == Meme.key, table.revision == Meme.revision, table.version_key == version_key)


def splits_of(db: Session, meme_keys: Iterable[int]) -> dict[int, list[str]]:
    splits: dict[int, list[str]] = {}
    for row in db.scalars(select(MemeSplit).where(MemeSplit.meme_key.in_(meme_keys)).order_by(MemeSplit.name)):
        splits.setdefault(row.meme_key, []).append(row.name)
    return splits


@dataclass(frozen=True)
class MemeFilter:
    """A person's choice of memes. An empty field lets every meme through."""

    sources: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    text: str = ""
    lowest_score: float = 0.0
    highest_score: float = 1.0
    labels: tuple[int | None, ...] = ()
    statuses: tuple[Status, ...] = ()
    only_quarantined: bool = False

    @property
    def limits_score(self) -> bool:
        return (self.lowest_score, self.highest_score) != (0, 1)

    @property
    def uses_judgements(self) -> bool:
        return self.limits_score or bool(self.labels or self.statuses)

    def condition(self) -> ColumnElement[bool]:
        conditions: list[ColumnElement[bool]] = [true()]
        if self.sources:
            conditions.append(Meme.source.in_(self.sources))
        if self.splits:
            conditions.append(exists().where(MemeSplit.meme_key == Meme.key, MemeSplit.name.in_(self.splits)))
        for word in self.text.lower().split():
            found = func.lower(Meme.caption + " " + Meme.post).contains(word, autoescape=True)
            conditions.append(or_(found, Meme.id == self.text.strip()))
        if self.limits_score:
            conditions.append(Meme.score.between(self.lowest_score, self.highest_score))
        if self.labels:
            conditions.append(or_(*(Meme.label == label for label in self.labels)))
        if self.statuses:
            conditions.append(Meme.status.in_(self.statuses))
        if self.only_quarantined:
            conditions.append(Meme.quarantined.is_(True))
        return and_(*conditions)
