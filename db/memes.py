"""Conditions on memes that many queries share."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, and_, exists, func, or_, select, true, union_all
from sqlalchemy.orm import Session

from memeaudit.db import text_index
from memeaudit.db.tables.memes import Meme, MemeSplit, Status
from memeaudit.db.tables.memes import visible as visible
from memeaudit.db.tables.reports import ReportReason
from memeaudit.db.tables.versions import AboutInput, Activation, Version

ACTIVE_VERSION = select(Version).join(Activation).order_by(Activation.key.desc()).limit(1)
THRESHOLD = ACTIVE_VERSION.with_only_columns(Version.threshold).correlate(None).scalar_subquery()
MARGIN = func.abs(Meme.score - THRESHOLD)
"""How far a meme's score lies from the threshold. No index holds it: see `nearest_to_threshold`."""


def current(table: type[AboutInput], version_key: int) -> ColumnElement[bool]:
    """Joins memes to one version's predictions or explanations of their present revision."""
    return and_(table.meme_key == Meme.key, table.revision == Meme.revision, table.version_key == version_key)


def first_of_each(count: int, *queries: Select[Meme]) -> ColumnElement[bool]:
    """The first memes of several index scans. Sorting these few merges the scans."""
    heads = (query.with_only_columns(Meme.key).limit(count).correlate(None).subquery() for query in queries)
    return Meme.key.in_(union_all(*(select(head) for head in heads)))


def nearest_to_threshold(count: int, *among: ColumnElement[bool]) -> Select[Meme]:
    """The `count` scored memes with the least margin, in that order."""
    above = select(Meme).where(*among, Meme.score >= THRESHOLD).order_by(Meme.score)
    below = select(Meme).where(*among, Meme.score < THRESHOLD).order_by(Meme.score.desc())
    return select(Meme).where(first_of_each(count, above, below)).order_by(MARGIN).limit(count)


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
    languages: tuple[str, ...] = ()
    text: str = ""
    lowest_score: float = 0.0
    highest_score: float = 1.0
    labels: tuple[int | None, ...] = ()
    statuses: tuple[Status, ...] = ()
    only_quarantined: bool = False
    from_key: int = 0
    reasons: tuple[str, ...] = ()
    """Kinds of reports' reasons."""
    author: str = ""

    @property
    def limits_score(self) -> bool:
        return (self.lowest_score, self.highest_score) != (0, 1)

    @property
    def uses_judgements(self) -> bool:
        return self.limits_score or bool(self.labels or self.statuses)

    def scores(self) -> ColumnElement[bool]:
        return Meme.score.between(self.lowest_score, self.highest_score)

    def words(self, *, indexed: bool) -> list[str]:
        """Those that are long enough for the text index, or the others."""
        words = self.text.replace("\0", " ").split()
        return [word for word in words if (len(word) >= text_index.SHORTEST_WORD) == indexed]

    def names_meme(self) -> ColumnElement[bool]:
        return Meme.id == self.text.replace("\0", " ").strip()

    def names_author(self) -> ColumnElement[bool]:
        return Meme.author == self.author.replace("\0", " ").strip()

    def condition(self, *, without: str | None = None) -> ColumnElement[bool]:
        """It may read every meme: `db.finding` uses the indexes, and leaves out the part that an index has met."""
        parts: dict[str, ColumnElement[bool]] = {}
        if self.from_key:
            parts["age"] = Meme.key >= self.from_key
        if self.sources:
            parts["sources"] = Meme.source.in_(self.sources)
        if self.languages:
            parts["languages"] = Meme.language.in_(self.languages)
        if self.limits_score:
            parts["score"] = self.scores()
        if self.labels:
            parts["labels"] = or_(*(Meme.label == label for label in self.labels))
        if self.statuses:
            parts["statuses"] = Meme.status.in_(self.statuses)
        if self.only_quarantined:
            parts["quarantine"] = Meme.quarantined.is_(True)
        if self.splits:
            parts["splits"] = exists().where(MemeSplit.meme_key == Meme.key, MemeSplit.name.in_(self.splits))
        if self.reasons:
            parts["reasons"] = exists().where(ReportReason.meme_key == Meme.key, ReportReason.kind.in_(self.reasons))
        if self.author:
            parts["author"] = self.names_author()
        for part, words in (("words", self.words(indexed=True)), ("short words", self.words(indexed=False))):
            if words:
                parts[part] = or_(text_index.holds(words), self.names_meme())
        return and_(true(), *(condition for part, condition in parts.items() if part != without))
