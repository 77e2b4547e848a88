"""Cutting a long text into passages, each short enough that padding around it cannot drown it."""

import re
import unicodedata

from rapidfuzz import fuzz

Span = tuple[int, int]

# In units, which are about words. A text of up to LONGEST_WHOLE is read in one piece.
LONGEST_WHOLE = 24
WINDOW = 14
_SHORTEST_SENTENCE = 3
_FILLER_KEPT = 3
_SAME_WORD = 80

_IDEOGRAPHS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# Two characters of a script without spaces count as a word, and so does each emoji or other symbol.
_UNIT = re.compile(rf"[{_IDEOGRAPHS}]{{1,2}}|(?:(?![{_IDEOGRAPHS}])[\w\u0300-\u0dff'’*@$#-]){{1,24}}|\S")
_SENTENCE = re.compile(r".+?(?:[.!?…]+[\"'”’)]*(?=\s|$)|[。！？।]+|\n\s*\n|$)", re.DOTALL)
_WATERMARK = re.compile(r"\b\w{1,30}\.(com|net|org)\b", re.IGNORECASE)
# Symbols in a row, which are padding rather than part of a sentence.
_FILLER = re.compile(rf"(?:[^\w\s\u0300-\u0dff{_IDEOGRAPHS}]\s*|_\s*){{8,}}")


def is_long(text: str) -> bool:
    units = [unit for unit in _UNIT.findall(text) if len(unit) > 1 or unicodedata.category(unit)[0] != "P"]
    return len(units) > LONGEST_WHOLE or bool(_FILLER.search(text))


def without_filler(text: str) -> str:
    """A run of symbols keeps its first few, and spaces take the place of the rest."""
    return _FILLER.sub(lambda filler: filler[0][:_FILLER_KEPT].ljust(len(filler[0])), text)


def sentences(text: str) -> list[Span]:
    """Without any padding of symbols. A very short one stays with the next, whose meaning it may turn."""
    spans: list[Span] = []
    cuts = [0, *(edge for filler in _FILLER.finditer(text) for edge in filler.span()), len(text)]
    for start, end in zip(cuts[::2], cuts[1::2], strict=True):
        for sentence in _SENTENCE.finditer(text, start, end):
            if not sentence[0].strip():
                continue
            first = sentence.end() - len(sentence[0].lstrip())
            if spans and spans[-1][0] >= start and len(_units(text, spans[-1])) < _SHORTEST_SENTENCE:
                first = spans.pop()[0]
            spans.append((first, sentence.start() + len(sentence[0].rstrip())))
    return spans


def passages(text: str) -> list[Span]:
    """The text if it is short. Otherwise its sentences, and overlapping windows of those that run on."""
    if not is_long(text):
        return [(0, len(text))] if text.strip() else []
    found = []
    for sentence in sentences(text):
        units = _units(text, sentence)
        if len(units) <= LONGEST_WHOLE:
            found.append(sentence)
            continue
        last = len(units) - WINDOW
        found += [(units[at][0], units[at + WINDOW - 1][1]) for at in (*range(0, last, WINDOW // 3), last)]
    return found


def adds_words(printed: str, caption: str) -> bool:
    """Whether a picture's print says something that the caption does not, allowing for slips of OCR."""
    known = _letters(caption)
    words = filter(None, map(_letters, _UNIT.findall(_WATERMARK.sub("", printed))))
    return any(
        (len(word) > 2 or not word.isascii()) and word not in known and not _is_slip(word, known) for word in words
    )


def _is_slip(word: str, known: str) -> bool:
    return len(known) >= len(word) > 4 and fuzz.partial_ratio(word, known) > _SAME_WORD


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKC", text).casefold()))


def _units(text: str, span: Span) -> list[Span]:
    return [unit.span() for unit in _UNIT.finditer(text, *span) if unicodedata.category(unit[0][0])[0] != "P"]
