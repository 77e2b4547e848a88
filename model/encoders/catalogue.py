"""The kinds of encoder, the pinned defaults, and encoding through the cache."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from model.encoders.base import Encoder
from model.encoders.parts import PartEncoder
from model.encoders.picture import PictureEncoder, RegionFileEncoder
from model.encoders.text import CaptionEncoder, WordEncoder, WordPieceEncoder
from model.encoders.vgg import VggEncoder
from model.errors import ModelError
from model.feature_cache import FeatureCache, content_of
from model.inputs import MemeInput
from model.manifest import EncoderSpec

KINDS: dict[str, type[Encoder]] = {
    "picture": PictureEncoder,
    "vgg": VggEncoder,
    "caption": CaptionEncoder,
    "words": WordEncoder,
    "word-pieces": WordPieceEncoder,
    "regions": RegionFileEncoder,
}

_SIGLIP = ("google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2")
PICTURE = EncoderSpec("picture", *_SIGLIP)
CAPTION = EncoderSpec("caption", *_SIGLIP)
WORDS = EncoderSpec("words", "sentence-transformers/all-mpnet-base-v2", "e8c3b32edf5434bc2275fc9bab85f82640a19130")
WORD_PIECES = EncoderSpec("word-pieces", "google-bert/bert-base-cased", "cd5ef92a9fb2f889e972770a36d4ed042daf221e")
VGG = EncoderSpec("vgg", "timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
REGIONS = EncoderSpec("regions")
DEFAULT_ENCODERS = [PICTURE, CAPTION, WORDS]

_opened: dict[EncoderSpec, Encoder] = {}


def open_encoder(spec: EncoderSpec, version_folder: Path | None = None) -> Encoder:
    """The process's one encoder of this spec. Its adapter, if it has one, is somewhere in `version_folder`."""
    if "/" in spec.kind:
        return PartEncoder(spec, open_encoder(replace(spec, kind=spec.kind.partition("/")[0]), version_folder))
    if spec not in _opened:
        _opened[spec] = _class_of(spec)(spec)
    if spec.adapter and version_folder:
        # Looked up each time, since the version that first opened the encoder may have been deleted.
        _opened[spec].adapter_file = find_adapter(spec.adapter, version_folder)
    return _opened[spec]


def _class_of(spec: EncoderSpec) -> type[Encoder]:
    if spec.kind in KINDS and not spec.cleaned:
        return KINDS[spec.kind]
    from model.language import encoders  # They build on the others, so they import this module.

    return encoders.CleanedEncoder if spec.cleaned else encoders.KINDS[spec.kind]


def find_adapter(name: str, version_folder: Path) -> Path:
    if found := next(version_folder.rglob(name), None):
        return found
    raise ModelError(f"The version in {version_folder} is damaged: {name} is missing.")


@torch.no_grad()
def encode_cached(encoder: Encoder, memes: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
    if isinstance(encoder, PartEncoder):
        return encode_cached(encoder.whole, [encoder.only_part(meme) for meme in memes], cache)
    if encoder.preprocessing is None:
        return encoder.encode(memes)
    key = f"{encoder.spec} {encoder.preprocessing}"
    rows = [cache.read(meme, encoder.modality, key) for meme in memes]
    missing = defaultdict(list)
    for i, meme in enumerate(memes):
        if rows[i] is None:
            missing[content_of(meme, encoder.modality) or i].append(i)
    if missing:
        outputs = encoder.encode_missing([memes[same[0]] for same in missing.values()], cache)
        for same, output in zip(missing.values(), outputs, strict=True):
            # Rounded as the cache rounds, so that a meme scores the same the first time and the next.
            rounded = output.half().cpu().numpy()
            cache.write(memes[same[0]], encoder.modality, key, rounded)
            for i in same:
                rows[i] = rounded
    return [torch.from_numpy(row) for row in rows]
