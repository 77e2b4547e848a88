"""Tell whether two pictures are the same, with or without the same printed caption, and find them by key.

A fingerprint is a small thumbnail with a map of where it holds lettering. Two are compared cell by cell, and cells
with lettering may differ. Lookup keys hash one tile each, so that the tiles which a caption leaves alone still meet.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import product
from typing import Self

import cv2
import numpy as np
from PIL import Image

SIDE = 64
CELLS = 16
MIDDLE_CELLS = slice(CELLS // 4, -CELLS // 4)
LETTERING_SIDE = 256

# Top, left, height and width. Large tiles survive a slight crop, and strips fit between two long captions.
TILES = [(top, left, 16, 16) for top in (0, 16, 24, 32, 48) for left in (0, 16, 32, 48)]
TILES += [(16, left, 32, 32) for left in (0, 16, 32)] + [(20, left, 24, 24) for left in (8, 32)]
TILES += [(top, left, 8, 24) for top in (26, 32) for left in (8, 32)]
KEY_BITS = 32
DOUBTFUL_BITS = 5
# A tile's lowest frequencies, without its mean.
_ROWS, _COLUMNS = np.array(sorted(np.ndindex(8, 8), key=lambda at: at[0] ** 2 + at[1] ** 2)[1 : KEY_BITS + 1]).T
_FLIPS = (np.arange(2**DOUBTFUL_BITS)[:, None] >> np.arange(DOUBTFUL_BITS)) & 1

# In grey levels, of 255.
PLAIN_CONTRAST = 4
LETTER_CONTRAST = 70
COPY_MEAN_ERROR = 2.5
COPY_WORST_ERROR = 18

LEAST_AGREEING_CELLS = 14
MOST_DIFFERING_SHARE = 0.15
REFRAMED_CORRELATION = 0.94


class PictureMatch(IntEnum):
    DIFFERENT = 0
    SAME_PICTURE = 1
    """Under another caption, size or compression."""
    SAME_COPY = 2
    """Saved again or resized: the printed caption is the same too, though small print may differ."""


@dataclass(frozen=True, eq=False)
class Fingerprint:
    aspect: float
    grey: np.ndarray
    """(SIDE, SIDE), uint8."""
    cells: np.ndarray
    """(CELLS, CELLS, 3), uint8: the two chroma channels, and the share of the cell that is strokes."""

    @classmethod
    def of(cls, picture: Image.Image) -> Self:
        reduced = picture.resize((LETTERING_SIDE,) * 2, Image.Resampling.BILINEAR, reducing_gap=3).convert("YCbCr")
        grey, blue, red = (np.asarray(channel) for channel in reduced.split())
        brush = np.ones((9, 9), np.uint8)
        strokes = np.maximum(
            cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, brush), cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, brush)
        )
        layers = np.dstack([blue, red, (strokes > LETTER_CONTRAST).astype(np.uint8) * 255])
        return cls(picture.width / picture.height, _shrunk(cv2.GaussianBlur(grey, (0, 0), 1.5), SIDE), _shrunk(layers))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        values = np.frombuffer(data, np.uint8, offset=4)
        grey, cells = values[: SIDE**2].reshape(SIDE, SIDE), values[SIDE**2 :].reshape(CELLS, CELLS, 3)
        return cls(struct.unpack_from("<f", data)[0], grey, cells)

    def to_bytes(self) -> bytes:
        return struct.pack("<f", self.aspect) + self.grey.tobytes() + self.cells.tobytes()

    def index_keys(self) -> list[int]:
        """What to file the picture under. A plain picture has no keys."""
        return [variants[0] for variants in self._tile_keys]

    def probes(self) -> list[int]:
        """What to look up to find its like: the keys, and each with its least certain bits flipped."""
        return [key for variants in self._tile_keys for key in variants]

    @cached_property
    def _tile_keys(self) -> list[list[int]]:
        found = []
        for number, (top, left, height, width) in enumerate(TILES):
            tile = self.grey[top : top + height, left : left + width].astype(np.float32)
            if (contrast := tile.std()) < PLAIN_CONTRAST:
                continue
            # Drawings have many coefficients of exactly zero, so the dividing line lies just above it.
            margins = cv2.dct(tile)[_ROWS, _COLUMNS] - 0.1 * contrast
            key = number << KEY_BITS | int((margins > 0) @ (1 << np.arange(KEY_BITS)))
            doubtful = np.argsort(np.abs(margins))[:DOUBTFUL_BITS]
            found.append((key ^ (_FLIPS @ (1 << doubtful))).tolist())
        return found


def compare(first: Fingerprint, second: Fingerprint, *, any_framing: bool = False) -> PictureMatch:
    """How alike two pictures are. `any_framing` also sees through wide borders and crops, more slowly."""
    if is_near_copy(first, second):
        return PictureMatch.SAME_COPY
    if _cells_agree(first, second):
        return PictureMatch.SAME_PICTURE
    # A shared caption helps to align two pictures, and differing ones mislead.
    unlettered = np.kron(~_lettering(first, second), np.ones((SIDE // CELLS,) * 2, bool))
    for one, other in ((first, second), (second, first)):
        if _agree_once_aligned(one, other, unlettered) or _agree_once_aligned(one, other):
            return PictureMatch.SAME_PICTURE
        if any_framing and _is_reframed(one, other):
            return PictureMatch.SAME_PICTURE
    return PictureMatch.DIFFERENT


def is_near_copy(first: Fingerprint, second: Fingerprint) -> bool:
    """Whether the thumbnails agree everywhere. Only `copies.adds_nothing` sees small print."""
    error = cv2.absdiff(first.grey, second.grey)
    contrast = min(np.ptp(first.grey), np.ptp(second.grey))
    return bool(
        abs(np.log(first.aspect / second.aspect)) < 0.03
        and error.mean() < COPY_MEAN_ERROR
        # In a faint or plain picture, a small error can be all that there is to see.
        and error.max() < min(COPY_WORST_ERROR, contrast / 6)
        and _colour_error(first, second).mean() < COPY_MEAN_ERROR
        and _colour_error(first, second).max() < COPY_WORST_ERROR
    )


def _cells_agree(first: Fingerprint, second: Fingerprint, inside: np.ndarray | bool = True) -> bool:
    a, b = first.grey.astype(np.float32), second.grey.astype(np.float32)
    contrast = np.minimum(_contrast(a), _contrast(b))
    difference = _shrunk(a - b)
    # A lost colour profile changes vivid colours most.
    colour = first.cells[..., :2] / 2 + second.cells[..., :2] / 2 - 128
    vividness = np.abs(colour).max(axis=2)
    same_tone = (np.abs(difference) < 18 + 0.3 * contrast) & (_colour_error(first, second) < 10 + 0.3 * vividness)
    same_detail = _contrast(a - b) < 1.5 + 0.45 * contrast
    lettering = _lettering(first, second)
    near_lettering = cv2.dilate(lettering.astype(np.uint8), np.ones((3, 1), np.uint8)) > 0

    agreeing = same_tone & same_detail & (contrast > PLAIN_CONTRAST) & inside
    differing = ~(same_tone & same_detail) & ~near_lettering & inside
    # A shared caption is no evidence of a shared picture. Strokes in the middle are as likely to be a drawing.
    evidence = (agreeing & ~lettering).sum() + (agreeing & lettering)[MIDDLE_CELLS].sum() / 2
    return bool(evidence >= LEAST_AGREEING_CELLS and differing.sum() <= MOST_DIFFERING_SHARE * evidence)


def _is_reframed(first: Fingerprint, second: Fingerprint) -> bool:
    """Whether the middle of one picture is found in the other, at another place or scale."""
    start, side = SIDE // 4, SIDE // 2
    middle = (slice(start, start + side),) * 2
    textured = (_contrast(first.grey.astype(np.float32)) > PLAIN_CONTRAST) & ~_lettering(first, first)
    # Lettering or a simple shape could be found in any picture.
    if textured[MIDDLE_CELLS, MIDDLE_CELLS].mean() < 0.4:
        return False

    def fit(size: Sequence[int]) -> tuple[float, Sequence[int], Sequence[int]]:
        sought = cv2.resize(first.grey[middle], size, interpolation=cv2.INTER_AREA)
        _, score, _, corner = cv2.minMaxLoc(cv2.matchTemplate(second.grey, sought, cv2.TM_CCOEFF_NORMED))
        return score, corner, size

    score, corner, size = max(map(fit, product(range(side // 2, side + 5, 2), repeat=2)))
    return score > REFRAMED_CORRELATION and (tuple(corner), size) != ((start, start), (side, side))


def _agree_once_aligned(first: Fingerprint, second: Fingerprint, guide: np.ndarray | None = None) -> bool:
    """Compare again after undoing a slight crop, as judged by the pixels marked in `guide` or by all."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)
    mask = None if guide is None else guide.astype(np.uint8)
    try:
        _, warp = cv2.findTransformECC(
            first.grey, second.grey, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, stop, mask
        )
    except cv2.error:  # This is how OpenCV says that no alignment exists.
        return False

    def moved(layers: np.ndarray) -> np.ndarray:
        full_size = cv2.resize(layers, (SIDE, SIDE))
        return cv2.warpAffine(full_size, warp, (SIDE, SIDE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    inside = _shrunk(moved(np.full_like(second.grey, 255))) == 255
    aligned = Fingerprint(second.aspect, moved(second.grey), _shrunk(moved(second.cells)))
    return bool(inside.mean() > 0.5) and _cells_agree(first, aligned, inside)


def _lettering(first: Fingerprint, second: Fingerprint) -> np.ndarray:
    return np.maximum(first.cells[..., 2], second.cells[..., 2]) > 30


def _colour_error(first: Fingerprint, second: Fingerprint) -> np.ndarray:
    return cv2.absdiff(first.cells, second.cells)[..., :2].max(axis=2)


def _contrast(grey: np.ndarray) -> np.ndarray:
    """The standard deviation within each cell."""
    variance = _shrunk(grey**2) - _shrunk(grey) ** 2
    return np.sqrt(np.maximum(variance, 0))


def _shrunk(layers: np.ndarray, side: int = CELLS) -> np.ndarray:
    return cv2.resize(layers, (side, side), interpolation=cv2.INTER_AREA)
