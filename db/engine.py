"""Connecting to either database, and bringing its tables up to date."""

import importlib
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, Table, func, inspect, select, text

LATEST_MIGRATION = "0001"


def sqlite_url(file: Path) -> URL:
    return URL.create("sqlite", database=str(file))


def connect(url: URL) -> Engine:
    """Its errors leave out a statement's parameters, which may be captions."""
    return importlib.import_module(f"db.{url.get_backend_name()}").connect(url)


def writer(engine: Engine) -> Engine:
    """The same engine, but each transaction first takes the database's one write lock."""
    return engine.execution_options(writes=True)


def knows_unicode(engine: Engine) -> bool:
    with engine.connect() as connection:
        return connection.scalar(select(func.lower("ÉЖ"))) == "éж"


def applied_migration(engine: Engine) -> str | None:
    with engine.connect() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        return connection.scalar(text("SELECT version_num FROM alembic_version"))


def migrate(connection: Connection, to: str = "head") -> None:
    from alembic import command, config  # Slow to import, and seldom needed.

    settings = config.Config()
    settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    settings.attributes["connection"] = connection
    command.upgrade(settings, to)


def continue_keys(connection: Connection, table: Table) -> None:
    """After rows were stored with their keys given, have new ones numbered from there."""
    if connection.dialect.name == "postgresql" and "key" in table.c and table.c.key.primary_key:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "key"), func.max(table.c.key))))


def drop_old_rows(engine: Engine) -> None:
    """Both databases keep the old form of a changed row: in the write-ahead log, or as a dead row and in statistics."""
    with engine.connect() as connection:
        driver = connection.connection
        if engine.dialect.name == "sqlite":
            driver.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            driver.cursor().execute("VACUUM (ANALYZE)")
