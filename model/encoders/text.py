"""Encoders of the caption and the post."""

import unicodedata
from abc import abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, ClassVar

import torch
import transformers
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d, pad
from torch.nn.utils.rnn import pad_sequence

from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.encoders.base import Encoder, Mask, encode_cached, locked_cached_property
from memeaudit.model.encoders.download import fetch
from memeaudit.model.hardware import device, fast_precision
from memeaudit.model.storage.feature_cache import FeatureCache

WORD_TOKENS = 16
_FEW_WORDS = 4


class TextEncoder(Encoder):
    modality = "text"
    max_tokens: ClassVar[int]

    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]:
        rows = [self.tokenizer.encode(" ".join(self._normalised_words(meme))).ids for meme in memes]
        # Captions of very different lengths are run apart, since padding costs as much as text.
        outputs: dict[int, Tensor] = {}
        for band in sorted({self._length_bucket(row) for row in rows}):
            chosen = [i for i, row in enumerate(rows) if self._length_bucket(row) == band]
            ids, mask = _padded([rows[i] for i in chosen])
            outputs.update(zip(chosen, self._run(ids, mask, torch.ones_like(ids)), strict=True))
        return [outputs[i] for i in range(len(rows))]

    def encode_masked(self, meme: MemeInput, mask: Mask) -> list[Tensor]:
        """Fading scales the embeddings of a word's pieces."""
        words = self._normalised_words(meme)
        encoding = self.tokenizer.encode(" ".join(words))
        ends = torch.tensor(list(accumulate(len(word) + 1 for word in words)), dtype=torch.long)
        word_of = torch.searchsorted(ends, torch.tensor([end for _, end in encoding.offsets]))
        word_of[torch.tensor(encoding.special_tokens_mask, dtype=torch.bool)] = len(words)
        gates = pad(mask.keep, (0, 1), value=1.0)[:, word_of].to(device())
        return self._run(*_padded([encoding.ids] * len(gates)), gates)

    @locked_cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(fetch(self.spec, ["tokenizer.json"]) / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.max_tokens)
        tokenizer.encode_special_tokens = True  # A caption that spells "[SEP]" is only text.
        return tokenizer

    def _normalised_words(self, meme: MemeInput) -> list[str]:
        # The encoders, and the data of the authors' checkpoints, know only lower case.
        return [word.lower().encode(errors="replace").decode() for word in meme.words]

    def _length_bucket(self, ids: list[int]) -> int:
        return (len(ids) ** 2).bit_length()

    @abstractmethod
    def _run(self, ids: Tensor, mask: Tensor, gates: Tensor) -> list[Tensor]:
        """All three are (memes, tokens)."""


class CaptionEncoder(TextEncoder):
    """SigLIP's text side: one vector, in the same space as the picture's."""

    preprocessing = "lower case, 64 tokens, pooled"
    max_tokens = 64

    @locked_cached_property
    def network(self) -> Any:
        network = self._load_network(transformers.SiglipTextModel)
        # The vocabulary is 0.8 GB. Left as it is stored, it stays mapped from its file and only the used rows are read.
        for part in (network.embeddings.position_embedding, network.encoder, network.final_layer_norm, network.head):
            part.to(fast_precision())
        return network.to(device())

    def estimate(self, meme: MemeInput, variants: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
        """Any text costs a pass over 64 tokens. So many words count alike, and the word encoder tells them apart."""
        if len(meme.words) <= _FEW_WORDS:
            return super().estimate(meme, variants, cache)
        empty, whole = (row.float() for row in encode_cached(self, [MemeInput(""), meme], cache))
        return [torch.lerp(empty, whole, len(each.words) / max(len(meme.words), 1)) for each in variants]

    def _length_bucket(self, ids: list[int]) -> int:
        return 0

    def _run(self, ids: Tensor, mask: Tensor, gates: Tensor) -> list[Tensor]:
        # SigLIP was trained on text padded to full length, attends to the padding, and reads its last position.
        filler = (0, self.max_tokens - ids.shape[1])
        pieces = self.network.embeddings.token_embedding(pad(ids, filler)).to(fast_precision())
        pieces = pieces * pad(gates, filler, value=1)[..., None].to(pieces.dtype)
        states = self.network.encoder(inputs_embeds=self.network.embeddings(inputs_embeds=pieces)).last_hidden_state
        return list(self.network.head(self.network.final_layer_norm(states[:, -1:])).float())


class WordEncoder(TextEncoder):
    """A sentence encoder: the mean of its token states, then the states, pooled down to at most WORD_TOKENS."""

    preprocessing = f"lower case, named symbols, 256 tokens, mean and {WORD_TOKENS} states"
    max_tokens = 256

    @property
    def network(self) -> Any:
        """It takes embedded pieces."""
        return self._vocabulary_and_network[1]

    def embed_pieces(self, ids: Tensor) -> Tensor:
        return self._vocabulary_and_network[0](ids.to(device())).to(fast_precision())

    @locked_cached_property
    def _vocabulary_and_network(self) -> tuple[nn.Embedding, Any]:
        network = self._load_network(transformers.AutoModel)
        # A multilingual vocabulary is 0.8 GB. Kept out of the cast, it stays mapped from its file.
        vocabulary = network.get_input_embeddings()
        network.set_input_embeddings(nn.Identity())
        # A low-rank adapter (LoRA, Hu et al. 2021) is added to the weights, so that it costs nothing to run.
        factors = load_file(self.adapter_file) if self.adapter_file else {}
        for name, layer in network.named_modules():
            if f"{name}.up" in factors:
                layer.weight.data = layer.weight.data + factors[f"{name}.up"].float() @ factors[f"{name}.down"].float()
        return vocabulary.to(device()), network.to(device(), fast_precision())

    def _normalised_words(self, meme: MemeInput) -> list[str]:
        # Its vocabulary has no emoji and no styled letters, but it can read their names and plain forms.
        words = [unicodedata.normalize("NFKC", word).lower() for word in meme.words]
        return ["".join(map(_symbol_name, word)).encode(errors="replace").decode() for word in words]

    def _run(self, ids: Tensor, mask: Tensor, gates: Tensor) -> list[Tensor]:
        pieces = self.embed_pieces(ids)
        pieces = pieces * gates[..., None].to(pieces.dtype)
        states = self.network(inputs_embeds=pieces, attention_mask=mask).last_hidden_state.float()
        rows = [row[:length] for row, length in zip(states, mask.sum(1).tolist(), strict=True)]
        return [torch.cat([row.mean(0, keepdim=True), _pooled_states(row)]) for row in rows]


class WordPieceEncoder(TextEncoder):
    """The input of the paper's UNITER, which has its own embeddings: each token is a word piece's id and its gate."""

    max_tokens = 60
    fits_in_memory = False

    def _run(self, ids: Tensor, mask: Tensor, gates: Tensor) -> list[Tensor]:
        tokens = torch.stack([ids.float(), gates.float()], dim=-1)
        return [row[:length] for row, length in zip(tokens, mask.sum(1).tolist(), strict=True)]


def _padded(rows: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
    ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=-1).to(device())
    return ids.clamp(min=0), ids >= 0


def _symbol_name(character: str) -> str:
    return f" {unicodedata.name(character, '').lower()} " if unicodedata.category(character) == "So" else character


def _pooled_states(states: Tensor) -> Tensor:
    if len(states) <= WORD_TOKENS:
        return states
    # A product, because MPS pools only by whole factors.
    return adaptive_avg_pool1d(torch.eye(len(states)), WORD_TOKENS).T.to(states.device) @ states
