"""Failures whose message can be shown to a user as it is."""


class ModelError(Exception):
    """Scoring, explaining, training or importing a version cannot go on."""


class EncoderUnavailable(ModelError):
    """A pretrained encoder could not be downloaded or read."""


class DeviceUnavailable(ModelError):
    """The chosen device cannot compute."""


class MissingRegions(ModelError):
    """The version works on detector region features, and the meme has none."""
