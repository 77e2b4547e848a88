"""Reading the caption that is printed in a picture."""

from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from PIL import Image

from memeaudit.formats.ocr.layout import in_reading_order
from memeaudit.formats.ocr.lines import Box, Line, find_lines, recognise_lines, unrecognised
from memeaudit.formats.ocr.screenshots import without_chrome

# Small print needs the pixels; above these the reader only gets slower.
SHORT_SIDE = 960
_PIXELS = 4_000_000
_LONG_SIDE = 8_000
# Of all lines together, in multiples of their heights: about 3,000 characters. A short line costs as much as this.
_MOST_PRINT, _SHORTEST_LINE = 1_500, 7


@dataclass(frozen=True)
class OcrResult:
    text: str
    boxes: list[Box]
    """One for each line of print: x1, y1, x2, y2 as shares of the picture's width and height."""
    unread: list[str] = field(default_factory=list)
    """Holds "script" if some print could not be recognised, and "rest" if there was too much."""


def read_caption(image: Image.Image, *, own: Box = (0, 0, 1, 1)) -> OcrResult:
    """Read an RGB picture in the order that a person would. A picture with no text gives an empty reading.

    For a part of something longer, `own` is the box whose lines are wanted. The margin serves to see them whole.
    """
    page = _page(image)
    found = [line for line in find_lines(page) if _belongs(_shares(line, page), own)]
    found.sort(key=lambda line: -len(line.cutout))
    costs = accumulate(max(line.length, _SHORTEST_LINE) for line in found)
    lines = recognise_lines([line for line, cost in zip(found, costs, strict=True) if cost <= _MOST_PRINT])
    missed = unrecognised(lines)
    text = [line for line in lines if line.is_text and (line.is_legible or line not in missed)]
    ordered = list(in_reading_order(without_chrome(text, page.width, at_top=own[1] == 0), page))
    return OcrResult(
        " ".join(word for line in ordered for word in line.text.split()),
        [_shares(line, page) for line in dict.fromkeys(ordered + missed)],
        ["script"] * bool(missed) + ["rest"] * (len(lines) < len(found)),
    )


def print_boxes(image: Image.Image) -> list[Box]:
    """Where there is print, at a fraction of the cost of reading it."""
    page = _page(image)
    return [_shares(line, page) for line in find_lines(page)]


def _page(image: Image.Image) -> Image.Image:
    area = image.width * image.height
    scale = min(1, SHORT_SIDE / min(image.size), _LONG_SIDE / max(image.size), (_PIXELS / area) ** 0.5)
    return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))


def _shares(line: Line, page: Image.Image) -> Box:
    x1, y1, x2, y2 = np.clip(np.divide(line.box, page.size * 2), 0, 1).round(4).tolist()
    return x1, y1, x2, y2


def _belongs(box: Box, own: Box) -> bool:
    """A line belongs where its middle is. One that may be too long for the margin is read on both sides of a seam."""
    for axis in (0, 1):
        (start, end), (first, last) = box[axis::2], own[axis::2]
        margin = max(first, 1 - last)
        if not (first <= (start + end) / 2 <= last or (end - start > margin and start < last and end > first)):
            return False
    return True
