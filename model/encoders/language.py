"""Entities and object tags as encoders. Each builds on another encoder, and shares its network."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import normalize, pad

from memeaudit.model.api.inputs import MemeInput, in_slices
from memeaudit.model.encoders.base import Encoder, Mask, encode_cached, locked_cached_property
from memeaudit.model.encoders.download import fetch
from memeaudit.model.encoders.text import WordEncoder
from memeaudit.model.errors import ModelError
from memeaudit.model.language.cleaning import RULES
from memeaudit.model.language.entities import ROLES, find_entities
from memeaudit.model.language.vocabulary import DEFAULT_VOCABULARY, check_vocabulary
from memeaudit.model.storage.feature_cache import FeatureCache
from memeaudit.model.storage.manifest import EncoderSpec

TAG_TOKENS = 5
PROMPT = "a photo of a {}."
# A tag must fit the picture better than these do. SigLIP's own probabilities are near 0 for most memes.
# "Meme" is not among them: it fits nearly every picture here better than any tag does.
BACKGROUND = ("person", "text", "thing")
TAG_MARGIN = 2.0
_PROMPTS_AT_ONCE = 16


def entities_spec(words_spec: EncoderSpec) -> EncoderSpec:
    return _derived(words_spec, kind="entities", cleaned=False)


def tags_spec(picture_spec: EncoderSpec, vocabulary: Sequence[str] = DEFAULT_VOCABULARY) -> EncoderSpec:
    """The spec holds the vocabulary, so a version keeps the one that it was trained with."""
    return _derived(picture_spec, kind="tags", vocabulary="\n".join(check_vocabulary(vocabulary)))


def _derived(source: EncoderSpec, **changes: Any) -> EncoderSpec:
    if source.implementation:
        raise ModelError(f"The {changes['kind']} need the default {source.kind} encoder, not {source.implementation}.")
    return replace(source, **changes)


class EntityEncoder(Encoder):
    """(5, width + 8): a summary, then one token for each of ROLES, which is zero where the text has none.

    A role's token is the mean embedding of its words, then which role it is. The summary is their mean, and its
    last four numbers are the sentiment.
    """

    modality = "text"
    preprocessing = f"roles by context and ending, sentiment, cleaned by rules {RULES}"

    @staticmethod
    def builds_on(spec: EncoderSpec) -> list[EncoderSpec]:
        return [replace(spec, kind="words")]

    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]:
        return [self.encode_masked(meme, Mask(torch.ones(1, len(meme.words))))[0] for meme in memes]

    def encode_masked(self, meme: MemeInput, mask: Mask) -> list[Tensor]:
        [reader] = self.sources
        assert isinstance(reader, WordEncoder)
        entities, keep = find_entities(meme.words), mask.keep
        roles = keep.new_zeros(len(keep), len(ROLES), reader.network.config.hidden_size + len(ROLES))
        for number, role in enumerate(ROLES):
            for token in entities.roles[role]:
                text = token.text.encode(errors="replace").decode()
                ids = torch.tensor(reader.tokenizer.encode(text, add_special_tokens=False).ids, dtype=torch.long)
                pieces = reader.embed_pieces(ids).float().cpu()
                vector = torch.cat([normalize(pieces.sum(dim=0), dim=0), torch.eye(len(ROLES))[number]])
                roles[:, number] += keep[:, token.word, None] * vector / len(entities.roles[role])
        feeling = torch.tensor([entities.sentiment[name] for name in ("neg", "neu", "pos", "compound")])
        sentiment = feeling * keep.sum(dim=1, keepdim=True) / max(keep.shape[1], 1)
        summary = torch.cat([roles.mean(dim=1), sentiment], dim=1)
        return list(torch.cat([summary[:, None], pad(roles, (0, len(feeling)))], dim=1))


class TagEncoder(Encoder):
    """(1 + TAG_TOKENS, width): the text vectors of the likeliest tags, each times its confidence, after their mean."""

    modality = "picture"

    @staticmethod
    def builds_on(spec: EncoderSpec) -> list[EncoderSpec]:
        return [replace(spec, kind=kind, vocabulary="") for kind in ("picture", "caption")]

    def __init__(self, spec: EncoderSpec, pictures: Encoder, captions: Encoder) -> None:
        super().__init__(spec)
        self.tags, self._pictures, self._captions = spec.vocabulary.split("\n"), pictures, captions
        self._prompts: Tensor | None = None
        wording = hashlib.sha256(repr((PROMPT, BACKGROUND, TAG_MARGIN, self.tags)).encode()).hexdigest()
        self.preprocessing = f"{self._pictures.preprocessing}, {TAG_TOKENS} tags of {wording}"

    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]:
        return self._tokens(self._pictures.encode(memes))

    def encode_missing(self, memes: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
        return self._tokens(encode_cached(self._pictures, memes, cache), cache)

    def encode_masked(self, meme: MemeInput, mask: Mask) -> list[Tensor]:
        return self._tokens(self._pictures.encode_masked(meme, mask))

    def _tokens(self, pictures: Sequence[Tensor], cache: FeatureCache | None = None) -> list[Tensor]:
        confidence, chosen = self._likeliest(pictures, cache)
        tokens = self._directions(cache)[chosen] * confidence[..., None]
        tokens = pad(tokens, (0, 0, 0, TAG_TOKENS - tokens.shape[1]))
        return list(torch.cat([tokens.mean(dim=1, keepdim=True), tokens], dim=1))

    def _likeliest(self, pictures: Sequence[Tensor], cache: FeatureCache | None) -> tuple[Tensor, Tensor]:
        """Confidences and positions in the vocabulary, both (memes, at most TAG_TOKENS)."""
        pooled = normalize(torch.stack([row[0] for row in pictures]).float().cpu(), dim=1)
        logits = self._scale * pooled @ self._directions(cache).T
        tags, background = logits.split([len(self.tags), len(BACKGROUND)], dim=1)
        confidence = (tags - background.amax(dim=1, keepdim=True) - TAG_MARGIN).sigmoid()
        best = confidence.topk(min(TAG_TOKENS, len(self.tags)), dim=1)
        return best.values, best.indices

    @torch.no_grad()
    def _directions(self, cache: FeatureCache | None) -> Tensor:
        """Unit vectors of the tags' prompts, then of the background's."""
        if self._prompts is None:
            prompts = [MemeInput(PROMPT.format(tag)) for tag in (*self.tags, *BACKGROUND)]
            rows: list[Tensor] = []
            for some in in_slices(prompts, _PROMPTS_AT_ONCE):
                rows += encode_cached(self._captions, some, cache) if cache else self._captions.encode(some)
            self._prompts = normalize(torch.stack([row[0].half().cpu() for row in rows]).float(), dim=1)
        return self._prompts

    @locked_cached_property
    def _scale(self) -> float:
        with safe_open(fetch(self.spec, ["model.safetensors"]) / "model.safetensors", "pt") as weights:
            return float(weights.get_tensor("logit_scale").exp())
