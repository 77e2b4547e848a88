"""What goes into a model and what comes out, free of torch."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from memeaudit.model.errors import ModelError

if TYPE_CHECKING:
    from PIL.Image import Image

Box = tuple[float, float, float, float]
"""x1, y1, x2, y2, as shares of the picture's width and height."""

WHOLE_BOX: Box = (0.0, 0.0, 1.0, 1.0)
GRID = 4
GRID_BOXES = tuple((x / GRID, y / GRID, (x + 1) / GRID, (y + 1) / GRID) for y in range(GRID) for x in range(GRID))
BLANK_GREY = 128

DEVELOPMENT_SPLITS = ("dev", "val")
MIN_LABELS = 10
MIN_PER_CLASS = 2


@dataclass(frozen=True, eq=False)
class Scene:
    """One frame of an animation, or one part of a long screenshot, with the text that is printed in it."""

    key: str
    load: Callable[[], Image]
    text: str
    text_boxes: tuple[Box, ...]
    place: dict[str, Any]


@dataclass(frozen=True)
class MemeInput:
    """One meme. A missing picture counts as a blank one, and a missing caption as an empty one.

    `picture_key` is the picture's content hash; without it the picture is encoded each time and never cached.
    `load_picture` gives an upright RGB picture. `regions_file` holds `features` (N, 2048) and `boxes` (N, 4).
    A `transient` input belongs to no stored meme. No erasure could find its features, so they never reach the disk.
    """

    caption: str
    picture_key: str | None = None
    load_picture: Callable[[], Image] | None = None
    post: str = ""
    text_boxes: tuple[Box, ...] = ()
    regions_file: Path | None = None
    transient: bool = False
    hidden: tuple[Box, ...] = ()
    """The parts of the picture that an explanation has taken away."""
    stored_as: tuple[int, int] | None = None
    """The key and the revision that a workspace gives the meme."""
    scenes: tuple[Scene, ...] = ()
    """What was read of the picture's file. The product gives a model each in turn, so a model need not look."""
    unread: tuple[str, ...] = ()

    @property
    def picture(self) -> Image | None:
        """The picture as a model should see it, with the hidden parts grey."""
        if self.load_picture is None:
            return None
        picture = self.load_picture().copy()
        for box in self.hidden:
            x1, y1, x2, y2 = (round(edge * side) for edge, side in zip(box, 2 * picture.size, strict=True))
            picture.paste((BLANK_GREY,) * 3, (x1, y1, x2, y2))
        return picture

    @property
    def words(self) -> list[str]:
        """The caption's words, then the post's."""
        return self.caption.split() + self.post.split()

    @property
    def fingerprint(self) -> str:
        """Names the content, whatever key a workspace gives the meme."""
        content = json.dumps([self.picture_key, [word.lower() for word in self.words]])
        return hashlib.sha256(content.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Score:
    """The calibrated probability of "hateful", what each member alone gives, the category if hateful, and why."""

    proba: float
    members: list[float] = field(default_factory=list)
    category: str | None = None
    reason: str | None = None
    unread: list[str] = field(default_factory=list)
    """The kinds of content that the score does not cover."""
    counted: dict[str, Any] | None = None
    """Where the passage or the scene lies that gave the score, unless the meme as it stands did."""
    printed: str | None = None
    """The print in the picture, where it has words that the caption lacks."""


@dataclass(frozen=True)
class Example:
    """A labelled meme (1 is hateful). Examples of one `group` stay in one fold.

    Those with the same caption have the same `caption_key`. An empty caption has none.
    """

    key: str
    meme: MemeInput
    label: int
    group: str
    split: str | None = None
    categories: tuple[str, ...] = ()
    caption_key: str | None = None
    model_labelled: bool = False
    """Members learn from it, but nothing is weighed, calibrated, stopped or measured by it."""

    @property
    def in_development_set(self) -> bool:
        return (self.split or "").lower().startswith(DEVELOPMENT_SPLITS)


class LabelledText(NamedTuple):
    """A row of an auxiliary task."""

    text: str
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Progress:
    """A step of a training run. `stage` is "encoding", "training" or "calibrating".

    The report that ends an epoch carries `fold` and `epoch` (both from 1), `loss` and `validation_auroc`.
    """

    stage: str
    done: int
    total: int
    fold: int | None = field(default=None, kw_only=True)
    epoch: int | None = field(default=None, kw_only=True)
    loss: float | None = field(default=None, kw_only=True)
    validation_auroc: float | None = field(default=None, kw_only=True)


OnStep = Callable[[Progress], None]


def in_slices(items: Any, size: int = 64) -> list[Any]:
    """A list or an array, cut into batches of its own type."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def check_labels(examples: Sequence[Example]) -> None:
    """Refuse examples that nothing can be learnt from."""
    if len({example.key for example in examples}) < len(examples):
        raise ModelError("The same meme is listed twice among the labelled memes.")
    if any(example.label not in (0, 1) for example in examples):
        raise ModelError("A label must be 1 for hateful or 0 for not hateful.")
    if len(examples) < MIN_LABELS:
        raise ModelError(
            f"Training needs at least {MIN_LABELS} labelled memes, and has {len(examples)}. "
            "Review more memes or import labelled ones."
        )
    hateful = sum(example.label for example in examples)
    if min(hateful, len(examples) - hateful) < MIN_PER_CLASS:
        raise ModelError(
            f"Training needs both classes, with at least {MIN_PER_CLASS} memes of each. "
            f"There are {hateful} hateful and {len(examples) - hateful} not hateful."
        )
