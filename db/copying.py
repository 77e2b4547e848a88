"""Copying a whole database. Tables are read as they are, so this works for any release's."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import JSON, Connection, Engine, MetaData, Table, func, insert, select

from db import engine, sqlite

# The text index is filled by triggers, and Huey's queue only repeats what the jobs say.
_NOT_DATA = ("alembic_version", "meme_text", "huey_")
_ROWS_AT_ONCE = 1000


def data_tables(connection: Connection) -> list[Table]:
    """Each comes after those that it refers to."""
    tables = MetaData()
    tables.reflect(connection, only=lambda name, _: not name.startswith(_NOT_DATA))
    for table in tables.tables.values():
        for column in table.columns:
            if isinstance(column.type, JSON):
                column.type = JSON(none_as_null=True)
    return tables.sorted_tables


def copy_database(source: Engine, target: Engine, on_progress: Callable[[str, int, int], None]) -> None:
    """Fill an empty database with one consistent view of another, all at once or not at all."""
    with source.connect() as reading, engine.writer(target).begin() as writing:
        engine.migrate(writing, engine.migration_of(reading))
        originals = {table.name: table for table in data_tables(reading)}
        total = sum(reading.scalars(select(func.count()).select_from(table)).one() for table in originals.values())
        done = 0
        for table in data_tables(writing):
            original = originals[table.name]
            # In the order of their keys, as an undo refers to an earlier decision.
            rows = select(original).order_by(*original.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
            for some in reading.execute(rows).mappings().partitions():
                writing.execute(insert(table), [dict(row) for row in some])
                done += len(some)
                on_progress("Copying the database", done, total)
            engine.continue_keys(writing, table)
        if target.dialect.name == "postgresql":
            writing.exec_driver_sql("ANALYZE")


def copy_to_file(source: Engine, file: Path, on_progress: Callable[[str, int, int], None]) -> None:
    """Write one consistent view as a new SQLite file, without holding up any writer."""
    if source.dialect.name == "sqlite":
        on_progress("Copying the database", 0, 0)
        sqlite.copy_to_file(source, file)
    else:
        with engine.opened(engine.sqlite_url(file)) as target:
            copy_database(source, target, on_progress)
