"""Errors whose message is meant for the user."""

import errno

from formats.errors import InputError
from model.errors import ModelError


class Refusal(Exception):
    """What was asked cannot be done, and the message says why."""


class Forbidden(Refusal):
    pass


class NotFound(Refusal):
    pass


class Outage(Exception):
    """The database or the storage cannot be used just now. Unlike a refusal, the same request may work later."""


USER_ERRORS = (Refusal, Outage, InputError, ModelError)


def message_for(error: BaseException) -> str | None:
    """What a person in the app may be told. None if the error is a fault of the program, which belongs in the log."""
    if isinstance(error, USER_ERRORS):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The workspace's disk is full. Free some space, then try again."
    return None
