"""Pairs with the direction that their memes' labels give them."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Select, and_, select
from sqlalchemy.orm import Session, aliased

from db.tables.memes import Meme
from db.tables.pairs import Conflict, Pair, PairKind, PairStatus

First, Second = aliased(Meme, name="first_meme"), aliased(Meme, name="second_meme")


@dataclass(frozen=True)
class UsablePair:
    hateful_key: int
    benign_key: int
    kind: PairKind


def with_memes(table: type[Pair] | type[Conflict], *columns: object) -> Select:
    """Select `columns` from pairs or conflicts joined to `First` and `Second`, where both are visible."""
    return (
        select(*columns)  # type: ignore[call-overload]
        .select_from(table)
        .join(First, First.key == table.first_key)
        .join(Second, Second.key == table.second_key)
        .where(First.removed.is_(None), ~First.quarantined, Second.removed.is_(None), ~Second.quarantined)
    )


def sound(labels: Literal["current", "imported"] = "current") -> ColumnElement[bool]:
    """The pair still matches, and its labels differ. Never NULL, so it can be negated."""
    first, second = (
        (First.label, Second.label) if labels == "current" else (First.imported_label, Second.imported_label)
    )
    both_labelled = and_(first.is_not(None), second.is_not(None))
    return and_(Pair.matching, First.repost_key != Second.repost_key, both_labelled, first != second)


def usable_pairs(db: Session, labels: Literal["current", "imported"] = "current") -> list[UsablePair]:
    """The pairs to train and evaluate on: confirmed and sound. The caller keeps test memes out of training."""
    first_label = First.label if labels == "current" else First.imported_label
    query = with_memes(Pair, Pair.first_key, Pair.second_key, Pair.kind, first_label)
    rows = db.execute(query.where(Pair.status == PairStatus.CONFIRMED, sound(labels)).order_by(Pair.key))
    return [
        UsablePair(first, second, kind) if first_is_hateful else UsablePair(second, first, kind)
        for first, second, kind, first_is_hateful in rows
    ]
