"""Draw on pictures: print a caption in meme style, replace a printed one, hide a region.

Boxes are (x1, y1, x2, y2) in 0–1. Every function returns a new RGB picture of the same size.
"""

import textwrap
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

Box = Sequence[float]

FONT_FILE = Path(__file__).parents[1] / "assets" / "fonts" / "Anton-Regular.ttf"
HIDDEN_COLOUR = (128, 128, 128)
ONE_BLOCK_LENGTH = 28
SMALLEST_FONT = 6
LINE_HEIGHT = 1.12
INPAINTING_SIDE = 192


def print_caption(picture: Image.Image, caption: str) -> Image.Image:
    """Print white capitals with a black outline along the top and the bottom.

    The first line break separates the two blocks; without one, a long caption is divided near its middle.
    Characters that the font lacks (see `unprintable`) are left out.
    """
    canvas = picture.convert("RGB")
    missing = unprintable(caption)
    top, bottom = _blocks("".join(character for character in caption if character not in missing).upper())
    font = _fitting_font([top, bottom], canvas.size)
    step = font.size * LINE_HEIGHT
    margin = min(canvas.size) * 0.025
    top_lines, bottom_lines = _wrap(top, font, canvas.width), _wrap(bottom, font, canvas.width)
    draw = ImageDraw.Draw(canvas)
    for start, lines in ((margin, top_lines), (canvas.height - margin - step * len(bottom_lines), bottom_lines)):
        for number, line in enumerate(lines):
            baseline = start + step * number + font.size
            outline = max(1, round(font.size / 15))
            draw.text(
                (canvas.width / 2, baseline),
                line,
                "white",
                font,
                anchor="ms",
                stroke_width=outline,
                stroke_fill="black",
            )
    return canvas


def erase_caption(picture: Image.Image, boxes: Sequence[Box]) -> Image.Image:
    """Fill the boxes of a printed caption from their surroundings."""
    canvas = picture.convert("RGB")
    if not boxes:
        return canvas
    mask = Image.new("L", canvas.size)
    for box in boxes:
        left, top, right, bottom = _pixels(box, canvas.size)
        # OCR boxes are tight around the letters and miss their outline.
        spare = 2 + 0.1 * min(right - left, bottom - top)
        ImageDraw.Draw(mask).rectangle((left - spare, top - spare, right + spare, bottom + spare), fill=255)
    # The fill is smooth anyway, and computing it small keeps its cost the same for any picture.
    small = canvas.copy()
    small.thumbnail((INPAINTING_SIDE, INPAINTING_SIDE), Image.Resampling.BOX)
    holes = (np.asarray(mask.resize(small.size, Image.Resampling.BOX)) > 0).astype(np.uint8)
    if holes.all():
        return Image.new("RGB", canvas.size, HIDDEN_COLOUR)
    filled = cv2.inpaint(np.asarray(small), holes, 3, cv2.INPAINT_TELEA)
    canvas.paste(Image.fromarray(filled).resize(canvas.size, Image.Resampling.BICUBIC), mask=mask)
    return canvas


def replace_caption(picture: Image.Image, caption: str, boxes: Sequence[Box]) -> Image.Image:
    """Erase the caption printed in `boxes` and print another."""
    return print_caption(erase_caption(picture, boxes), caption)


def hide_box(picture: Image.Image, box: Box) -> Image.Image:
    """Cover a region with plain grey."""
    canvas = picture.convert("RGB")
    canvas.paste(HIDDEN_COLOUR, _pixels(box, canvas.size))
    return canvas


def unprintable(caption: str) -> str:
    """The distinct characters of a caption that the font cannot draw: emoji, and scripts other than Latin."""
    return "".join(
        character
        for character in dict.fromkeys(caption)
        if not character.isspace() and _glyph(character.upper()) == _glyph("\U0010ffff")
    )


@lru_cache(maxsize=1024)
def _glyph(character: str) -> bytes:
    return bytes(_font(16).getmask(character))


@lru_cache(maxsize=64)
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONT_FILE, size, layout_engine=ImageFont.Layout.BASIC)


def _pixels(box: Box, size: tuple[int, int]) -> tuple[int, int, int, int]:
    left, right = sorted(round(min(max(x, 0), 1) * size[0]) for x in (box[0], box[2]))
    top, bottom = sorted(round(min(max(y, 0), 1) * size[1]) for y in (box[1], box[3]))
    return left, top, right, bottom


def _blocks(caption: str) -> tuple[str, str]:
    first, _, rest = caption.strip().partition("\n")
    words = first.split()
    if rest or len(words) < 2 or len(first) <= ONE_BLOCK_LENGTH:
        return " ".join(words), " ".join(rest.split())

    def imbalance(cut: int) -> float:
        after_punctuation = words[cut - 1][-1] in ".,:;!?"
        return abs(len(" ".join(words[:cut])) / len(first) - 0.5) - 0.25 * after_punctuation

    cut = min(range(1, len(words)), key=imbalance)
    return " ".join(words[:cut]), " ".join(words[cut:])


def _fitting_font(blocks: Sequence[str], size: tuple[int, int]) -> ImageFont.FreeTypeFont:
    """The largest font at which each block stays within a quarter of the picture's height."""
    width, height = size
    points = max(SMALLEST_FONT, round(min(width / 11, height / 8)))
    while points > SMALLEST_FONT:
        lines = max(len(_wrap(block, _font(points), width)) for block in blocks)
        if lines * points * LINE_HEIGHT <= height / 4:
            break
        points = max(SMALLEST_FONT, int(points * 0.92))
    return _font(points)


def _wrap(block: str, font: ImageFont.FreeTypeFont, width: int) -> list[str]:
    """The fewest lines that fit the width, of about equal length."""
    if not block:
        return []
    room = width * 0.93
    columns = max(1, min(len(block), int(len(block) * room / max(font.getlength(block), 1))))
    while columns > 1 and max(map(font.getlength, textwrap.wrap(block, columns))) > room:
        columns -= 1
    count = len(textwrap.wrap(block, columns))
    longest_word = max(map(len, block.split()))
    while columns > longest_word and len(textwrap.wrap(block, columns - 1)) == count:
        columns -= 1
    return textwrap.wrap(block, columns)
