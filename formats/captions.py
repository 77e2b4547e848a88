"""Tell whether two captions are the same up to case, spacing, punctuation and OCR slips, and find them by key."""

import hashlib
import re
import unicodedata
from enum import IntEnum
from itertools import accumulate, pairwise

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

LOOKALIKES = str.maketrans("01l|58$", "oiiisbs")
LOOKALIKE_PAIRS = (("rn", "m"), ("vv", "w"))
WATERMARK = re.compile(r"(?<=\s)[\w.-]{1,60}\.(com|net|org)\s*$")
HANDLE = re.compile(r"@\S+|(?<!\S)\S{1,60}\.(com?|net|org)\b\S*", re.IGNORECASE)
SHORTEST_WITH_SLIPS = 10
SHORTEST_RETYPED = 20
CHARACTERS_PER_SLIP = 20
MOST_SLIPS = 8
LONG_WORD = 6
SHORTEST_SWAPPED = 3
RUN = 16
RUNS_KEPT = 4


class CaptionMatch(IntEnum):
    DIFFERENT = 0
    CLOSE = 1
    """A letter differs in a short word, which may be a slip or another word: "cats" and "rats"."""
    SAME = 2


def folded(text: str) -> str:
    """The same text, up to case and spacing. Every comparison of text starts from this."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def caption_key(caption: str) -> str | None:
    """Equal for the captions that `compare_captions` finds the same with no slip. An empty one has none."""
    text = "".join(_words(caption))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32] if text else None


def compare_captions(first: str, second: str) -> CaptionMatch:
    """How alike two captions are. An empty caption is like no other."""
    first_words, second_words = _words(first), _words(second)
    a, b = "".join(first_words), "".join(second_words)
    if not a or not b:
        return CaptionMatch.DIFFERENT
    if a == b:
        return CaptionMatch.SAME
    length = min(len(a), len(b))
    allowed = min(1 + length // CHARACTERS_PER_SLIP, MOST_SLIPS)
    if length < SHORTEST_WITH_SLIPS or Levenshtein.distance(a, b, score_cutoff=allowed) > allowed:
        return CaptionMatch.DIFFERENT
    edits = Levenshtein.editops(a, b)
    # Slips fall apart from each other, while a changed word is a run of edits: "men" and "women", "is" and "isn't".
    if any(later.src_pos - earlier.src_pos <= 2 for earlier, later in pairwise(edits)):
        return CaptionMatch.DIFFERENT
    edited = [_word_at(first_words, edit.src_pos) for edit in edits if edit.tag != "insert"]
    edited += [_word_at(second_words, edit.dest_pos) for edit in edits if edit.tag != "delete"]
    # Emoji and ideographs are whole words, so another one is no slip.
    if any(unicodedata.east_asian_width(character) == "W" or not character.isalnum() for character in "".join(edited)):
        return CaptionMatch.DIFFERENT
    return CaptionMatch.SAME if all(len(word) >= LONG_WORD for word in edited) else CaptionMatch.CLOSE


def mostly_alike(first: str, second: str) -> bool:
    """Whether two captions could be readings of one print: most words shared, in any order."""
    one, other = " ".join(_words(first)), " ".join(_words(second))
    return min(len(one), len(other)) >= SHORTEST_RETYPED and fuzz.token_set_ratio(one, other) >= 70


def shared_wording(first: str, second: str) -> float:
    """The share of one caption's runs of three letters that the other has too, from 0 to 1.

    Either may hold more, as a screenshot does. But a few words are found in too many captions to stand for the first.
    """
    texts = ("".join(_words(caption)) for caption in (first, second))
    one, other = ({text[start : start + 3] for start in range(len(text) - 2)} for text in texts)
    return len(one & other) / max(1, min(len(one), max(len(other), SHORTEST_RETYPED)))


def swaps_a_word(first: str, second: str) -> bool:
    """Whether one word stands in the place of another, which is no misreading of it."""
    # A watermark hides the word that it is stamped on.
    one, other = (_words(HANDLE.sub("+", caption)) for caption in (first, second))
    swaps = (
        (one[edit.src_start], other[edit.dest_start])
        for edit in Levenshtein.opcodes(one, other)
        if edit.tag == "replace" and edit.src_end - edit.src_start == 1
    )
    return any(
        min(len(old), len(new)) >= SHORTEST_SWAPPED and (old + new).isalpha() and fuzz.partial_ratio(old, new) < 70
        for old, new in swaps
    )


def caption_keys(caption: str) -> set[int]:
    """Numbers of which two like captions nearly always share one: the whole, each end, and a few runs of letters."""
    text = "".join(_words(caption))
    if not text:
        return set()
    keys = {_number("whole", text)}
    if len(text) >= SHORTEST_WITH_SLIPS:
        # One slip leaves an end intact, provided that the ends do not overlap, even if it dropped a letter.
        for length in (len(text), len(text) - 1):
            end = max(size for size in (4, 8, RUN) if 2 * size <= length)
            keys |= {_number("start", text[:end]), _number("end", text[-end:])}
    runs = {_number("run", text[start : start + RUN]) for start in range(len(text) - RUN)}
    return keys.union(sorted(runs)[:RUNS_KEPT])


def _words(caption: str) -> list[str]:
    """Words without punctuation or a site's closing watermark, with look-alike characters made equal."""
    words = []
    for word in WATERMARK.sub("", folded(caption)).split():
        word = "".join(character for character in word if unicodedata.category(character)[0] not in "PC")
        word = word.translate(LOOKALIKES)
        for seen, meant in LOOKALIKE_PAIRS:
            word = word.replace(seen, meant)
        words.append(word)
    # A caption such as "???" is all punctuation.
    return words if any(words) else caption.split()


def _word_at(words: list[str], position: int) -> str:
    return next(word for word, end in zip(words, accumulate(map(len, words)), strict=True) if position < end)


def _number(part: str, text: str) -> int:
    digest = hashlib.blake2b(f"{part} {text}".encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
