"""Writing many rows at once."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import ARRAY, Insert, bindparam, func, insert, select
from sqlalchemy.orm import InstrumentedAttribute, Session

_CACHE_KILOBYTES = 64_000


def widen_cache(db: Session) -> None:
    """Rows land all over the indexes of hashes. With SQLite's usual 2 MB, each page would be written many times."""
    if db.get_bind().dialect.name == "sqlite":
        db.connection().exec_driver_sql(f"PRAGMA cache_size=-{_CACHE_KILOBYTES}")


@cache
def _insert_arrays(*columns: InstrumentedAttribute[Any]) -> Insert:
    arrays = (func.unnest(bindparam(f"{column.key}s", type_=ARRAY(column.type))) for column in columns)
    return insert(columns[0].class_).from_select(columns, select(*arrays))


def insert_rows(db: Session, columns: Sequence[InstrumentedAttribute[Any]], rows: Sequence[tuple[Any, ...]]) -> None:
    """Many narrow rows. PostgreSQL gets an array for each column, as it would run a statement for each row."""
    if not rows:
        return
    db.flush()
    names = [column.key for column in columns]
    if db.get_bind().dialect.name == "sqlite":
        db.connection().execute(insert(columns[0].class_), [dict(zip(names, row, strict=True)) for row in rows])
    else:
        arrays = {f"{name}s": [row[at] for row in rows] for at, name in enumerate(names)}
        db.connection().execute(_insert_arrays(*columns), arrays)
