"""The two ways in which a model outside this process fails."""

from memeaudit.model.errors import ModelError


class CallFailed(ModelError):
    """It crashed, hung or objected. The cause may be one meme, and it may work for others."""


class ModelUnavailable(ModelError):
    """It cannot be used for any meme just now."""
