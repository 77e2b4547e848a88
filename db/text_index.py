"""The index of the runs of three characters in captions and posts: FTS5 on SQLite, pg_trgm on PostgreSQL."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, column, func, insert, literal_column, select, table
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import Meme

NAME = "meme_text"
SHORTEST_WORD = 3
_PAGES_AT_ONCE = 2_000
_fts = table(NAME, column("rowid"), column("rank"), column(NAME))


def holds(words: Sequence[str]) -> ColumnElement[bool]:
    """Every word is part of the caption or the post, in any case."""
    # No bound value, so that PostgreSQL knows it for the expression of its index.
    text = func.lower(Meme.caption + literal_column("' '") + Meme.post)
    return and_(*(text.contains(word.lower(), autoescape=True) for word in words))


def keys_holding(db: Session, words: Sequence[str]) -> Select[Any]:
    """The memes for which `holds` is true. No word may be shorter than `SHORTEST_WORD`."""
    if db.get_bind().dialect.name != "sqlite":
        return select(Meme.key).where(holds(words))
    phrases = " ".join('"{}"'.format(word.replace('"', '""')) for word in words)
    return select(_fts.c.rowid).where(_fts.c[NAME].match(phrases))


def purge_a_slice(db: Session, *, first: bool) -> bool:
    """FTS5 only marks text as deleted until it merges its parts. Call this until it returns False."""
    if db.get_bind().dialect.name != "sqlite":
        return False
    before = db.scalars(select(func.total_changes())).one()
    db.execute(insert(_fts).values({NAME: "merge", "rank": -_PAGES_AT_ONCE if first else _PAGES_AT_ONCE}))
    return bool(db.scalars(select(func.total_changes())).one() - before > 1)
