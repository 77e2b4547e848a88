"""SQLite, the default database."""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DatabaseError

if sys.platform != "win32":
    import fcntl

_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "foreign_keys=ON", "secure_delete=ON")


@contextmanager
def _next_in_line(folder: Path) -> Iterator[None]:
    """SQLite's waiting writers only poll, so one can be passed over for a minute. The system keeps a queue."""
    if sys.platform == "win32":
        yield
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def connect(url: URL) -> Engine:
    engine = create_engine(url, connect_args={"timeout": 60}, max_overflow=-1, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.isolation_level = None
        # SQLite's own lower() knows only ASCII.
        connection.create_function("lower", 1, lambda value: value and value.lower(), deterministic=True)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if not connection.get_execution_options().get("writes"):
            connection.exec_driver_sql("BEGIN")
            return
        # A reader that turns into a writer fails without waiting, so writers announce themselves.
        with _next_in_line(Path(str(url.database)).parent):
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def has_other_users(url: URL) -> bool:
    file = Path(str(url.database))
    if not file.exists():
        return False
    with closing(sqlite3.connect(file, timeout=0, isolation_level=None)) as connection:
        try:
            connection.execute("PRAGMA locking_mode=EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorname.startswith("SQLITE_BUSY")  # A damaged file must still be replaceable.
    return False


def copy_to_file(engine: Engine, file: Path) -> None:
    with engine.connect() as connection:
        try:
            connection.connection.cursor().execute("VACUUM INTO ?", (str(file),))  # It cannot run in a transaction.
        except sqlite3.Error as error:
            raise DatabaseError("VACUUM INTO", None, error) from error


def drop_old_rows(engine: Engine) -> bool:
    """Empty the write-ahead log. Writers wait meanwhile, so it gives a reader only a moment."""
    with closing(sqlite3.connect(str(engine.url.database), timeout=2, isolation_level=None)) as connection:
        connection.execute("PRAGMA fullfsync=ON")
        return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


def rewrite(engine: Engine) -> None:
    """Leave nothing of deleted rows in a file that nobody else has open, nor in its text index."""
    with closing(sqlite3.connect(str(engine.url.database), isolation_level=None)) as connection:
        try:
            connection.executescript("INSERT INTO meme_text (meme_text) VALUES ('optimize'); VACUUM")
        except sqlite3.Error as error:
            raise DatabaseError("VACUUM", None, error) from error
