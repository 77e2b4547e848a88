"""Any text encoder, reading only the caption, only the post, or cleaned text."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.encoders.base import Encoder, Mask, encode_cached
from memeaudit.model.language.cleaning import RULES, clean_words
from memeaudit.model.storage.feature_cache import FeatureCache
from memeaudit.model.storage.manifest import EncoderSpec

PARTS = ("caption", "post")


class PreprocessedEncoder(Encoder):
    modality = "text"

    @abstractmethod
    def preprocess(self, meme: MemeInput) -> tuple[MemeInput, list[list[int]]]:
        """The changed meme, and for each of its words the positions of the original words behind it."""

    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]:
        return self.sources[0].encode([self.preprocess(meme)[0] for meme in memes])

    def encode_masked(self, meme: MemeInput, mask: Mask) -> list[Tensor]:
        """A word fades with the words that it came from."""
        changed, origins = self.preprocess(meme)
        keep = [mask.keep[:, positions].mean(dim=1, keepdim=True) for positions in origins]
        return self.sources[0].encode_masked(changed, Mask(torch.cat([mask.keep[:, :0], *keep], dim=1)))


class PartEncoder(PreprocessedEncoder):
    """Its kind is that of a text encoder and then a part, as in `words/post`. It shares that encoder's cache."""

    @staticmethod
    def builds_on(spec: EncoderSpec) -> list[EncoderSpec]:
        return [replace(spec, kind=spec.kind.partition("/")[0])]

    def preprocess(self, meme: MemeInput) -> tuple[MemeInput, list[list[int]]]:
        text, start = (meme.post, len(meme.caption.split())) if self.spec.kind.endswith("/post") else (meme.caption, 0)
        return replace(meme, caption=text, post=""), [[start + i] for i in range(len(text.split()))]

    def encode_missing(self, memes: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
        return encode_cached(self.sources[0], [self.preprocess(meme)[0] for meme in memes], cache)


class CleanedEncoder(PreprocessedEncoder):
    def __init__(self, spec: EncoderSpec, source: Encoder) -> None:
        super().__init__(spec, source)
        self.preprocessing = source.preprocessing and f"{source.preprocessing}, cleaned by rules {RULES}"

    @staticmethod
    def builds_on(spec: EncoderSpec) -> list[EncoderSpec]:
        return [replace(spec, cleaned=False)]

    def preprocess(self, meme: MemeInput) -> tuple[MemeInput, list[list[int]]]:
        caption, post = clean_words(meme.caption.split()), clean_words(meme.post.split())
        origins: list[list[int]] = []
        for position, words in enumerate(caption + post):
            if words:
                origins += [[position] for _ in words.split()]
            else:
                origins[-1].append(position)
        return replace(meme, caption=" ".join(caption), post=" ".join(post)), origins

    def encode_missing(self, memes: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
        # Cleaning leaves most texts alone. The others are cached only under the original, where erasure finds them.
        same = [i for i, meme in enumerate(memes) if self.preprocess(meme)[0].words == meme.words]
        rows = dict(zip(same, encode_cached(self.sources[0], [memes[i] for i in same], cache), strict=True))
        if changed := [i for i in range(len(memes)) if i not in rows]:
            rows.update(zip(changed, self.encode([memes[i] for i in changed]), strict=True))
        return [rows[i] for i in range(len(memes))]
