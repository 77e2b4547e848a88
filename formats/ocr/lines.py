"""The lines of print in a picture, whichever way up they are, and whether each could be recognised."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from memeaudit.formats.ocr import engine, tesseract

Box = tuple[float, float, float, float]

# Scores of the recogniser: sure enough not to try the other way up, to trust a line, and to keep it at all.
_SURE, _LEGIBLE, _KEPT = 0.94, 0.8, 0.5
# A round or square shape is often read as one letter, but less surely than a real one.
_LONE_CHARACTER = 0.95
# The recogniser passes over letters that it does not know. Real print has about two to each of a line's heights.
_FEWEST_CHARACTERS_PER_HEIGHT = 0.8
# A smaller line that cannot be read is a blurred credit or a pattern, rather than another script.
_CLEAR_HEIGHT, _CLEAR_LENGTH = 18, 3.5
_SMALLEST_HEIGHT, _SHORTEST = 10, 1.5
_LARGE_HEIGHT, _LARGE_LEGIBLE = 22, 0.88
_MOST_FOREIGN_LINES = 12
# The main recogniser knows Greek letters, but not their accents, and mixes them with Latin ones.
_GREEK = re.compile("[Α-ω]{2}")
_MIXED = re.compile("[A-Za-zá-ú]{2}[Α-ω]|[Α-ω][A-Za-zá-ú]{2}")


@dataclass(frozen=True, eq=False)
class Line:
    """`box` is in pixels. `turns` quarter turns to the left bring it upright, as its `cutout` is."""

    box: Box
    cutout: np.ndarray
    turns: int
    text: str = ""
    score: float = 0

    @property
    def length(self) -> float:
        """In multiples of its height. The cost of reading it grows with this."""
        return self.cutout.shape[1] / self.cutout.shape[0]

    @property
    def is_complete(self) -> bool:
        """Whether the text is long enough for the line."""
        width = sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in " ".join(self.text.split()))
        return width >= _FEWEST_CHARACTERS_PER_HEIGHT * self.length and "   " not in self.text

    @property
    def is_clear(self) -> bool:
        return len(self.cutout) >= _CLEAR_HEIGHT and self.length >= _CLEAR_LENGTH

    @property
    def is_legible(self) -> bool:
        return self.is_complete and self.score >= _LEGIBLE

    @property
    def is_doubtful(self) -> bool:
        """Large print is read surely, unless its letters only look like Latin ones."""
        is_large = self.is_clear and len(self.cutout) >= _LARGE_HEIGHT
        return not self.is_legible or (is_large and self.score < _LARGE_LEGIBLE) or bool(_MIXED.search(self.text))

    @property
    def is_text(self) -> bool:
        if len(self.text) == 1:
            return self.score >= _LONE_CHARACTER and self.text.isalnum()
        return bool(self.text) and self.score >= _KEPT


def unrecognised(lines: list[Line]) -> list[Line]:
    """The lines that are plainly print, but not in letters that a recogniser knows."""
    sizeable = [line for line in lines if len(line.cutout) >= _SMALLEST_HEIGHT and line.length >= _SHORTEST]
    missed = [line for line in sizeable if not line.is_complete or line.score < _KEPT]
    # Small or short lines count too, where they are most of the print.
    are_most = sum(line.length for line in missed) > max(_CLEAR_LENGTH, sum(line.length for line in lines) / 2)
    return [line for line in sizeable if line.is_doubtful and (line.is_clear or are_most)]


def find_lines(page: Image.Image) -> list[Line]:
    """Where the lines are, before any is recognised."""
    lines = []
    for corners, cutout in engine.detect_lines(page):
        (x1, y1), (x2, y2) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        across, down = np.linalg.norm(corners[1] - corners[0]), np.linalg.norm(corners[3] - corners[0])
        lines.append(Line((x1, y1, x2, y2), cutout, int(down > across and cutout.shape[1] > cutout.shape[0])))
    return lines


def recognise_lines(found: list[Line]) -> list[Line]:
    lines = [_either_way_up(line) for line in found]
    # "NO" upside down is a sure "ON", so a short line follows the others.
    if (usual := usual_turns(lines)) >= 2:
        lines = [_flipped_if_sure(line) if line.turns == usual - 2 and len(line.text) < 8 else line for line in lines]
    # Some other scripts look like Latin capitals when they are upside down.
    if not any(line.turns >= 2 and _is_sure(line) for line in lines):
        lines = [_recognised(first) if line.turns == 2 else line for first, line in zip(found, lines, strict=True)]
    return _with_other_scripts(lines)


def _with_other_scripts(lines: list[Line]) -> list[Line]:
    if not (foreign := unrecognised(lines) + [line for line in lines if _GREEK.search(line.text)]):
        return lines
    # Beside such a line, a short or unsure one is likely to be in the same script.
    foreign += [line for line in lines if line.length >= 1 and not (_is_sure(line) and len(line.text) > 5)]
    foreign = list(dict.fromkeys(foreign))[:_MOST_FOREIGN_LINES]
    better = {
        line: replace(line, text=text, score=_SURE)
        for line, text in zip(foreign, tesseract.recognise([line.cutout for line in foreign]), strict=True)
        if len(text) > 1
    }
    return [better[line] if line in better and better[line].is_complete else line for line in lines]


def usual_turns(lines: list[Line]) -> int:
    letters: Counter[int] = Counter()
    for line in lines:
        letters[line.turns] += len(line.text)
    return max(range(4), key=letters.__getitem__)


def _either_way_up(line: Line) -> Line:
    upright = _recognised(line)
    if _is_sure(upright) or line.length < 1.5:
        return upright
    flipped = _flipped(line)
    margin = 0.05 if _is_sure(flipped) or line.turns else 0.15
    is_better = flipped.score > upright.score + margin or not upright.is_complete
    return flipped if is_better and flipped.is_legible else upright


def _recognised(line: Line) -> Line:
    text, score = engine.recognise(line.cutout)
    return replace(line, text=text, score=score)


def _flipped(line: Line) -> Line:
    return _recognised(replace(line, cutout=line.cutout[::-1, ::-1], turns=(line.turns + 2) % 4))


def _flipped_if_sure(line: Line) -> Line:
    flipped = _flipped(line)
    return flipped if _is_sure(flipped) else line


def _is_sure(line: Line) -> bool:
    return line.score >= _SURE and line.is_complete
