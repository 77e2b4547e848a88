"""Copying a whole database. Tables are read as they are, so this works for any release's."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import JSON, Connection, Engine, MetaData, Table, func, insert, inspect, select

from memeaudit.db import engine, sqlite
from memeaudit.db.tables import all_tables

# The text index is filled by triggers, and the queue of release 0.1.0 only repeats what the jobs say.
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


def _drop_all(connection: Connection) -> None:
    """For PostgreSQL. The job engine's queues go too, as they name jobs by key."""
    ours = {*all_tables().tables, "alembic_version", "deliveries"}
    for name in inspect(connection).get_table_names():
        if name in ours or name.startswith(_NOT_DATA):
            connection.exec_driver_sql(f'DROP TABLE "{name}" CASCADE')
    connection.exec_driver_sql("DROP SCHEMA IF EXISTS dbos CASCADE")


def copy_database(
    source: Engine, target: Engine, on_progress: Callable[[str, int, int], None], *, replace: bool = False
) -> None:
    """Fill an empty database, or `replace` one, with one consistent view of another, all at once or not at all."""
    with source.connect() as reading, engine.writer(target).begin() as writing:
        if replace:
            _drop_all(writing)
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
            given = engine.last_key_given(reading, table.name) if table.name == "memes" else 0
            engine.continue_keys(writing, table, above=given)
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
