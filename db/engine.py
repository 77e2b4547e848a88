"""Connecting to either database, and bringing its tables up to date."""

import importlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from sqlalchemy import URL, Connection, Engine, Table, func, inspect, select, text

LATEST_MIGRATION = "0002"
MIGRATIONS = Path(__file__).with_name("migrations")


def sqlite_url(file: Path) -> URL:
    return URL.create("sqlite", database=str(file))


def _backend(url: URL) -> ModuleType:
    return importlib.import_module(f"memeaudit.db.{url.get_backend_name()}")


def connect(url: URL) -> Engine:
    """Its errors leave out a statement's parameters, which may be captions."""
    return _backend(url).connect(url)


@contextmanager
def opened(url: URL) -> Iterator[Engine]:
    engine = connect(url)
    try:
        yield engine
    finally:
        engine.dispose()


def has_other_users(url: URL) -> bool:
    """Whether anyone has a connection open. One that has just been closed may linger for a moment."""
    deadline = time.monotonic() + 1
    while (found := _backend(url).has_other_users(url)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found


def writer(engine: Engine) -> Engine:
    """The same engine, but each transaction first takes the database's one write lock."""
    return engine.execution_options(writes=True)


def knows_unicode(engine: Engine) -> bool:
    with engine.connect() as connection:
        return connection.scalar(select(func.lower("ÉЖ"))) == "éж"


def migration_of(connection: Connection) -> str:
    return connection.scalars(text("SELECT version_num FROM alembic_version")).one()


def applied_migration(engine: Engine) -> str | None:
    with engine.connect() as connection:
        return migration_of(connection) if inspect(connection).has_table("alembic_version") else None


def migrate(connection: Connection, to: str = "head") -> None:
    from alembic import command, config  # Slow to import, and seldom needed.

    settings = config.Config()
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    settings.attributes["connection"] = connection
    command.upgrade(settings, to)


def continue_keys(connection: Connection, table: Table, *, above: int = 0) -> None:
    """After rows were stored with their keys given, have new ones numbered from there, and `above` that number."""
    if connection.dialect.name == "postgresql" and "key" in table.c and table.c.key.primary_key:
        last = func.greatest(func.max(table.c.key), above or None)
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "key"), last)))
    elif above and above > last_key_given(connection, table.name):
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), {"table": table.name})
        connection.execute(
            text("INSERT INTO sqlite_sequence VALUES (:table, :above)"), {"table": table.name, "above": above}
        )


def last_key_given(connection: Connection, table: str) -> int:
    """It may be above the highest key that is left."""
    if connection.dialect.name == "sqlite":
        query = "SELECT seq FROM sqlite_sequence WHERE name = :table"
    else:
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, 'key')::regclass)"
    return connection.scalar(text(query), {"table": table}) or 0


def drop_old_rows(engine: Engine) -> bool:
    """Both databases keep the old form of a changed row. False if a reader that began earlier still needs it."""
    return _backend(engine.url).drop_old_rows(engine)
