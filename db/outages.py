"""Telling a database that cannot be used just now from a statement that is wrong."""

from sqlalchemy.exc import DBAPIError

_FULL = "The database's disk is full. Free some space, then try again."
_BUSY = "The database has been busy for a minute. Try again."
_FAILING = "The database's disk cannot be read or written. It may be full."
_AWAY = "The database cannot be reached. Try again in a moment."

# By the start of SQLite's error name or PostgreSQL's SQLSTATE.
_CAUSES = {
    "SQLITE_FULL": _FULL,
    "53100": _FULL,
    "SQLITE_BUSY": _BUSY,
    "55P03": _BUSY,
    "SQLITE_IOERR": _FAILING,
    "SQLITE_CANTOPEN": _FAILING,
    "58030": _FAILING,
    "08": _AWAY,
    "57P": _AWAY,
}


def outage_behind(error: DBAPIError) -> str | None:
    """The cause in words, or None if this is no outage."""
    # psycopg gives no code when it gets no answer.
    unanswered = type(error.orig).__name__ in ("OperationalError", "ConnectionTimeout")
    code = getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None)
    if error.connection_invalidated or (unanswered and not code):
        return _AWAY
    return next((cause for start, cause in _CAUSES.items() if (code or "").startswith(start)), None)
