"""A circuit breaker: after a failure, only the poll calls the platform, until it answers again."""

from datetime import datetime, timedelta

from memeaudit.db.tables.connections import Connection
from memeaudit.workflows.background import outbox
from memeaudit.workflows.connectors.contract import PlatformUnavailable

IS_UP = ~Connection.paused & (Connection.failures == 0)
_LONGEST_PAUSE, _LONGEST_ASKED_FOR = timedelta(minutes=5), timedelta(days=1)


def backoff(failures: int) -> timedelta:
    return timedelta(seconds=outbox.RETRY_SECONDS[min(failures, len(outbox.RETRY_SECONDS)) - 1])


def note(connection: Connection, error: PlatformUnavailable, at: datetime) -> None:
    connection.failures += 1
    connection.problem, connection.problem_at = str(error), at
    asked_for = min(error.retry_at or at, at + _LONGEST_ASKED_FOR)
    connection.poll_at = max(asked_for, at + min(backoff(connection.failures), _LONGEST_PAUSE))
