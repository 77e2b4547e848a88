"""Several pictures of one post as one file, so that a hash, a verdict and a revision cover them all.

An album is a zip of the original files. The same files in the same order always give the same bytes.
Where one picture is needed, it is their sheet: all of them side by side.
"""

import io
import math
import statistics
import zipfile
from collections.abc import Sequence

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError

MIME = "application/zip"
Size = tuple[int, int]
Box = tuple[float, float, float, float]

_NAME = "memeaudit-album/{:02d}"
_NAME_STARTS_AT = 30
_SHEET_SIDE, _GAP = 1600, 12


def is_album(start: bytes) -> bool:
    return start.startswith(b"PK\x03\x04") and start.startswith(_NAME.format(1).encode(), _NAME_STARTS_AT)


def pack(files: Sequence[bytes]) -> bytes:
    """One file stays as it is."""
    if len(files) == 1:
        return files[0]
    check_count(len(files))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for number, file in enumerate(files, 1):
            entry = zipfile.ZipInfo(_NAME.format(number))
            entry.create_system = 3  # The default depends on the operating system.
            archive.writestr(entry, file)
    return packed.getvalue()


def check_count(count: int) -> None:
    if count > limits.POST_PICTURES:
        raise InputError(f"The post has {count:,} pictures; the limit is {limits.POST_PICTURES}.")


def unpack(data: bytes) -> list[bytes]:
    """The original files. Any other file gives itself."""
    if not is_album(data):
        return [data]
    damaged = InputError("The file of the post's pictures is cut short or damaged.")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            check_count(len(entries))
            # Anybody can send such a file, so it must not unpack to more than it is.
            if any(each.compress_type for each in entries) or sum(each.compress_size for each in entries) > len(data):
                raise damaged
            files = [archive.read(entry) for entry in entries]
    except (zipfile.BadZipFile, EOFError, RuntimeError, ValueError) as error:
        raise damaged from error
    if len(files) < 2 or any(map(is_album, files)):
        raise damaged
    return files


def layout(sizes: Sequence[Size]) -> tuple[Size, list[Box]]:
    """The size of the sheet, and where each picture lies on it, in shares. The grid is as near a square as may be."""
    shape = min(max(statistics.median(width / height for width, height in sizes), 0.5), 2)

    def misfit(columns: int) -> float:
        rows = math.ceil(len(sizes) / columns)
        return abs(math.log(columns * shape / rows / 1.2)) + (rows * columns - len(sizes)) / len(sizes)

    columns = min(range(1, len(sizes) + 1), key=misfit)
    rows = math.ceil(len(sizes) / columns)
    height = round(_SHEET_SIDE / max(rows, columns * shape))
    width = round(height * shape)
    across, down = columns * (width + _GAP) - _GAP, rows * (height + _GAP) - _GAP
    boxes = []
    for number, size in enumerate(sizes):
        row, column = divmod(number, columns)
        scale = min(width / size[0], height / size[1])
        wide, high = (max(1, round(side * scale)) for side in size)
        x, y = column * (width + _GAP) + (width - wide) // 2, row * (height + _GAP) + (height - high) // 2
        boxes.append((x / across, y / down, (x + wide) / across, (y + high) / down))
    return (across, down), boxes
