"""The object tags that a team may choose: things and symbols, never kinds of people. Free of torch."""

import re
import unicodedata
from collections.abc import Iterable

from model.errors import ModelError
from model.language.lexicon import ASSETS, abusive_words

MOST_TAGS = 300
LONGEST_TAG = 60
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
_ALSO_THINGS = frozenset({"ape", "baboon", "chimp", "cockroach", "cracker", "hoe", "nazi", "zyklon"})


def check_vocabulary(entries: Iterable[str]) -> tuple[str, ...]:
    """The entries without blanks and repeats. Refuses one that names a kind of person, as far as words tell."""
    tags: dict[str, str] = {}
    for tag in filter(None, (" ".join(entry.split()) for entry in entries)):
        if len(tag) > LONGEST_TAG:
            raise ModelError(f"A tag can have at most {LONGEST_TAG} characters: “{tag[:LONGEST_TAG]}…” has more.")
        if _describes_people(unicodedata.normalize("NFKC", tag).lower()):
            raise ModelError(
                f"“{tag}” describes people. Tags name objects and symbols, "
                "since nobody's ethnicity or religion can be told from their looks."
            )
        tags.setdefault(tag.lower(), tag)
    if not 0 < len(tags) <= MOST_TAGS:
        raise ModelError(f"The vocabulary needs from 1 to {MOST_TAGS} tags, and this one has {len(tags):,}.")
    return tuple(tags.values())


def _describes_people(tag: str) -> bool:
    words = re.findall(r"[^\W\d_]+", tag)
    groups = [word for word in words if _GROUPS.fullmatch(word)]
    slurs = [word for word in words if word in abusive_words() and not {word, word[:-1], word[:-2]} & _ALSO_THINGS]
    about_group = groups and (words[-1] in groups or words[-1] in _LOOKS)
    return bool(_PEOPLE.search(" ".join(words)) or _WORN.search(tag) or slurs or about_group)
