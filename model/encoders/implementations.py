"""The code that can fill each of an ensemble's encoder slots. Free of torch."""

from typing import NamedTuple

from memeaudit.model.errors import ModelError
from memeaudit.model.storage.manifest import EncoderSpec


class Implementation(NamedTuple):
    """`kind` is the slot that it fills. A `differentiable` one has `encode_masked`."""

    kind: str
    class_path: str
    differentiable: bool


# Manifests store these names. A spec that names none gets the first of its slot, so add new ones at the end.
IMPLEMENTATIONS = {
    "siglip-picture": Implementation("picture", "memeaudit.model.encoders.picture:PictureEncoder", True),
    "siglip-text": Implementation("caption", "memeaudit.model.encoders.text:CaptionEncoder", True),
    "sentence-transformer": Implementation("words", "memeaudit.model.encoders.text:WordEncoder", True),
    "word-pieces": Implementation("word-pieces", "memeaudit.model.encoders.text:WordPieceEncoder", True),
    "region-files": Implementation("regions", "memeaudit.model.encoders.picture:RegionFileEncoder", True),
    "vgg16": Implementation("vgg", "memeaudit.model.encoders.vgg:VggEncoder", True),
    "role-embeddings": Implementation("entities", "memeaudit.model.encoders.language:EntityEncoder", True),
    "siglip-tags": Implementation("tags", "memeaudit.model.encoders.language:TagEncoder", True),
}

# By pretrained text encoder, the languages in which the versions on it have been measured and do well.
LANGUAGES = {
    "google-bert/bert-base-cased": ("en",),
    "sentence-transformers/all-mpnet-base-v2": ("en",),
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2": ("en", "de", "es", "fr", "zh"),
}


def implementation_of(spec: EncoderSpec) -> Implementation:
    for name, found in IMPLEMENTATIONS.items():
        if found.kind == spec.kind.partition("/")[0] and spec.implementation in ("", name):
            return found
    raise ModelError(f"This memeaudit has no {spec.kind} encoder {spec.implementation!r}, which the version needs.")
