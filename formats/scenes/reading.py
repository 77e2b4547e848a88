"""Reading a file, a bounded part at a time."""

import math
from dataclasses import asdict, replace

from PIL import Image

from memeaudit.formats import limits
from memeaudit.formats.ocr import Box, read_caption
from memeaudit.formats.ocr.caption import SHORT_SIDE
from memeaudit.formats.pictures import albums
from memeaudit.formats.pictures.files import album_layout, describe, open_picture
from memeaudit.formats.scenes.records import MediaReading, SceneReading, from_snapshot, to_snapshot, within

# In multiples of the short side: from what length a picture is long, the usual and the longest section, the overlap.
_LONG, _SECTION, _LONGEST_SECTION, _MARGIN = 2.5, 1.5, 4, 0.15
# A narrow picture is cut as if it were this wide. A banner's lines run along it, so it is cut less often.
_NARROWEST, _NARROWEST_BANNER = 400, 960


def read_media(data: bytes) -> MediaReading:
    reading = read_part(data)
    while reading.bookmark:
        reading = read_part(data, reading)
    return reading


def read_part(data: bytes, so_far: MediaReading | None = None) -> MediaReading:
    """All of an ordinary picture, or a few pictures' worth of a long file. Pass the result back while it has a
    `bookmark`."""
    so_far = so_far or MediaReading([])
    if albums.is_album(data):
        return _read_album(data, so_far)
    width, height, _, frames = describe(data)
    if frames > 1:
        from memeaudit.formats.scenes.moving import read_frames  # It loads OpenCV, which most processes never need.

        return read_frames(data, so_far, count=frames, pixels=width * height)
    picture = open_picture(data, short_side=SHORT_SIDE)
    if len(seams := _seams(picture.size)) == 2:
        result = read_caption(picture)
        return MediaReading([SceneReading(result.text, result.boxes)], result.unread)
    return _read_section(picture, seams, so_far)


def open_scene(data: bytes, scene: SceneReading) -> Image.Image:
    """The scene as an upright RGB picture. One among several is at most 512 pixels a side."""
    return from_snapshot(scene.snapshot) if scene.snapshot else open_picture(data)


def _read_album(album: bytes, so_far: MediaReading) -> MediaReading:
    """A part of its next picture. Once that is read, its scenes take their places on the album's sheet."""
    files, at = albums.unpack(album), so_far.bookmark or {"picture": 0}
    number = at["picture"]
    own = read_part(files[number], MediaReading.from_dict(at["so_far"]) if "so_far" in at else None)
    if own.bookmark:
        return replace(so_far, bookmark={"picture": number, "so_far": asdict(own)})
    # One scene is kept free for each later picture.
    room = 2 * limits.SCENES - len(so_far.scenes) - len(files[number + 1 :])
    place = album_layout(album)[1][number]
    scenes = [
        replace(
            scene,
            box=within(place, scene.box),
            picture=number,
            snapshot=scene.snapshot or to_snapshot(open_picture(files[number], short_side=SHORT_SIDE)),
        )
        for scene in own.scenes[:room]
    ]
    return MediaReading(
        [*so_far.scenes, *scenes],
        sorted({*so_far.unread, *own.unread, *["rest"] * (len(own.scenes) > room)}),
        {"picture": number + 1} if number + 1 < len(files) else None,
    )


def _seams(size: tuple[int, int]) -> list[int]:
    """Where the sections of a long picture start and end, in pixels along it."""
    short, long = sorted(size)
    short = max(short, _NARROWEST if size[1] > size[0] else _NARROWEST_BANNER)
    if long <= _LONG * short:
        return [0, long]
    count = min(math.ceil(long / (_SECTION * short)), limits.SCENES)
    return [round(number * min(long / count, _LONGEST_SECTION * short)) for number in range(count + 1)]


def _read_section(picture: Image.Image, seams: list[int], so_far: MediaReading) -> MediaReading:
    def along(start: float, end: float, across: int = 1) -> Box:
        return (0, start, across, end) if picture.height > picture.width else (start, 0, end, across)

    short, long = sorted(picture.size)
    number, margin = len(so_far.scenes), round(_MARGIN * max(short, _NARROWEST))
    start, end = seams[number : number + 2]
    first, last = max(0, start - margin), min(long, end + margin)
    section = picture.crop(along(first, last, short))
    result = read_caption(section, own=along((start - first) / (last - first), (end - first) / (last - first)))
    box = along(round(first / long, 5), round(last / long, 5))
    return MediaReading(
        [*so_far.scenes, SceneReading(result.text, result.boxes, box=box, snapshot=to_snapshot(section))],
        sorted({*so_far.unread, *result.unread, *["rest"] * (seams[-1] < long)}),
        {"section": number + 1} if end < seams[-1] else None,
    )
