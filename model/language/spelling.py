"""Reading one disguised, stretched or mistyped word. In doubt it is left as it is, or read as the abusive word."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import groupby, islice, product

from memeaudit.model.language.lexicon import abusive_words, count_of, is_known, library, speller

LONGEST_WORD = 60
_MOST_READINGS = 2048
_COMMON = 300_000
_SHORTEST_TYPO = 6
_STANDS_FOR = {
    **{"0": "o", "1": "il", "3": "e", "4": "a", "5": "s", "6": "gb", "7": "t", "8": "b", "9": "g"},
    **{"@": "a", "$": "s", "!": "il", "|": "il", "€": "e", "+": "t"},
}
_LOOK_ALIKES = str.maketrans("авсԁеһніјкморԛѕтухαβεικνορτυχıøłɡ", "abcdehhijkmopqstyxabeikvoptuxiolg")
_QUANTITY = re.compile(r"[$€]?[\d.,+]+(st|nd|rd|th|s|ish|[ap]m|[kmgtbc]?[bgmlp]|k|x|bn|ft|in|lbs?|hrs?|mins?|yrs?|yo)?")
_SPELLED_OUT = re.compile(r"\w([.\-_*/])(\w\1)+\w")
_STRETCHED = re.compile(r"([a-z])\1\1")
# A doubled letter is kept unless the word is this much more common without it: "good", not "god".
_DOUBLE_LETTER_ODDS = 30


@lru_cache(maxsize=50_000)
def read_word(written: str) -> str | None:
    """The lower-case word that `written` stands for. None if it is fine as it is, or cannot be read."""
    lower = written.lower()
    if len(lower) > LONGEST_WORD or _QUANTITY.fullmatch(lower) or (lower.isalpha() and count_of(lower)):
        return None
    word = _in_plain_letters(lower)
    if _SPELLED_OUT.fullmatch(word) and len(word) > 5:
        word = word[::2]
    if "*" in word:
        return _unmasked(word)
    if _STRETCHED.search(word) or not word.isalpha():
        reading = _undisguised(word)
        return None if reading == lower else reading
    if word != lower:
        return word if count_of(word) else None
    return None if is_known(word) or not word.isascii() else _corrected(word)


def _in_plain_letters(word: str) -> str:
    bare = "".join(c for c in unicodedata.normalize("NFKD", word) if unicodedata.category(c) not in ("Mn", "Cf"))
    # A word with no Latin letter at all is Russian or Greek, not a disguise.
    return bare.lower().translate(_LOOK_ALIKES) if re.search("[a-zA-Z]", bare) else word


def _likeliest(readings: Iterable[str]) -> str | None:
    """An abusive reading wins, since those are the words that people disguise."""
    return max(
        (word for word in readings if count_of(word)),
        key=lambda word: (word in abusive_words(), count_of(word) * _DOUBLE_LETTER_ODDS ** len(word), word),
        default=None,
    )


def _undisguised(word: str) -> str | None:
    stretched = bool(_STRETCHED.search(word))
    choices = []
    for character, run in groupby(word):
        length = len(list(run))
        lengths = (1, 2) if length > 1 and stretched else (length,)
        choices.append([letter * times for letter in _STANDS_FOR.get(character, character) for times in lengths])
    reading = _likeliest(map("".join, islice(product(*choices), _MOST_READINGS)))
    if reading is None or reading in abusive_words():
        return reading
    if abusive := _abusive_by_squeezed().get(_squeezed(reading)):
        return abusive  # Nobody disguises the name of Niger.
    # "b4" and "mi6" are names, and "kkk" is no stretched "k".
    is_name = sum(map(str.isalpha, word)) < 2 or (len(word) < 4 and word[-1] in "456789")
    return None if is_name or len(set(word)) == 1 or (count_of(reading) < _COMMON and len(reading) < 5) else reading


def _unmasked(word: str) -> str | None:
    """Stars hide letters. A harmless word is read only behind one star, and only if hardly another fits."""
    if not word[0].isalpha():
        return None
    pattern = re.compile("".join("." if c == "*" else f"[{re.escape(_STANDS_FOR.get(c, c))}]" for c in word))
    if abusive := _likeliest(filter(pattern.fullmatch, abusive_words())):
        return abusive
    if word.count("*") > 1 or word.endswith("*") or len(word) < 5:
        return None
    fitting = list(filter(pattern.fullmatch, _words_like(word[0], len(word))))
    reading = _likeliest(fitting)
    return reading if reading and count_of(reading) > 0.8 * sum(map(count_of, fitting)) else None


@cache
def _words_like(initial: str, length: int) -> list[str]:
    return [word for word in speller().words if len(word) == length and word[0] == initial]


def _corrected(word: str) -> str | None:
    """Only swapped and wrongly doubled letters are put right.

    Coined slurs are one letter from a harmless word: a full spelling check reads "tranners" as "trainers".
    """
    if len(word) < _SHORTEST_TYPO:
        return None
    near = [found.term for found in speller().lookup(word, library("symspellpy").Verbosity.CLOSEST)]
    swapped = [other for other in near if sorted(other) == sorted(word) and other[0] == word[0]]
    # Short slang often doubles a letter on purpose.
    slips = swapped + [other for other in near if _squeezed(other) == _squeezed(word) and len(other) > _SHORTEST_TYPO]
    if abusive_words().intersection(near) or abusive_parts(word):
        return _likeliest(abusive_words().intersection(slips))
    return _likeliest(other for other in slips if count_of(other) >= _COMMON)


def _squeezed(word: str) -> str:
    return "".join(letter for letter, _ in groupby(word))


@cache
def _abusive_by_squeezed() -> dict[str, str]:
    return {_squeezed(word): word for word in sorted(abusive_words()) if len(_squeezed(word)) > 4}


def abusive_parts(text: str) -> list[str]:
    """The abusive words inside `text`, apart from the shortest, which turn up by chance."""
    return [word for word in abusive_words() if len(word) > 3 and word in text]


def split_words(joined: str) -> str:
    """The words of a hashtag, or the hashtag whole if they are unclear or an abusive word would be cut up."""
    if len(joined) > LONGEST_WORD or not (joined.isascii() and joined.isalpha()) or is_known(joined):
        return joined
    split = str(speller().word_segmentation(joined, max_edit_distance=0).segmented_string)
    clear = all(count_of(word) and (len(word) > 2 or count_of(word) > 100 * _COMMON) for word in split.split())
    return split if clear and all(part in split for part in abusive_parts(joined)) else joined
