"""What goes into a model and what comes out, free of torch."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from model.errors import ModelError

if TYPE_CHECKING:
    from PIL.Image import Image

Box = tuple[float, float, float, float]
"""x1, y1, x2, y2, as shares of the picture's width and height."""

DEVELOPMENT_SPLITS = ("dev", "val")
MIN_LABELS = 10
MIN_PER_CLASS = 2


@dataclass(frozen=True)
class MemeInput:
    """One meme. A missing picture counts as a blank one, and a missing caption as an empty one.

    `picture_key` is the picture's content hash; without it the picture is encoded each time and never cached.
    `load_picture` gives an upright RGB picture. `regions_file` holds `features` (N, 2048) and `boxes` (N, 4).
    A `transient` input belongs to no stored meme. No erasure could find its features, so they are not cached.
    """

    caption: str
    picture_key: str | None = None
    load_picture: Callable[[], Image] | None = None
    post: str = ""
    text_boxes: tuple[Box, ...] = ()
    regions_file: Path | None = None
    transient: bool = False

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
    """The calibrated probability of "hateful", what each member alone would give, and the category if hateful."""

    proba: float
    members: list[float]
    category: str | None = None


@dataclass(frozen=True)
class Example:
    """A labelled meme (1 is hateful). Examples of one `group` stay in one fold."""

    key: str
    meme: MemeInput
    label: int
    group: str
    split: str | None = None
    categories: tuple[str, ...] = ()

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
