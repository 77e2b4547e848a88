"""PostgreSQL, set up to keep SQLite's promises: one writer at a time, and one consistent view for each reader."""

import json
import time
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import URL, Connection, Engine, create_engine, event

from memeaudit.db.engine import opened

# Leases, labels and cursors are read and then written, and the log's keys must commit in order.
# The timeout frees the lock of a machine that has vanished.
_TAKE_WRITE_LOCK = "SELECT set_config('idle_in_transaction_session_timeout', '5min', true), pg_advisory_xact_lock(7101)"
_ONLY_READ = "only read"
_SESSION = "SET lock_timeout = '60s'; SET jit = off"


class _TextDumper(StrDumperUnknown):
    """PostgreSQL's text cannot hold NUL, which anyone can paste into a search box."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\ufffd"))


class _NumericLoader(Loader):
    """Sums and averages of integers would be Decimals."""

    def load(self, data: Buffer) -> float:
        digits = bytes(data)
        return int(digits) if digits.lstrip(b"-").isdigit() else float(digits)


def _strict_json(value: Any) -> str:
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def connect(url: URL) -> Engine:
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query}),
        connect_args={"application_name": "memeaudit", "client_encoding": "utf8"},
        json_serializer=_strict_json,
        pool_pre_ping=True,
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: psycopg.Connection, _record: object) -> None:
        connection.adapters.register_dumper(str, _TextDumper)
        connection.adapters.register_loader("numeric", _NumericLoader)
        connection.execute(_SESSION)
        connection.commit()

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        writes = connection.get_execution_options().get("writes")
        driver: Any = connection.connection.driver_connection
        # A writer's snapshot would date from before it had the lock.
        levels = psycopg.IsolationLevel
        driver.isolation_level = levels.READ_COMMITTED if writes else levels.REPEATABLE_READ
        if writes:
            connection.exec_driver_sql(_TAKE_WRITE_LOCK)
        connection.info[_ONLY_READ] = not writes

    @event.listens_for(engine, "before_cursor_execute")
    def note_changes(connection: Connection, _cursor: object, statement: str, *_: object) -> None:
        if not statement.startswith("SELECT"):
            connection.info[_ONLY_READ] = False

    @event.listens_for(engine, "rollback")
    def keep_prepared_statements(connection: Connection) -> None:
        """psycopg drops them at a rollback, which is how every reader ends. Planning is most of a short statement."""
        if not connection.invalidated and connection.info.get(_ONLY_READ):
            with suppress(psycopg.Error):  # The rollback will report it.
                connection.connection.commit()

    return engine


def has_other_users(url: URL) -> bool:
    ours = "datname = current_database() AND application_name = 'memeaudit' AND pid <> pg_backend_pid()"
    with opened(url) as engine, engine.connect() as connection:
        return bool(connection.exec_driver_sql(f"SELECT count(*) FROM pg_stat_activity WHERE {ours}").scalar())


def drop_old_rows(engine: Engine) -> bool:
    """Vacuum away dead rows, and renew the statistics, which quote values."""
    readers = (
        "SELECT FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend' "
        "AND pid <> pg_backend_pid() AND backend_xmin IS NOT NULL AND (xact_start < %s OR xact_start IS NULL)"
    )
    with engine.connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        cursor: Any = connection.connection.cursor()
        began, deadline = cursor.execute("SELECT now()").fetchone(), time.monotonic() + 2
        while cursor.execute(readers, began).rowcount:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        cursor.execute("VACUUM (ANALYZE)")
    return True
