"""What a team may look for in pictures: things, symbols and scenes, never kinds of people. Free of torch."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

from memeaudit.model.errors import ModelError
from memeaudit.model.language.lexicon import ASSETS, abusive_words

MOST_TAGS = 300
LONGEST_TAG = 120
DEFAULT_VOCABULARY = tuple((ASSETS / "object-tags.txt").read_text("utf-8").splitlines())

_PEOPLE = re.compile(
    r"\b(person|people|human|m[ae]n|wom[ae]n|boy|girl|child|children|kid|baby|guy|lady|ladies|male|female|family|"
    r"couple|crowd|folk|skin|skinned|complexion|race|racial|ethnic|ethnicity|looking|immigrant|migrant|refugee|"
    r"foreigner|terrorist|believer|worshipper|imam|rabbi|priest|nun|monk|muslimah|jew|latina|lesbian|amputee|"
    r"blacks|whites)s?\b"
)
# These may describe a thing ("Israeli flag"), but not stand for whoever has it.
_GROUPS = re.compile(
    r"black|white|brown|(african|asian|arab|caucasian|european|hispanic|latino|roma|native|aboriginal|indigenous|"
    r"muslim|islamic|jewish|christian|catholic|protestant|orthodox|hindu|sikh|buddhist|mormon|atheist|gay|queer|trans|"
    r"transgender|disabled|american|mexican|indian|pakistani|bangladeshi|afghan|iranian|iraqi|syrian|israeli|"
    r"palestinian|turk|turkish|kurd|kurdish|somali|nigerian|ugandan|ethiopian|kenyan|egyptian|moroccan|chinese|"
    r"japanese|korean|vietnamese|filipino|russian|ukrainian|polish|romanian|german|french|italian|irish|british)s?"
)
# Finding these in a picture is a guess at their wearer's religion.
_WORN = re.compile(r"\b(hijab|burqa|burka|niqab|chador|headscarf|headscarves|kippah?|yarmulke|turban|payot|bindi)s?\b")
_LOOKS = frozenset({"face", "faces", "nose", "noses", "eye", "eyes", "lips", "hair", "beard", "features", "body"})
# Abusive when said of people, but also the plain names of things.
_ALSO_THINGS = frozenset({"ape", "baboon", "chimp", "cockroach", "cracker", "hoe", "nazi", "zyklon", "klan", "kkk"})
# After a group's name, these show that it stands for a person: "a Muslim in a shop", "a Sikh praying".
_AFTER_A_PERSON = re.compile(
    r"in|on|at|with|without|who|that|is|are|as|by|near|behind|under|from|being|(?!building|painting|writing)\w{3,}ing"
)
_COLOURS = frozenset({"black", "white", "brown"})


def check_vocabulary(entries: Iterable[str]) -> tuple[str, ...]:
    """The entries without blanks and repeats. Refuses one that names a kind of person, as far as words tell."""
    tags: dict[str, str] = {}
    for tag in filter(None, (" ".join(entry.split()) for entry in entries)):
        if len(tag) > LONGEST_TAG:
            raise ModelError(f"A tag can have at most {LONGEST_TAG} characters: “{tag[:LONGEST_TAG]}…” has more.")
        if _describes_people(_folded(tag)):
            raise _refusal(tag)
        tags.setdefault(tag.lower(), tag)
    if not 0 < len(tags) <= MOST_TAGS:
        raise ModelError(f"The vocabulary needs from 1 to {MOST_TAGS} tags, and this one has {len(tags):,}.")
    return tuple(tags.values())


def check_description(description: str) -> None:
    """As for a tag, and also for a whole phrase, in which a group may be named anywhere."""
    text = _folded(description)
    words = _words(text)
    named = [(word, after) for word, after in pairwise(words) if _GROUPS.fullmatch(word) and word not in _COLOURS]
    plural = any(_GROUPS.fullmatch(word[:-1]) for word, _ in named if word.endswith("s"))
    acting = any(_AFTER_A_PERSON.fullmatch(after) for _, after in named)
    if _describes_people(text) or plural or acting or (named and _LOOKS.intersection(words)):
        raise _refusal(description)


def as_tag(description: str) -> str:
    """Without its article, which the encoder's prompt brings."""
    return re.sub(r"^(an?|the) ", "", description, flags=re.IGNORECASE)


def _refusal(text: str) -> ModelError:
    return ModelError(
        f"“{text}” describes people. Describe an object, a symbol or a scene, "
        "since nobody's ethnicity or religion can be told from their looks."
    )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text)


def _describes_people(tag: str) -> bool:
    words = _words(tag)
    groups = [word for word in words if _GROUPS.fullmatch(word)]
    slurs = [word for word in words if word in abusive_words() and not {word, word[:-1], word[:-2]} & _ALSO_THINGS]
    about_group = groups and (words[-1] in groups or words[-1] in _LOOKS)
    return bool(_PEOPLE.search(" ".join(words)) or _WORN.search(tag) or slurs or about_group)
