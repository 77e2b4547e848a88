"""PDQ, the 256-bit picture hash in which trust and safety teams share known content, and its lists as text."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pdqhash
from PIL import Image

from memeaudit.formats.errors import InputError

HASH_BYTES = 32
# The two limits that PDQ's authors recommend: bits that may differ, and the detail that a picture needs, of 100.
MOST_DISTANCE, LEAST_QUALITY = 31, 50
MOST_HASHES = 500_000
_HASH = re.compile(r"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])", re.IGNORECASE)
_FILLED = re.compile(r"[^\w#]*\w")
_DAMAGED = re.compile(r"[0-9a-f]{24}", re.IGNORECASE)


def hashes_of(picture: Image.Image) -> bytes:
    """The picture's hash and then its mirror image's. A picture with too little detail has none."""
    pixels = np.asarray(picture)
    own, quality = pdqhash.compute(pixels, resample=True)
    if quality < LEAST_QUALITY:
        return b""
    # The library's shortcut to flipped hashes misses about one mirror image in five.
    return np.packbits([own, pdqhash.compute(pixels[:, ::-1], resample=True)[0]]).tobytes()


def matches(hashes: bytes, listed: bytes) -> bool:
    """Whether any of the first is near any of the second. Both are hashes end to end."""
    ones, others = (np.frombuffer(each, np.uint64).reshape(-1, HASH_BYTES // 8) for each in (hashes, listed))
    distances = (sum(np.bitwise_count(others[:, at] ^ one[at]).astype(np.int16) for at in range(4)) for one in ones)
    return any(np.any(each <= MOST_DISTANCE) for each in distances)


@dataclass(frozen=True)
class ParsedHashList:
    hashes: bytes
    skipped_lines: list[int]
    """Those that hold no PDQ hash, apart from empty ones, comments and a header."""


def read_hash_list(data: bytes) -> ParsedHashList:
    """Take the hashes from any text, such as one to a line, CSV with further columns, or JSON."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").splitlines()
    filled = [(number, line) for number, line in enumerate(lines, 1) if _FILLED.match(line)]
    hashes: dict[bytes, None] = {}
    skipped, seen = [], set()
    for place, (number, line) in enumerate(filled):
        found = [bytes.fromhex(each) for each in _HASH.findall(line)]
        seen.update(found)
        # PDQ sets exactly half of its bits. A SHA-256 is as long, but does so only one time in twenty.
        if balanced := [each for each in found if int.from_bytes(each).bit_count() == 4 * HASH_BYTES]:
            hashes |= dict.fromkeys(balanced)
        elif place > 0 or _DAMAGED.search(line):
            skipped.append(number)
    # Hashes are counted rather than lines, as JSON may be one line. Each PDQ hash may have a few sums beside it.
    if len(seen) > 4 * len(hashes):
        raise InputError("These are not PDQ hashes, which have exactly half of their bits set. They may be SHA-256.")
    if not hashes:
        raise InputError("The file holds no PDQ hash. It must be text or CSV, with 64 hexadecimal digits for each.")
    if len(hashes) > MOST_HASHES:
        raise InputError(f"The list has {len(hashes):,} hashes; the limit is {MOST_HASHES:,}. Split it.")
    return ParsedHashList(b"".join(hashes), skipped)


def hash_list_text(hashes: Iterable[bytes]) -> str:
    """Sorted, so that the order tells nothing about the memes."""
    return "".join(f"{each.hex()}\n" for each in sorted(set(hashes)))
