"""The pinned default encoders, and opening any encoder."""

import threading
from pathlib import Path
from pkgutil import resolve_name

from memeaudit.model.encoders.base import Encoder
from memeaudit.model.encoders.implementations import implementation_of
from memeaudit.model.encoders.preprocessed import CleanedEncoder, PartEncoder
from memeaudit.model.errors import ModelError
from memeaudit.model.storage.manifest import EncoderSpec

_SIGLIP = ("google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2")
PICTURE = EncoderSpec("picture", *_SIGLIP)
CAPTION = EncoderSpec("caption", *_SIGLIP)
WORDS = EncoderSpec(
    "words", "sentence-transformers/paraphrase-multilingual-mpnet-base-v2", "4328cf26390c98c5e3c738b4460a05b95f4911f5"
)
WORD_PIECES = EncoderSpec("word-pieces", "google-bert/bert-base-cased", "cd5ef92a9fb2f889e972770a36d4ed042daf221e")
VGG = EncoderSpec("vgg", "timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
REGIONS = EncoderSpec("regions")
DEFAULT_ENCODERS = [PICTURE, CAPTION, WORDS]

_opened: dict[EncoderSpec, Encoder] = {}
_opening = threading.Lock()


def open_encoder(spec: EncoderSpec, version_folder: Path | None = None) -> Encoder:
    """The process's one encoder of this spec. Its adapter, if it has one, is somewhere in `version_folder`."""
    wrapper = PartEncoder if "/" in spec.kind else CleanedEncoder if spec.cleaned else None
    encoder_class = wrapper or resolve_name(implementation_of(spec).class_path)
    sources = [open_encoder(source, version_folder) for source in encoder_class.builds_on(spec)]
    with _opening:
        if spec not in _opened:
            _opened[spec] = encoder_class(spec, *sources)
    if spec.adapter and version_folder:
        # Looked up each time, since the version that first opened the encoder may have been deleted.
        _opened[spec].adapter_file = find_adapter(spec.adapter, version_folder)
    return _opened[spec]


def find_adapter(name: str, version_folder: Path) -> Path:
    if found := next(version_folder.rglob(name), None):
        return found
    raise ModelError(f"The version in {version_folder} is damaged: {name} is missing.")
