"""Tell a copy of a meme from another joke on its template, by laying one over the other and comparing their strokes.

A watermark adds strokes. Another caption also takes the old ones away. Only upright strokes are compared, because
any two lines of print share their top and bottom edges.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from memeaudit.formats.captions import shared_wording, swaps_a_word

SIDE = 320
# In pixels: the blur that evens out compression, and the neighbourhood in which strokes are compared.
BLUR, WINDOW = 0.8, 3
# In grey levels for each pixel.
STROKE = 9
# A stroke that is this much fainter in the other picture is gone from it.
FADED = 0.35
LEAST_CORRELATION = 0.5
# In grey levels.
TONE = 24
LEAST_WORDING = 0.7


@dataclass(frozen=True)
class Alterations:
    """What a second picture does to a first. The first four are shares of the area that the two have in common."""

    replaced: float
    lost: float
    added: float
    repainted: float
    """Where the tones differ, as they do when the same caption is on another picture."""
    cut_off: float
    """The share of the first picture's strokes that lie outside the second."""

    def within(self, most: Alterations) -> bool:
        return all(value <= vars(most)[name] for name, value in vars(self).items())


# What the pictures alone can settle, what the same words excuse, and the limit where no words can be compared.
CLEAR = Alterations(replaced=0.003, lost=0.003, added=0.04, repainted=0.1, cut_off=0.45)
WITH_THE_SAME_WORDS = Alterations(replaced=0.04, lost=0.07, added=0.12, repainted=0.3, cut_off=0.9)
WITHOUT_WORDS = Alterations(replaced=0.025, lost=0.03, added=0.06, repainted=0.2, cut_off=0.5)


def is_same_joke(found: Alterations, words: str, other_words: str, *, mirrored: bool) -> bool:
    """`words` are those of the first picture. OCR cannot read a mirror image."""
    if found.within(CLEAR):
        return True
    if mirrored or not words.strip():
        return found.within(WITHOUT_WORDS)
    if not found.within(WITH_THE_SAME_WORDS) or shared_wording(words, other_words) < LEAST_WORDING:
        return False
    return found.lost <= CLEAR.lost or not swaps_a_word(words, other_words)


def measure(first: Image.Image, second: Image.Image, warp: np.ndarray) -> Alterations:
    """`warp` maps the first picture's pixels onto the second's."""
    one, other, common = _overlaid(first, second, warp)
    a, b = (cv2.Sobel(cv2.GaussianBlur(each, (0, 0), BLUR), -1, 1, 0, scale=1 / 8) for each in (one, other))
    in_first, in_second, in_both = (_nearby(each * common)[common] for each in (a * a, b * b, a * b))
    if not in_first.size:
        return Alterations(1, 1, 1, 1, 1)
    unlike = in_both < LEAST_CORRELATION * np.sqrt(in_first * in_second)
    strokes = _nearby(a * a) > STROKE**2
    return Alterations(
        replaced=float(np.mean((np.minimum(in_first, in_second) > STROKE**2) & unlike)),
        lost=float(np.mean((in_first > STROKE**2) & (in_both < FADED * in_first))),
        added=float(np.mean((in_second > STROKE**2) & (in_both < FADED * in_second))),
        repainted=_repainted(_nearby(one)[common], _nearby(other)[common]),
        cut_off=float((strokes & ~common).sum() / max(1, strokes.sum())),
    )


def _repainted(one: np.ndarray, other: np.ndarray) -> float:
    """Another brightness or contrast does not count."""
    gain = np.clip(one.std() / max(other.std(), 1), 0.5, 2)
    error = one - gain * other
    return float(np.mean(np.abs(error - np.median(error)) > TONE))


def _nearby(values: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), WINDOW)


def _overlaid(first: Image.Image, second: Image.Image, warp: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both in the first one's frame, with no more detail than the coarser has, and the mask of what both show."""
    zoom = abs(np.linalg.det(warp[:, :2])) ** 0.5
    # A meme inside a screenshot gets as many pixels as one alone.
    common_area = min(first.width * first.height, second.width * second.height / zoom**2)
    scale = min(1, zoom, SIDE / common_area**0.5)
    (one, to_one), (other, to_other) = _scaled(first, scale), _scaled(second, scale / zoom)
    between, size = (to_other @ np.vstack([warp, [0, 0, 1]]) @ np.linalg.inv(to_one))[:2], one.shape[::-1]
    flags = cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(other, between, size, flags=flags | cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpAffine(np.ones(other.shape, np.uint8), between, size, flags=flags)
    # The edge of a frame is no stroke of the meme.
    return one, moved, cv2.erode(covered, np.ones((7, 7), np.uint8), borderValue=0) > 0


def _scaled(picture: Image.Image, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """The grey picture, and the map from its old pixels to the new."""
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    x, y = np.divide(size, picture.size)
    grey = np.asarray(picture.convert("L").resize(size, Image.Resampling.BICUBIC), np.float32)
    return grey, np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
