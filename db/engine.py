"""Connecting to the database and bringing its tables up to date."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text

LATEST_MIGRATION = "0001"
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")


def connect(file: Path) -> Engine:
    """An engine whose transactions take the write lock at once if run with the option `writes`."""
    engine = create_engine(
        URL.create("sqlite", database=str(file)),
        connect_args={"timeout": 60},
        max_overflow=-1,
        hide_parameters=True,  # Or a failed statement would put captions into the server's log.
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.isolation_level = None
        # SQLite's own lower() knows only ASCII.
        connection.create_function("lower", 1, lambda value: value and value.lower(), deterministic=True)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A reader that turns into a writer fails without waiting, so writers announce themselves.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    return engine


def applied_migration(engine: Engine) -> str | None:
    with engine.connect() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        return connection.scalar(text("SELECT version_num FROM alembic_version"))


def migrate(engine: Engine) -> None:
    from alembic import command, config  # Slow to import, and seldom needed.

    settings = config.Config()
    settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with engine.execution_options(writes=True).begin() as connection:
        settings.attributes["connection"] = connection
        command.upgrade(settings, "head")


def flush_journal(engine: Engine) -> None:
    """Empty the write-ahead log, which still holds the old form of every changed row."""
    with engine.connect() as connection:
        connection.connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
