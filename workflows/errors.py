"""Errors whose message is meant for the user."""

import errno
from importlib.util import find_spec

from memeaudit.formats.errors import InputError
from memeaudit.model.errors import ModelError


class UserError(Exception):
    """What was asked cannot be done, and the message says why."""


class Forbidden(UserError):
    pass


class NotFound(UserError):
    pass


class TransientError(Exception):
    """The database or the storage cannot be used just now. Unlike a refusal, the same request may work later."""


USER_ERRORS = (UserError, TransientError, InputError, ModelError)


def message_for(error: BaseException) -> str | None:
    """What a person in the app may be told. None if the error is a fault of the program, which belongs in the log."""
    if isinstance(error, USER_ERRORS):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The workspace's disk is full. Free some space, then try again."
    return None


def require_extra(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise UserError(f"{purpose} needs {module}. In memeaudit's folder, run: pip install '.[{extra}]'")
