"""Pictures as people have them, turned into the one upright RGB picture that is shown, encoded and drawn over."""

import base64
import hashlib
import io
import math
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, ImageFilter, ImageOps, ImageStat, UnidentifiedImageError
from pillow_heif import register_heif_opener

from formats import limits
from formats.errors import InputError

register_heif_opener()
# Such a picture is refused here, with a clearer message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

# The accepted kinds. Those that Pillow hands to other programs, such as EPS, are left out.
EXTENSIONS = {
    "image/jpeg": ".jpg",
    "image/png": ".png",
    "image/gif": ".gif",
    "image/webp": ".webp",
    "image/avif": ".avif",
    "image/heif": ".heic",
    "image/bmp": ".bmp",
    "image/tiff": ".tiff",
}
PICTURE_SUFFIXES = frozenset({*EXTENSIONS.values(), ".jpeg", ".jpe", ".jfif", ".heif", ".tif", ".apng"})

COMMON_FORMATS = ("image/jpeg", "image/png", "image/gif", "image/webp")
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF", "BMP", "TIFF")
# Further frames in other formats are pages, depth maps or thumbnails.
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_FRAMES_COMPARED = 24
_QUARTER_TURNS = (5, 6, 7, 8)
_LONGEST_PREVIEW_SIDE = 16_000
_DECODER_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError, TypeError, struct.error)


@dataclass(frozen=True)
class PictureInfo:
    sha256: str
    width: int
    height: int
    mime: str
    frames: int


def inspect_picture(data: bytes) -> PictureInfo:
    """Check that `data` is a whole picture within the limits. Width and height are those of the upright picture."""
    with _opened(data) as image:
        width, height = image.size
        frames = _frame_count(image)
        mime = _mime(image)
        if frames > 1:
            image.seek(frames - 1)
        # A JPEG decoded at an eighth of its size still shows whether it is whole.
        image.draft(None, (1, 1))
        image.load()
        if image.format == "TIFF":  # Pillow turns these upright as it loads them.
            width, height = image.size
        elif image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
            width, height = height, width
    return PictureInfo(hashlib.sha256(data).hexdigest(), width, height, mime, frames)


def open_picture(data: bytes) -> Image.Image:
    """The upright RGB picture. For an animation it is the frame with the most detail, as a captioned one has."""
    with _opened(data) as image:
        return _upright_rgb(image)


def preview(data: bytes, *, longest: int, animated: bool = False) -> tuple[bytes, str]:
    """Bytes and MIME type that any browser shows, at most `longest` pixels a side.

    A long screenshot is sized by its short side instead, so that it can be scrolled and read. With `animated`,
    an animation is returned as it is.
    """
    with _opened(data) as image:
        if animated and _frame_count(image) > 1:
            return data, _mime(image)
        scale = _preview_scale(image.size, longest)
        image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        picture = _upright_rgb(image)
    scale = _preview_scale(picture.size, longest)
    if scale < 1:
        size = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
        picture = picture.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=88)
    return encoded.getvalue(), "image/jpeg"


def in_common_format(data: bytes, mime: str) -> tuple[bytes, str]:
    """The picture as it is if browsers and data loaders all read it, else as a PNG."""
    if mime in COMMON_FORMATS:
        return data, mime
    encoded = io.BytesIO()
    open_picture(data).save(encoded, "PNG")
    return encoded.getvalue(), "image/png"


def data_uri(data: bytes, mime: str) -> str:
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"


def looks_like_picture(start: bytes) -> bool:
    """Whether a file's first bytes are those of an accepted kind."""
    Image.init()
    return any(accepts(start) is True for kind in _FORMATS if (accepts := Image.OPEN[kind][1]))


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    if not data:
        raise InputError("The picture file is empty.")
    if len(data) > limits.PICTURE_BYTES:
        raise InputError(f"The picture is larger than the limit of {limits.size_in_words(limits.PICTURE_BYTES)}.")
    too_large = f"The picture has more than the limit of {limits.PICTURE_PIXELS // 10**6} million pixels."
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > limits.PICTURE_PIXELS:
                raise InputError(too_large)
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except UnidentifiedImageError as error:
        found = "a web page or other markup" if data.lstrip().startswith(b"<") else "something else"
        raise InputError(
            f"The file is not a JPEG, PNG, GIF, WebP, AVIF, HEIC, BMP or TIFF picture: it holds {found}."
        ) from error
    except _DECODER_ERRORS as error:
        raise InputError("The picture is cut short or damaged.") from error


def _mime(image: Image.Image) -> str:
    return "image/jpeg" if image.format == "MPO" else f"image/{str(image.format).lower()}"


def _frame_count(image: Image.Image) -> int:
    frames: int = getattr(image, "n_frames", 1) if image.format in _ANIMATED_FORMATS else 1
    if frames > limits.ANIMATION_FRAMES:
        raise InputError(f"The animation has {frames:,} frames; the limit is {limits.ANIMATION_FRAMES:,}.")
    if frames * image.width * image.height > limits.ANIMATION_PIXELS:
        raise InputError(
            f"The animation's frames have more than the limit of {limits.ANIMATION_PIXELS // 10**6:,} million pixels."
        )
    return frames


def _upright_rgb(image: Image.Image) -> Image.Image:
    frames = _frame_count(image)
    if frames == 1:
        return _flattened(image)
    sampled = sorted({round(place) for place in np.linspace(0, frames - 1, _FRAMES_COMPARED)})
    return max((_frame(image, index) for index in sampled), key=_detail)


def _frame(image: Image.Image, index: int) -> Image.Image:
    image.seek(index)
    return _flattened(image)


def _detail(frame: Image.Image) -> float:
    grey = frame.convert("L")
    grey.thumbnail((320, 320))
    return ImageStat.Stat(ImageOps.crop(grey.filter(ImageFilter.FIND_EDGES), min(grey.size) > 2)).mean[0]


def _flattened(image: Image.Image) -> Image.Image:
    picture = ImageOps.exif_transpose(image)
    if picture.mode.startswith(("I", "F")):
        # Pillow's own conversion clips deep greys to white.
        values = np.nan_to_num(np.asarray(picture, dtype=np.float32))
        white = 65535 if picture.mode.startswith("I;16") else max(float(values.max()), 1)
        picture = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        alpha = picture.getchannel("A")
        # Light lettering on nothing needs a dark ground, as dark lettering needs a light one.
        is_light = alpha.getbbox() is not None and ImageStat.Stat(picture.convert("L"), alpha).mean[0] > 215
        ground = Image.new("RGB", picture.size, "#404040" if is_light else "white")
        ground.paste(picture, mask=alpha)
        return ground
    picture = picture if picture.mode == "RGB" else picture.convert("RGB")
    picture.info = {}
    return picture


def _preview_scale(size: tuple[int, int], longest: int) -> float:
    short, long = sorted(size)
    fitted = long if long <= 2 * short else short
    return min(1, longest / fitted, _LONGEST_PREVIEW_SIDE / long)
