"""Cutting a picture into boxes whose edges follow the things in it."""

import numpy as np
from PIL import Image

from memeaudit.model.api.inputs import Box

REGIONS = 16
_CELLS = 32
_NARROWEST = 4
# A large plain box may still hold something that matters, so size alone earns a cut in the end.
_WORTH_OF_AREA = 0.002

CellBox = tuple[int, int, int, int]


def object_regions(picture: Image.Image) -> list[Box]:
    """They cover the picture once. Each cut is the one that best parts two colours, as in a regression tree."""
    colours = np.asarray(picture.resize((_CELLS, _CELLS), Image.Resampling.BOX), dtype=float) / 255
    cuts = {(0, 0, _CELLS, _CELLS): _best_cut(colours, (0, 0, _CELLS, _CELLS))}
    while len(cuts) < REGIONS:
        _, *halves = cuts.pop(max(cuts, key=lambda box: cuts[box][0]))
        cuts |= {half: _best_cut(colours, half) for half in halves}
    return [(x1 / _CELLS, y1 / _CELLS, x2 / _CELLS, y2 / _CELLS) for y1, x1, y2, x2 in sorted(cuts)]


def _best_cut(colours: np.ndarray, box: CellBox) -> tuple[float, CellBox, CellBox]:
    """What the cut is worth, and its two halves. A box is top, left, bottom, right."""
    top, left, bottom, right = box
    inside, best = colours[top:bottom, left:right], (-1.0, box, box)
    for axis, length in enumerate(inside.shape[:2]):
        sums, across = inside.sum(axis=1 - axis).cumsum(axis=0), inside.shape[1 - axis]
        for at in range(_NARROWEST, length - _NARROWEST + 1):
            contrast = ((sums[at - 1] / at - (sums[-1] - sums[at - 1]) / (length - at)) ** 2).sum() / across**2
            worth = across * at * (length - at) / length * (contrast + _WORTH_OF_AREA * length / _CELLS)
            if worth > best[0]:
                halves = ((top, left, top + at, right), (top + at, left, bottom, right))
                beside = ((top, left, bottom, left + at), (top, left + at, bottom, right))
                best = (worth, *(beside if axis else halves))
    return best
