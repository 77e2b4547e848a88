"""Errors whose message is meant for the user."""

from formats.errors import InputError
from model.errors import ModelError


class Refusal(Exception):
    """What was asked cannot be done, and the message says why."""


class Forbidden(Refusal):
    pass


class NotFound(Refusal):
    pass


USER_ERRORS = (Refusal, InputError, ModelError)
