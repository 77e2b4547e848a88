"""The members of Sahu et al. (2021): a BiLSTM with word attention, a picture vector, and a fusion of the two."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from memeaudit.model.encoders.base import Tokens
from memeaudit.model.encoders.preprocessed import PARTS
from memeaudit.model.networks.fusion import FUSIONS, GanFusion
from memeaudit.model.networks.members import Adversary, FrozenEncoderMember, Inputs, zero_init

TOKENS_OF_NO_TEXT = 3
"""The mean, and the marks of the start and the end."""


class WordAttention(nn.Module):
    """A one-layer BiLSTM whose last states ask, by dot product, which words matter (Luong et al. 2015)."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(input_width, width // 2)
        self.lstm = nn.LSTM(width // 2, width // 2, batch_first=True, bidirectional=True)
        # A fresh LSTM's states are so small that the picture's vector would drown them.
        self.output = nn.Sequential(nn.Linear(2 * width, width, bias=False), nn.LayerNorm(width))

    def forward(self, words: Tokens) -> Tensor:
        lengths = words.mask.sum(dim=1).cpu()
        packed = pack_padded_sequence(self.projection(words.values), lengths, batch_first=True, enforce_sorted=False)
        # cuDNN gives no gradients outside training, and explanations need them.
        with torch.backends.cudnn.flags(enabled=self.training):
            packed, (last, _) = self.lstm(packed)
        states, _ = pad_packed_sequence(packed, batch_first=True, total_length=words.mask.shape[1])
        query = last.transpose(0, 1).flatten(1)
        attention = (states @ query[..., None])[..., 0].masked_fill(~words.mask, -torch.inf).softmax(dim=1)
        return self.output(torch.cat([(attention[:, None] @ states)[:, 0], query], dim=1))


class RecurrentMember(FrozenEncoderMember):
    """Reads the modalities that are in `input_widths`. With only one of them there is no `fusion`.

    The caption and the post pass through the BiLSTM apart. Entities join the text's vector, and tags the picture's.
    """

    def __init__(self, *, input_widths: dict[str, int], input_dropout: float, width: int, fusion: str | None) -> None:
        kinds = ("vgg" if "vgg" in input_widths else "picture", "words", "entities", "tags")
        widths = {kind: input_widths[kind] for kind in kinds if kind in input_widths}
        super().__init__(widths, input_dropout)
        self.projections = nn.ModuleDict({kind: nn.Linear(widths[kind], width) for kind in widths if kind != "words"})
        if "words" in widths:
            self.reader = WordAttention(widths["words"], width)
            # Until training shows a difference, a post counts as a caption would.
            self.post_only = zero_init(nn.Linear(width, width))
        self.fusion = FUSIONS[fusion](width) if fusion else None
        self.text_width = width
        self.summary_width = self.fusion.fused_width if self.fusion else width
        self.head = zero_init(nn.Linear(self.summary_width, 1))

    def summarise(self, inputs: Inputs) -> Tensor:
        if self.fusion:
            return self.fusion(self.summarise_text(inputs), self._picture(inputs))
        return self.summarise_text(inputs) if "words" in self.standardisers else self._picture(inputs)

    def summarise_text(self, inputs: Inputs) -> Tensor:
        caption, post = (self._read(inputs[f"words/{part}"]) for part in PARTS)
        return torch.tanh(caption + post + self.post_only(post) + self._pooled(inputs, ["entities"]))

    def fusion_loss(self) -> Tensor | float:
        return self.fusion.loss() if self.fusion else 0.0

    def adversary(self) -> Adversary | None:
        if isinstance(self.fusion, GanFusion):
            return Adversary(self.fusion.discriminators, self.fusion.discriminator_loss)
        return None

    def _read(self, text: Tokens) -> Tensor:
        """Zero where there is no text."""
        written = text.mask.sum(dim=1, keepdim=True) > TOKENS_OF_NO_TEXT
        if not written.any():
            return text.values.new_zeros(len(written), self.text_width)
        return self.reader(self._standardised("words", text)) * written

    def _picture(self, inputs: Inputs) -> Tensor:
        return torch.tanh(torch.as_tensor(self._pooled(inputs, ["picture", "vgg", "tags"])))

    def _pooled(self, inputs: Inputs, kinds: Sequence[str]) -> Tensor | float:
        """The sum, over those of `kinds` that this member reads, of the mean of their projected tokens."""
        total: Tensor | float = 0.0
        for kind, tokens in self._streams(inputs).items():
            if kind in kinds:
                values, mask = self._standardised(kind, tokens)
                total = total + self.projections[kind]((values * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))
        return total

    def _streams(self, inputs: Inputs) -> dict[str, Tokens]:
        streams = {kind: inputs[kind] for kind in self.standardisers}
        if "picture" in streams:
            streams["picture"] = Tokens(*(part[:, :1] for part in streams["picture"]))
        return streams
