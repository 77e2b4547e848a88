"""What has been read of a file. It is stored as JSON."""

import base64
import io
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from PIL import Image

from memeaudit.formats.ocr import Box

_SNAPSHOT_SIDE = 512


@dataclass(frozen=True)
class SceneReading:
    """A frame, or the `box` of a long one. `text_boxes` are shares of the scene, and `box` of the frame."""

    text: str = ""
    text_boxes: list[Box] = field(default_factory=list)
    frame: int = 0
    seconds: float = 0.0
    box: Box = (0.0, 0.0, 1.0, 1.0)
    snapshot: str = field(default="", repr=False)
    """One scene among several as a small JPEG in Base64, since reaching it again can mean decoding a whole video."""
    picture: int = 0
    """Which of an album's pictures it is from. `box` is then a share of the album's sheet."""


@dataclass(frozen=True)
class MediaReading:
    """An ordinary picture has one scene. `unread` holds any of "script", "sound" and "rest"."""

    scenes: list[SceneReading]
    unread: list[str] = field(default_factory=list)
    bookmark: dict[str, Any] | None = None
    """Where to go on with a long file. None once it is finished."""

    @property
    def text(self) -> str:
        pictures = groupby((scene for scene in self.scenes if scene.text), key=lambda scene: scene.picture)
        texts = (" ".join(dict.fromkeys(scene.text for scene in scenes)) for _, scenes in pictures)
        return " / ".join(dict.fromkeys(texts))

    @property
    def text_boxes(self) -> list[Box]:
        """As shares of the whole picture. For a moving one, they are those of the frame with the most print."""
        wordiest: dict[int, int] = {}
        for scene in sorted(self.scenes, key=lambda scene: -len(scene.text)):
            wordiest.setdefault(scene.picture, scene.frame)
        shown = (scene for scene in self.scenes if scene.frame == wordiest[scene.picture])
        return [within(scene.box, box) for scene in shown for box in scene.text_boxes]

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> MediaReading:
        return cls([SceneReading(**scene) for scene in stored["scenes"]], stored["unread"], stored.get("bookmark"))


def within(outer: Box, inner: Box) -> Box:
    """`inner`, which is in shares of `outer`, in shares of the whole."""
    (x, y, right, bottom), (x1, y1, x2, y2) = outer, inner
    return x + x1 * (right - x), y + y1 * (bottom - y), x + x2 * (right - x), y + y2 * (bottom - y)


def to_snapshot(picture: Image.Image) -> str:
    small, encoded = picture.copy(), io.BytesIO()
    small.thumbnail((_SNAPSHOT_SIDE, _SNAPSHOT_SIDE))
    small.save(encoded, "JPEG", quality=85)
    return base64.b64encode(encoded.getvalue()).decode()


def from_snapshot(snapshot: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(snapshot)), formats=["JPEG"]).convert("RGB")
