"""The subject, verb, object, modifier and sentiment of a text, after Sahu et al. (2021), section 3.2."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from memeaudit.model.language.cleaning import clean_words
from memeaudit.model.language.lexicon import abusive_words, library

ROLES = ("subject", "verb", "object", "modifier")
MOST_WORDS = 200
_MARKERS = re.compile(r"\[[^\]]*\]|(https?://|www\.)\S*")
_TOKEN = re.compile(r"n't|'(?:s|re|m|ve|ll|d)\b|\w+?(?=n't)|\w+(?:-\w+)*|[.!?;:,]")
_NEGATIONS = ("not", "n't", "never")
_ENDINGS = {"VBG": "ing", "VBZ": "s"}
_PRONOUNS = ("i", "we", "you", "they")


class TaggedWord(NamedTuple):
    """`word` is the position, among the original words, of the one that this came from."""

    text: str
    tag: str
    word: int


@dataclass(frozen=True)
class Entities:
    """Each role's tokens, which may be none. `sentiment` holds VADER's `neg`, `neu`, `pos` and `compound`."""

    roles: dict[str, list[TaggedWord]]
    sentiment: dict[str, float]

    def phrase(self, role: str) -> str:
        return " ".join(token.text for token in self.roles[role]).replace(" n't", "n't")


def find_entities(words: Sequence[str]) -> Entities:
    """The roles are those of the fullest clause: the nouns before and after its verb, and an adjective or adverb."""
    cleaned = clean_words(words[:MOST_WORDS])
    clauses = [_roles(sentence) for sentence in _sentences(_tagged(cleaned))]
    fullest = max(clauses, key=lambda roles: sum(map(bool, roles.values())))
    return Entities(fullest, _sentiment().polarity_scores(re.sub(r"[\[\]]", "", " ".join(cleaned))))


@cache
def _sentiment() -> Any:
    return library("vaderSentiment.vaderSentiment").SentimentIntensityAnalyzer()


def _tagged(cleaned: Sequence[str]) -> list[TaggedWord]:
    # Memes are written in capitals, which the tagger would take for names.
    plain = [_MARKERS.sub(" ", word.lower().replace("’", "'")) for word in cleaned]
    found = [(text, position) for position, word in enumerate(plain) for text in _TOKEN.findall(word)]
    english = library("textblob.en")
    alone = english.parser.find_tags(["I" if t == "i" else t for t, _ in found])
    tokens: list[TaggedWord] = []
    for (text, position), (_, usual), (_, tag) in zip(found, alone, english.lexicon.context.apply(alone), strict=True):
        if not text.endswith(_ENDINGS.get(tag, "")):
            tag = usual  # The context rules ignore a word's form, and make a participle of "they hate coffee".
        if tag.startswith("NN") and tokens and tokens[-1].text in _PRONOUNS and text not in abusive_words():
            tag = "VBP"  # The tagger learnt from newspapers, where "hate" and "love" are mostly nouns.
        tokens.append(TaggedWord(text, tag, position))
    return tokens


def _sentences(tokens: list[TaggedWord]) -> list[list[TaggedWord]]:
    sentences: list[list[TaggedWord]] = [[]]
    for token in tokens:
        if token.text in ".!?;:":
            sentences.append([])
        else:
            sentences[-1].append(token)
    return sentences


def _roles(tokens: list[TaggedWord]) -> dict[str, list[TaggedWord]]:
    start = next((i for i, token in enumerate(tokens) if token.tag.startswith(("VB", "MD"))), len(tokens))
    end = start
    while end < len(tokens) and (tokens[end].tag.startswith(("VB", "MD", "RB", "TO")) or tokens[end].text == "all"):
        end += 1
    verb = [token for token in tokens[start:end] if token.tag.startswith(("VB", "MD")) or token.text in _NEGATIONS]
    before, after = _noun_runs(tokens[:start]), _noun_runs(tokens[end:])
    describing = [token for token in tokens[start:] + tokens[:start] if token.text not in _NEGATIONS]
    modifiers = [token for kind in ("JJ", "RB") for token in describing if token.tag.startswith(kind)]
    subject, target = before[-1] if before else [], after[0] if after else []
    return dict(zip(ROLES, (subject, verb, target, modifiers[:1]), strict=True))


def _noun_runs(tokens: list[TaggedWord]) -> list[list[TaggedWord]]:
    runs: list[list[TaggedWord]] = [[]]
    for token in tokens:
        if token.tag.startswith("NN"):
            runs[-1].append(token)
        else:
            runs += [[token], []] if token.tag == "PRP" else [[]]
    return [run for run in runs if run]
