"""Logs that are safe to ship elsewhere. An error's message may quote a caption or a password, so it is left out."""

import logging
import os
import sys
import threading
import traceback
from typing import Any


def _kind(error: BaseException) -> str:
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    # These come from fixed lists.
    code = os.strerror(error.errno) if isinstance(error, OSError) and isinstance(error.errno, int) else None
    code = code or getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None)
    return f"{name}: {code}" if code else name


def without_messages(error: BaseException) -> str:
    """The traceback of an error and of its causes, each with its type."""
    chain: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in chain:
        chain.append(cause)
        cause = cause.exceptions[0] if isinstance(cause, ExceptionGroup) else cause.__cause__ or cause.__context__
    parts = ("".join(traceback.format_tb(each.__traceback__)) + _kind(each) for each in reversed(chain))
    return "Traceback (most recent call last):\n" + "\n\nThat led to:\n".join(parts)


def _record(*arguments: Any, **options: Any) -> logging.LogRecord:
    record = logging.LogRecord(*arguments, **options)
    if record.exc_info and (error := record.exc_info[1]):
        record.exc_info, record.exc_text = None, without_messages(error)
        if isinstance(record.args, tuple):
            record.args = tuple(_kind(each) if isinstance(each, BaseException) else each for each in record.args)
    return record


def configure() -> None:
    """For a server or a worker. It reaches every library's logger, whatever handlers that has."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s[%(process)d] %(message)s")
    logging.setLogRecordFactory(_record)
    sys.excepthook = lambda _type, error, _traceback: logging.error("The process failed", exc_info=error)
    threading.excepthook = lambda failure: logging.error("A thread failed", exc_info=failure.exc_value)
