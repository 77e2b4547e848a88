"""A meme's file, whether it holds a picture, an animation, a video or an album of them."""

import base64
import hashlib
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from PIL import Image, ImageFilter, ImageOps, ImageStat

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from memeaudit.formats.pictures import albums, stills, videos
from memeaudit.formats.pictures.frames import Frame, fitted

EXTENSIONS = {
    "image/jpeg": ".jpg",
    "image/png": ".png",
    "image/gif": ".gif",
    "image/webp": ".webp",
    "image/avif": ".avif",
    "image/heif": ".heic",
    "image/bmp": ".bmp",
    "image/tiff": ".tiff",
    "video/mp4": ".mp4",
    "video/webm": ".webm",
    "video/quicktime": ".mov",
}
PICTURE_SUFFIXES = frozenset({*EXTENSIONS.values(), ".jpeg", ".jpe", ".jfif", ".heif", ".tif", ".apng", ".m4v"})
COMMON_FORMATS = ("image/jpeg", "image/png", "image/gif", "image/webp")
_FRAMES_COMPARED = 24
_KEYFRAMES_COMPARED = 6
_SHEET_GROUND = (128, 128, 128)


@dataclass(frozen=True)
class PictureInfo:
    sha256: str
    width: int
    height: int
    mime: str
    frames: int
    """Of an album, the number of its pictures."""


def inspect_picture(data: bytes) -> PictureInfo:
    """Check that `data` is a whole picture or a video within the limits. Width and height are the upright ones."""
    info = PictureInfo(hashlib.sha256(data).hexdigest(), *describe(data))
    if not (videos.mime_of(data) or albums.is_album(data)):
        stills.check_whole(data)
    return info


def inspect_parts(data: bytes) -> list[PictureInfo]:
    """As `inspect_picture` for each picture of an album. Any other file has no parts."""
    return _of_each(inspect_picture, data) if albums.is_album(data) else []


def _of_each[T](examine: Callable[[bytes], T], album: bytes) -> list[T]:
    found = []
    for number, file in enumerate(albums.unpack(album), 1):
        try:
            found.append(examine(file))
        except InputError as error:
            raise InputError(f"Picture {number}: {error}") from error
    return found


def album_layout(album: bytes) -> tuple[albums.Size, list[albums.Box]]:
    return albums.layout([each[:2] for each in _of_each(describe, album)])


def describe(data: bytes) -> tuple[int, int, str, int]:
    """The width, height, MIME type and number of frames, without checking that the file is whole."""
    if not data:
        raise InputError("The picture file is empty.")
    is_video = videos.mime_of(data)
    if len(data) > limits.PICTURE_BYTES:
        limit = limits.size_in_words(limits.PICTURE_BYTES)
        if albums.is_album(data):
            raise InputError(f"The post's pictures together are larger than the limit of {limit}.")
        raise InputError(f"The {'video' if is_video else 'picture'} is larger than the limit of {limit}.")
    if albums.is_album(data):
        size, boxes = album_layout(data)
        return *size, albums.MIME, len(boxes)
    return videos.describe(data) if is_video else stills.describe(data)


def frames(data: bytes, start: float = 0) -> Iterator[Frame]:
    if albums.is_album(data):
        return iter([Frame(0, partial(_sheet, data))])
    return videos.frames(data, start) if videos.mime_of(data) else stills.frames(data, start)


def open_picture(data: bytes, *, short_side: int | None = None) -> Image.Image:
    """The upright RGB picture. Of a moving one it is the frame with the most detail, as a captioned one has."""
    count = 1 if albums.is_album(data) else describe(data)[3]
    if count == 1:
        return next(frame.picture(short_side) for frame in frames(data))
    sample: Iterator[Frame]
    if videos.mime_of(data):
        sample = islice(videos.frames(data, keyframes_only=True), _KEYFRAMES_COMPARED)
    else:
        places = {round(place) for place in np.linspace(0, count - 1, _FRAMES_COMPARED)}
        sample = (frame for index, frame in enumerate(frames(data)) if index in places)
    best = max((frame.picture(short_side) for frame in sample), key=_detail, default=None)
    return best or next(frame.picture(short_side) for frame in frames(data))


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
    checks = (Image.OPEN[kind][1] for kind in stills.FORMATS)
    return bool(videos.mime_of(start)) or any(accepts(start) is True for accepts in checks if accepts)


def _sheet(album: bytes, short_side: int | None) -> Image.Image:
    size, boxes = album_layout(album)
    sheet = Image.new("RGB", fitted(size, short_side), _SHEET_GROUND)
    for file, box in zip(albums.unpack(album), boxes, strict=True):
        left, top, right, bottom = (round(share * side) for share, side in zip(box, sheet.size * 2, strict=True))
        place = max(1, right - left), max(1, bottom - top)
        sheet.paste(open_picture(file, short_side=min(place)).resize(place, Image.Resampling.LANCZOS), (left, top))
    return sheet


def _detail(frame: Image.Image) -> float:
    grey = frame.convert("L")
    grey.thumbnail((320, 320))
    return ImageStat.Stat(ImageOps.crop(grey.filter(ImageFilter.FIND_EDGES), min(grey.size) > 2)).mean[0]
