"""Pairs with the direction that their memes' labels give them."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, and_, select
from sqlalchemy.orm import aliased

from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.pairs import Conflict, Pair, PairKind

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
        .where(visible(First), visible(Second))
    )


def sound() -> ColumnElement[bool]:
    """The pair still matches, and its labels differ. Never NULL, so it can be negated."""
    both_labelled = and_(First.label.is_not(None), Second.label.is_not(None))
    return and_(Pair.matching, First.repost_key != Second.repost_key, both_labelled, First.label != Second.label)
