"""Cleaned text, entities and object tags as encoders. Each builds on another encoder, and shares its network."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import normalize, pad

from model.encoders.base import Encoder, Shown
from model.encoders.catalogue import encode_cached, open_encoder
from model.encoders.download import fetch
from model.encoders.text import WordEncoder
from model.feature_cache import FeatureCache
from model.inputs import MemeInput
from model.language.cleaning import RULES, clean_words
from model.language.entities import ROLES, find_entities
from model.language.vocabulary import DEFAULT_VOCABULARY, check_vocabulary
from model.manifest import EncoderSpec

TAG_TOKENS = 5
PROMPT = "a photo of a {}."
# A tag must fit the picture better than these do. SigLIP's own probabilities are near 0 for most memes.
# "Meme" is not among them: it fits nearly every picture here better than any tag does.
BACKGROUND = ("person", "text", "thing")
TAG_MARGIN = 2.0
_PROMPTS_AT_ONCE = 16


def cleaned(text_spec: EncoderSpec) -> EncoderSpec:
    return replace(text_spec, cleaned=True)


def entities_spec(words_spec: EncoderSpec) -> EncoderSpec:
    return replace(words_spec, kind="entities", cleaned=False)


def tags_spec(picture_spec: EncoderSpec, vocabulary: Sequence[str] = DEFAULT_VOCABULARY) -> EncoderSpec:
    """The spec holds the vocabulary, so a version keeps the one that it was trained with."""
    return replace(picture_spec, kind="tags", vocabulary="\n".join(check_vocabulary(vocabulary)))


class _BuiltOnText(Encoder):
    modality = "text"

    def _under(self, spec: EncoderSpec) -> Encoder:
        encoder = open_encoder(spec)
        encoder.adapter_file = self.adapter_file or encoder.adapter_file
        return encoder


class CleanedEncoder(_BuiltOnText):
    """Any text encoder, reading the cleaned caption and post."""

    def __init__(self, spec: EncoderSpec, adapter_file: Path | None = None) -> None:
        super().__init__(spec, adapter_file)
        self.preprocessing = self._reader.preprocessing and f"{self._reader.preprocessing}, cleaned by rules {RULES}"

    @property
    def _reader(self) -> Encoder:
        return self._under(replace(self.spec, cleaned=False))

    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]:
        return self._reader.encode([_clean_meme(meme)[0] for meme in memes])

    def encode_missing(self, memes: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
        # Cleaning leaves most texts alone. The others are cached only under the original, where erasure finds them.
        same = [i for i, meme in enumerate(memes) if _clean_meme(meme)[0].words == meme.words]
        rows = dict(zip(same, encode_cached(self._reader, [memes[i] for i in same], cache), strict=True))
        if changed := [i for i in range(len(memes)) if i not in rows]:
            rows.update(zip(changed, self.encode([memes[i] for i in changed]), strict=True))
        return [rows[i] for i in range(len(memes))]

    def encode_faded(self, meme: MemeInput, shown: Shown) -> list[Tensor]:
        """A cleaned word fades with the words that it came from."""
        clean_meme, sources = _clean_meme(meme)
        keep = [shown.keep[:, positions].mean(dim=1, keepdim=True) for positions in sources]
        return self._reader.encode_faded(clean_meme, Shown(torch.cat([shown.keep[:, :0], *keep], dim=1)))


def _clean_meme(meme: MemeInput) -> tuple[MemeInput, list[list[int]]]:
    """The cleaned meme, and for each of its words the positions of the original words behind it."""
    caption, post = clean_words(meme.caption.split()), clean_words(meme.post.split())
    sources: list[list[int]] = []
    for position, words in enumerate(caption + post):
        if words:
            sources += [[position] for _ in words.split()]
        else:
            sources[-1].append(position)
    return replace(meme, caption=" ".join(caption), post=" ".join(post)), sources


class EntityEncoder(_BuiltOnText):
    """(5, width + 8): a summary, then one token for each of ROLES, which is zero where the text has none.

    A role's token is the mean embedding of its words, then which role it is. The summary is their mean, and its
    last four numbers are the sentiment.
    """

    preprocessing = f"roles by context and ending, sentiment, cleaned by rules {RULES}"

    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]:
        return [self.encode_faded(meme, Shown(torch.ones(1, len(meme.words))))[0] for meme in memes]

    def encode_faded(self, meme: MemeInput, shown: Shown) -> list[Tensor]:
        reader = self._under(replace(self.spec, kind="words"))
        assert isinstance(reader, WordEncoder)
        embeddings = reader.network.get_input_embeddings().weight
        entities, keep = find_entities(meme.words), shown.keep
        roles = keep.new_zeros(len(keep), len(ROLES), embeddings.shape[1] + len(ROLES))
        for number, role in enumerate(ROLES):
            for token in entities.roles[role]:
                text = token.text.encode(errors="replace").decode()
                pieces = embeddings[reader.tokenizer.encode(text, add_special_tokens=False).ids].float().cpu()
                vector = torch.cat([normalize(pieces.sum(dim=0), dim=0), torch.eye(len(ROLES))[number]])
                roles[:, number] += keep[:, token.word, None] * vector / len(entities.roles[role])
        feeling = torch.tensor([entities.sentiment[name] for name in ("neg", "neu", "pos", "compound")])
        sentiment = feeling * keep.sum(dim=1, keepdim=True) / max(keep.shape[1], 1)
        summary = torch.cat([roles.mean(dim=1), sentiment], dim=1)
        return list(torch.cat([summary[:, None], pad(roles, (0, len(feeling)))], dim=1))


class TagEncoder(Encoder):
    """(1 + TAG_TOKENS, width): the text vectors of the likeliest tags, each times its confidence, after their mean."""

    modality = "picture"

    def __init__(self, spec: EncoderSpec, adapter_file: Path | None = None) -> None:
        super().__init__(spec, adapter_file)
        self.tags = spec.vocabulary.split("\n")
        self._pictures, self._captions = (
            open_encoder(replace(spec, kind=kind, vocabulary="")) for kind in ("picture", "caption")
        )
        self._prompts: Tensor | None = None
        wording = hashlib.sha256(repr((PROMPT, BACKGROUND, TAG_MARGIN, self.tags)).encode()).hexdigest()
        self.preprocessing = f"{self._pictures.preprocessing}, {TAG_TOKENS} tags of {wording}"

    def encode(self, memes: Sequence[MemeInput]) -> list[Tensor]:
        return self._tokens(self._pictures.encode(memes))

    def encode_missing(self, memes: Sequence[MemeInput], cache: FeatureCache) -> list[Tensor]:
        return self._tokens(encode_cached(self._pictures, memes, cache), cache)

    def encode_faded(self, meme: MemeInput, shown: Shown) -> list[Tensor]:
        return self._tokens(self._pictures.encode_faded(meme, shown))

    def found_in(self, meme: MemeInput, cache: FeatureCache) -> list[str]:
        """The tags that are more likely in the picture than not, the likeliest first."""
        confidence, chosen = self._likeliest(encode_cached(self._pictures, [meme], cache), cache)
        return [self.tags[tag] for tag in chosen[confidence > 0.5].tolist()]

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
            for start in range(0, len(prompts), _PROMPTS_AT_ONCE):
                some = prompts[start : start + _PROMPTS_AT_ONCE]
                rows += encode_cached(self._captions, some, cache) if cache else self._captions.encode(some)
            self._prompts = normalize(torch.stack([row[0].half().cpu() for row in rows]).float(), dim=1)
        return self._prompts

    @cached_property
    def _scale(self) -> float:
        with safe_open(fetch(self.spec, ["model.safetensors"]) / "model.safetensors", "pt") as weights:
            return float(weights.get_tensor("logit_scale").exp())


KINDS: dict[str, type[Encoder]] = {"entities": EntityEncoder, "tags": TagEncoder}
