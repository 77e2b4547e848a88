"""Reading the caption that is printed in a picture."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

Box = tuple[float, float, float, float]

# Small print needs the pixels; above these the reader only gets slower.
_SHORT_SIDE = 960
_WIDTH = 2_400
_HEIGHT = 30_000
# The detector's smallest working size.
_DETECTION_SIDE = 320
# A round or square shape is often read as one letter, but less surely than a real one.
_LONE_CHARACTER_SCORE = 0.95


@dataclass(frozen=True)
class Reading:
    text: str
    boxes: list[Box]
    """One for each line of text: x1, y1, x2, y2 as shares of the picture's width and height."""


def read_caption(image: Image.Image) -> Reading:
    """Read the text of an upright RGB picture, from the top down. A picture with no text gives an empty reading."""
    scale = min(1, _SHORT_SIDE / min(image.size), _WIDTH / image.width, _HEIGHT / image.height)
    width, height = (max(1, round(side * scale)) for side in image.size)
    lines = list(_lines(image.resize((width, height))))
    boxes = [np.clip(np.divide(box, (width, height, width, height)), 0, 1).round(4).tolist() for _, box in lines]
    return Reading(" ".join(text for text, _ in lines), [tuple(box) for box in boxes])


def _lines(page: Image.Image) -> Iterator[tuple[str, Box]]:
    """Lines with their boxes in pixels. A long screenshot is read in overlapping strips, which misses fewer words."""
    # Cropping past the edge pads a sliver, whose long side the detector would otherwise enlarge without bound.
    width, height = (max(side, _DETECTION_SIDE) for side in page.size)
    step, overlap = 2 * width, width // 4
    for start in range(0, height, step):
        top = max(0, start - overlap)
        bottom = max(min(height, start + step + overlap), top + _DETECTION_SIDE)
        result = _engine()(page.crop((0, top, width, bottom)))
        for index, text in enumerate(getattr(result, "txts", None) or ()):
            corners = result.boxes[index] + (0, top)
            (x1, y1), (x2, y2) = corners.min(axis=0), corners.max(axis=0)
            is_shape = len(text.strip()) == 1 and (result.scores[index] < _LONE_CHARACTER_SCORE or not text.isalnum())
            if start <= (y1 + y2) / 2 < start + step and not is_shape:
                yield text.strip(), (x1, y1, x2, y2)


@cache
def _engine() -> Any:
    # Imported here because it loads OpenCV and ONNX Runtime, which most processes never need.
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.use_cls": False,
            "Global.log_level": "error",
            "Global.max_side_len": 3 * _WIDTH,
            "Det.limit_side_len": _DETECTION_SIDE,
            "Det.limit_type": "min",
        }
    )
