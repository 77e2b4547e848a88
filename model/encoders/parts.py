"""The caption alone, or the post alone, as an input of its own."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from model.encoders.base import Encoder, Shown
from model.inputs import MemeInput
from model.manifest import EncoderSpec

PARTS = ("caption", "post")


class PartEncoder(Encoder):
    """Its kind is that of a text encoder and then a part, as in `words/post`. It shares that encoder and its cache."""

    modality = "text"
    preprocessing = "as the whole text"

    def __init__(self, spec: EncoderSpec, whole: Encoder) -> None:
        super().__init__(spec)
        self.whole, self.part = whole, spec.kind.partition("/")[2]

    def only_part(self, meme: MemeInput) -> MemeInput:
        return replace(meme, caption=getattr(meme, self.part), post="")

    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]:
        return self.whole.encode([self.only_part(meme) for meme in memes])

    def encode_faded(self, meme: MemeInput, shown: Shown) -> list[Tensor]:
        keep = shown.keep.tensor_split([len(meme.caption.split())], dim=1)[PARTS.index(self.part)]
        return self.whole.encode_faded(self.only_part(meme), Shown(keep))
