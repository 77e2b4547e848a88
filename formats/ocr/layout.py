"""The order in which a person reads lines: comics panel by panel, and columns one by one."""

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from memeaudit.formats.ocr.lines import Line, usual_turns

_X, _Y = 0, 1
# A panel's border changes the grey by this much, along this share of its length.
_BORDER_CONTRAST, _BORDER_SHARE = 16, 0.75


def in_reading_order(lines: list[Line], page: Image.Image) -> Iterator[Line]:
    usual = usual_turns(lines)
    for turns in sorted({line.turns for line in lines}, key=lambda each: each != usual):
        alike = [line for line in lines if line.turns == turns]
        grey, boxes = np.asarray(page.convert("L"), dtype=np.int16), np.array([line.box for line in alike])
        for _ in range(turns):
            boxes = np.column_stack(
                [boxes[:, 1], grey.shape[1] - boxes[:, 2], boxes[:, 3], grey.shape[1] - boxes[:, 0]]
            )
            grey = np.rot90(grey)
        if _runs_right_to_left("".join(line.text for line in alike)):
            boxes[:, [0, 2]], grey = grey.shape[1] - boxes[:, [2, 0]], grey[:, ::-1]
        blocks = _blocks(boxes)
        outlines = np.array([[*boxes[block, :2].min(axis=0), *boxes[block, 2:].max(axis=0)] for block in blocks])
        for number in _cut(outlines, list(range(len(blocks))), grey):
            yield from (alike[index] for index in _row_by_row(boxes, blocks[number]))


def _runs_right_to_left(text: str) -> bool:
    return sum(unicodedata.bidirectional(each) in ("R", "AL") for each in text) > len(text) / 2


def _overlaps(boxes: np.ndarray, axis: int) -> np.ndarray:
    """For each two boxes. A gap is negative."""
    starts, ends = boxes[:, axis], boxes[:, axis + 2]
    return np.minimum.outer(ends, ends) - np.maximum.outer(starts, starts)


def _blocks(boxes: np.ndarray) -> list[list[int]]:
    """Paragraphs: lines that lie close under each other, and the pieces of one line."""
    heights = boxes[:, 3] - boxes[:, 1]
    height, across, down = np.minimum.outer(heights, heights), _overlaps(boxes, _X), _overlaps(boxes, _Y)
    stacked = (across > height / 2) & (down > -height / 2)
    # Two paragraphs may stand as close as two words do.
    alone = stacked.sum(axis=1) <= 1
    beside = (down > height / 2) & (across > -height * np.where(np.logical_or.outer(alone, alone), 1, 0.1))
    from scipy.sparse.csgraph import connected_components  # Slow to import, and the first card waits for this module.

    count, numbers = connected_components(stacked | beside, directed=False)
    return [np.flatnonzero(numbers == number).tolist() for number in range(count)]


def _row_by_row(boxes: np.ndarray, some: Sequence[int]) -> list[int]:
    rows: list[list[int]] = []
    middle = (boxes[:, 1] + boxes[:, 3]) / 2
    for index in sorted(some, key=middle.__getitem__):
        if rows and abs(middle[index] - middle[rows[-1][0]]) < (boxes[index, 3] - boxes[index, 1]) / 3:
            rows[-1].append(index)
        else:
            rows.append([index])
    return [index for row in rows for index in sorted(row, key=lambda each: boxes[each, 0])]


def _cut(boxes: np.ndarray, some: list[int], grey: np.ndarray) -> list[int]:
    """A recursive XY-cut. It cuts at panels' borders first, then between columns, then at the widest gap."""
    rows, columns = _gaps(boxes, some, _Y), _gaps(boxes, some, _X)
    x1, y1, x2, y2 = (max(0, int(edge)) for edge in (*boxes[some, :2].min(axis=0), *boxes[some, 2:].max(axis=0)))
    choices = (
        [(_Y, start) for start, end in rows if _has_border(grey[int(start) : int(end) + 1, x1:x2])]
        or [(_X, start) for start, end in columns if _has_border(grey[y1:y2, int(start) : int(end) + 1].T)]
        or [(_X, start) for start, _ in columns if _side_by_side(boxes[some], start)]
        or [(_Y, start) for start, _ in rows]
    )
    if not choices:
        return _row_by_row(boxes, some)
    axis, at = choices[0]
    before = [index for index in some if boxes[index, axis + 2] <= at]
    return _cut(boxes, before, grey) + _cut(boxes, [index for index in some if index not in before], grey)


def _gaps(boxes: np.ndarray, some: list[int], axis: int) -> list[tuple[float, float]]:
    """The stretches that no box crosses, the widest first."""
    spans = boxes[some][np.argsort(boxes[some, axis])]
    between = zip(np.maximum.accumulate(spans[:, axis + 2]), spans[1:, axis], strict=False)
    return sorted(((start, end) for start, end in between if start < end), key=lambda gap: gap[0] - gap[1])


def _has_border(strip: np.ndarray) -> bool:
    change = strip[2:] - strip[:-2]  # Nested in the next line, it takes mypy a minute.
    steps = np.abs(change) > _BORDER_CONTRAST
    return bool(steps.size and steps.mean(axis=1).max() > _BORDER_SHARE)


def _side_by_side(boxes: np.ndarray, at: float) -> bool:
    """Columns are. A chat's bubbles, which take turns on the left and the right, are not."""
    left = boxes[:, 2] <= at
    level = _overlaps(boxes, _Y)[left][:, ~left] > 0
    return bool(max(level.any(axis=0).mean(), level.any(axis=1).mean()) > 0.5)
