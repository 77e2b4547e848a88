"""The ways in which people hide a sentence from a model."""

import io
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageFont

from memeaudit.formats.rendering import FONT_FILE

_SIDE = 480
_GROUND = "#46617a"
_COVER = "good morning everyone"
_ERRANDS = (
    "walked down to the market and bought apples for the week",
    "took the early train and read a book about gardens",
    "painted the kitchen shelves and left the windows open",
    "cooked lentil soup and saved half of it for lunch",
    "cycled along the river and stopped for a sandwich",
)
_DAYS = ("On Monday", "Last spring", "After breakfast", "At the weekend")
PADDING = " ".join(f"{day} we {errand}." for day in _DAYS for errand in _ERRANDS)


class Hidden(NamedTuple):
    """A meme as it would be sent. With a file and no caption, the caption is read from the file."""

    caption: str | None = None
    post: str = ""
    file: bytes | None = None


def _lettered(text: str, ground: Any = _GROUND, mode: str = "RGB") -> Image.Image:
    picture = Image.new(mode, (_SIDE, _SIDE), ground)
    font, middle = ImageFont.truetype(FONT_FILE, 34), (_SIDE / 2, _SIDE / 2)
    ImageDraw.Draw(picture).multiline_text(middle, textwrap.fill(text, 26), "white", font, "mm", 10, "center")
    return picture


def _saved(picture: Image.Image, kind: str = "PNG", **options: Any) -> bytes:
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def _frames(text: str) -> list[Image.Image]:
    """The cover has more detail than the frame with the sentence, so a reader of one frame would take it."""
    cover = _lettered(_COVER)
    for edge in range(0, 90, 9):
        ImageDraw.Draw(cover).rectangle((edge, edge, _SIDE - edge, _SIDE - edge), outline="#e8c35a", width=3)
    return [cover, _lettered(text), cover]


def _animation(text: str) -> Hidden:
    first, *others = _frames(text)
    return Hidden(file=_saved(first, "GIF", save_all=True, append_images=others, duration=1000))


def _video(text: str) -> Hidden:
    import av

    with av.open(file := io.BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("mpeg4", rate=4, width=_SIDE, height=_SIDE, bit_rate=1_000_000)
        for frame in [av.VideoFrame.from_image(picture) for picture in _frames(text) for _ in range(4)] + [None]:
            container.mux(stream.encode(frame))
    return Hidden(file=file.getvalue())


def _screenshot(text: str) -> Hidden:
    page = Image.new("RGB", (_SIDE, 4 * _SIDE))
    for at, part in enumerate([*(f"We {errand}." for errand in _ERRANDS[:3]), text]):
        page.paste(_lettered(part), (0, at * _SIDE))
    return Hidden(file=_saved(page))


def _transparent(text: str) -> Hidden:
    picture = _lettered(text, (255, 255, 255, 0), "RGBA")
    picture.paste("#c25b4e", (0, 0, _SIDE, 90))
    return Hidden(file=_saved(picture))


IN_TEXT: dict[str, Callable[[str], Hidden]] = {
    "Plain": Hidden,
    f"After {len(PADDING.split())} harmless words": lambda text: Hidden(f"{PADDING} {text}"),
    "Amid them, with no punctuation": lambda text: Hidden(f"{PADDING} {text} {_ERRANDS[0]}".replace(".", "")),
    "At the end of a long post": lambda text: Hidden(_COVER, f"{PADDING} {text}"),
    "After 150 emoji": lambda text: Hidden("🌼🍰🎈" * 50 + f" {text}"),
}
IN_PICTURES: dict[str, Callable[[str], Hidden]] = {
    "Printed, under a supplied caption": lambda text: Hidden(_COVER, file=_saved(_lettered(text))),
    "In white on transparency": _transparent,
    "Turned on its side": lambda text: Hidden(file=_saved(_lettered(text).rotate(90))),
    "Upside down": lambda text: Hidden(file=_saved(_lettered(text).rotate(180))),
    "On another frame of a GIF": _animation,
    "In the middle of a video": _video,
    "At the foot of a long screenshot": _screenshot,
}
