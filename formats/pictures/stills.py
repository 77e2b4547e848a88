"""Decoding pictures and animations with Pillow."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from memeaudit.formats.pictures import metadata
from memeaudit.formats.pictures.frames import Frame, fitted
from memeaudit.formats.pictures.transparency import on_contrasting_ground

register_heif_opener()
# Such a picture is refused here, with a clearer message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

# The accepted kinds. Those that Pillow hands to other programs, such as EPS, are left out.
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF", "BMP", "TIFF")
# Further frames in other formats are pages, depth maps or thumbnails.
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_DECODER_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError, TypeError, struct.error)
_DAMAGED = "The picture is cut short or damaged."
# By EXIF orientation.
_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = (5, 6, 7, 8)
_BAND_PIXELS = 2_000_000


def describe(data: bytes) -> tuple[int, int, str, int]:
    """The upright width and height, the MIME type and the number of frames, from the headers alone."""
    with _opened(data) as (image, orientation):
        width, height = image.size[::-1] if orientation in _QUARTER_TURNS else image.size
        return width, height, f"image/{str(image.format).lower()}", _frame_count(image)


def check_whole(data: bytes) -> None:
    endings = [b""]
    if data.startswith(metadata.JPEG_START) and not data.endswith(metadata.JPEG_END):
        # If no more than the end marker is missing, it makes no difference what follows.
        endings = [b"\x00" * 64, b"\xa5" * 64]
    decoded = set()
    for ending in endings:
        with _opened(data, ending) as (image, _):
            if (count := _frame_count(image)) > 1:
                image.seek(count - 1)
            # A JPEG decoded at an eighth of its size still shows whether it is whole.
            image.draft(None, (1, 1))
            image.load()
            decoded.add(image.tobytes() if ending else b"")
    if len(decoded) > 1:
        raise InputError(_DAMAGED)


def frames(data: bytes, start: float = 0) -> Iterator[Frame]:
    """The frames from so many seconds on. A still picture has one."""
    with _opened(data) as (image, orientation):
        milliseconds, count = 0, _frame_count(image)
        for index in range(count):
            if count > 1:
                image.seek(index)
                image.load()
            if milliseconds / 1000 >= start:
                yield Frame(milliseconds / 1000, partial(_upright_rgb, image, orientation))
            # Browsers slow the fastest frames down like this.
            duration = round(image.info.get("duration") or 0)
            milliseconds += duration if duration > 10 else 100


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except _DECODER_ERRORS as error:
        raise InputError(_DAMAGED) from error


@contextmanager
def _opened(data: bytes, ending: bytes = b"") -> Iterator[tuple[Image.Image, object]]:
    """The picture, not yet decoded, and its EXIF orientation."""
    too_large = f"The picture has more than the limit of {limits.PICTURE_PIXELS // 10**6} million pixels."
    pixels, exif = metadata.split_metadata(data + ending)
    with _decoding():
        try:
            image = Image.open(io.BytesIO(pixels), formats=FORMATS)
        except Image.DecompressionBombError as error:
            raise InputError(too_large) from error
        except UnidentifiedImageError as error:
            if pixels != data:
                raise
            found = "a web page or other markup" if data.lstrip().startswith(b"<") else "something else"
            raise InputError(
                "The file is not a JPEG, PNG, GIF, WebP, AVIF, HEIC, BMP or TIFF picture, "
                f"nor an MP4, WebM or MOV video: it holds {found}."
            ) from error
        with image:
            if image.width * image.height > limits.PICTURE_PIXELS:
                raise InputError(too_large)
            # Pillow turns a TIFF upright by itself, and gives it no such entry.
            yield image, metadata.orientation(exif or image.info.get("exif") or b"")


def _frame_count(image: Image.Image) -> int:
    count: int = getattr(image, "n_frames", 1) if image.format in _ANIMATED_FORMATS else 1
    if count > limits.ANIMATION_FRAMES:
        raise InputError(f"The animation has {count:,} frames; the limit is {limits.ANIMATION_FRAMES:,}.")
    if count * image.width * image.height > limits.ANIMATION_PIXELS:
        raise InputError(
            f"The animation's frames have more than the limit of {limits.ANIMATION_PIXELS // 10**6:,} million pixels."
        )
    return count


def _upright_rgb(image: Image.Image, orientation: object, short_side: int | None) -> Image.Image:
    with _decoding():
        size = fitted(image.size, short_side)
        image.draft(None, size)
        picture = _reduced(image, max(1, min(image.size) // min(size)))
    if picture.mode == "RGBA":
        picture = on_contrasting_ground(picture)
    if picture.size != size:
        picture = picture.resize(size, Image.Resampling.BICUBIC)
    picture.info = {}
    return picture.transpose(_TURNS[orientation]) if orientation in _TURNS else picture


def _reduced(image: Image.Image, factor: int) -> Image.Image:
    """In RGB or RGBA. It goes band by band, so that a huge picture is in memory only once."""
    mode = "RGBA" if image.has_transparency_data else "RGB"
    extremes: Any = image.getextrema() if image.mode in ("I", "F") else (0, 65535)
    result = Image.new(mode, (-(-image.width // factor), -(-image.height // factor)))
    rows = factor * max(1, _BAND_PIXELS // (image.width * factor))
    for top in range(0, image.height, rows):
        band = image.crop((0, top, image.width, min(top + rows, image.height)))
        if band.mode.startswith(("I", "F")):
            # Pillow's own conversion clips deep greys to white.
            values = np.nan_to_num(np.asarray(band, dtype=np.float32) * (255 / max(extremes[1], 1)))
            band = Image.fromarray(values.round().clip(0, 255).astype(np.uint8))
        result.paste(band.convert(mode).reduce(factor), (0, top // factor))
    return result
