"""What animations and videos have in common."""

from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image


@dataclass(frozen=True)
class Frame:
    """`seconds` is when it appears. `picture` gives it upright and in RGB, with its short side at most so long.

    Call that before taking the next frame.
    """

    seconds: float
    picture: Callable[[int | None], Image.Image]


def fitted(size: tuple[int, int], short_side: int | None) -> tuple[int, int]:
    scale = min(1, short_side / min(size)) if short_side else 1
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
