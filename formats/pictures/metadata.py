"""A browser ignores faulty metadata, where Pillow raises. So it is taken out before Pillow sees a file."""

import re
import struct
import warnings
import zlib
from contextlib import suppress

from PIL import ExifTags, Image

JPEG_START, JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_PNG_PIXELS = (b"IHDR", b"PLTE", b"IDAT", b"acTL", b"fcTL", b"fdAT")
_JPEG_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
# The application segments and comments, but for JFIF's and Adobe's, which say how colours are stored.
_JPEG_METADATA = frozenset({*range(0xE1, 0xEE), 0xEF, 0xFE})
_JPEG_SCAN = 0xDA

warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # It warns of each odd EXIF tag.


def split_metadata(data: bytes) -> tuple[bytes, bytes]:
    """A JPEG or PNG with nothing but its pixels and a proper end, and its EXIF. Other files stay as they are."""
    if data.startswith(JPEG_START):
        return _split_jpeg(data)
    return _split_png(data) if data.startswith(_PNG_START) else (data, b"")


def orientation(exif: bytes) -> object:
    with suppress(SyntaxError, ValueError, TypeError, OSError, struct.error):
        tags = Image.Exif()
        tags.load(exif)
        return tags.get(ExifTags.Base.Orientation)
    return None


def _split_jpeg(data: bytes) -> tuple[bytes, bytes]:
    kept, exif, at = bytearray(data[:2]), b"", 2
    while (segment := _JPEG_SEGMENT.search(data, at)) and segment[1][0] != _JPEG_SCAN:
        at = segment.start() + 2 + max(2, int.from_bytes(segment[2]))
        if segment[1][0] not in _JPEG_METADATA:
            kept += data[segment.start() : at]
        elif not exif and data.startswith(b"Exif\0", segment.end()):
            exif = data[segment.end() : at]
    return bytes(kept) + (data[segment.start() :] + JPEG_END if segment else b""), exif


def _split_png(data: bytes) -> tuple[bytes, bytes]:
    kept, exif, at = bytearray(_PNG_START), b"", len(_PNG_START)
    while at + 8 <= len(data) and (kind := data[at + 4 : at + 8]) != b"IEND":
        chunk = data[at : at + 12 + int.from_bytes(data[at : at + 4])]
        at += len(chunk)
        if kind in _PNG_PIXELS:
            kept += chunk
        elif kind in (b"tRNS", b"eXIf") and zlib.crc32(chunk[4:-4]).to_bytes(4) == chunk[-4:]:
            if kind == b"tRNS":
                kept += chunk
            else:
                exif = exif or chunk[8:-4]
    return bytes(kept) + _PNG_END, exif
