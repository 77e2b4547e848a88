"""What a browser is sent of a meme's file."""

import io
import threading
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice, takewhile
from typing import Any

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from memeaudit.formats.pictures import videos
from memeaudit.formats.pictures.files import describe, frames, open_picture
from memeaudit.formats.pictures.frames import Frame, fitted

_LONGEST_SIDE = 16_000
_PLAYED_SHORT_SIDE = 540
_MILLISECOND = Fraction(1, 1000)
_LAST_FRAME_SECONDS = 0.5
# Decoding takes four bytes a pixel or more, so large files take turns, in a lane that holds up no ordinary one.
_LARGE_PIXELS = 13_000_000
_large_lane, _ordinary_lane, _video_lane = threading.Semaphore(1), threading.Semaphore(3), threading.Semaphore(1)


def preview(data: bytes, *, longest: int, seconds: float | None = None) -> tuple[bytes, str]:
    """A JPEG and its MIME type, at most `longest` pixels a side. `seconds` chooses a frame of a moving picture.

    A long screenshot is sized by its short side instead, so that it can be scrolled and read.
    """
    short, long = sorted(describe(data)[:2])
    scale = min(1, longest / (long if long <= 2 * short else short), _LONGEST_SIDE / long)
    short_side = max(1, round(short * scale))
    with _large_lane if short * long > _LARGE_PIXELS else _ordinary_lane:
        chosen = None if seconds is None else next((each.picture(short_side) for each in frames(data, seconds)), None)
        picture = chosen or open_picture(data, short_side=short_side)
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        encoded = io.BytesIO()
        picture.save(encoded, "JPEG", quality=88)
    return encoded.getvalue(), "image/jpeg"


def playable(data: bytes) -> tuple[bytes, str]:
    """A video that browsers play, and its MIME type. An animation becomes one, so that it can be paused and wound."""
    if mime := videos.mime_of(data):
        with videos.opened(data) as (_, stream):
            if stream.cctx.codec.canonical_name in videos.BROWSER_CODECS:
                return data, mime.replace("quicktime", "mp4")
    with _video_lane:
        return _as_webm(data), "video/webm"


def _as_webm(data: bytes) -> bytes:
    import av

    size = describe(data)[:2]
    short_side = max(1, min(_PLAYED_SHORT_SIDE, 4096 * min(size) // max(size)))
    encoded = io.BytesIO()
    with av.open(encoded, "w", format="webm") as output:
        video: Any = output.add_stream("libvpx", options={"deadline": "realtime", "cpu-used": "8", "qmax": "24"})
        video.cctx.width, video.cctx.height = fitted(size, short_side)
        video.cctx.bit_rate, video.cctx.time_base = 2_000_000, _MILLISECOND
        if videos.mime_of(data):
            _copy_sound(data, output)
        shown, at = None, -1
        for frame in _played_frames(data):
            shown = av.VideoFrame.from_image(frame.picture(short_side))
            shown.time_base = _MILLISECOND
            shown.pts = at = max(at + 1, int(frame.seconds * 1000))
            output.mux(video.encode(shown))
        if shown:  # Once more, or the last frame would have no time on screen.
            shown.pts = at + int(_LAST_FRAME_SECONDS * 1000)
            output.mux(video.encode(shown))
        output.mux(video.encode())
    return encoded.getvalue()


def _played_frames(data: bytes) -> Iterator[Frame]:
    with suppress(InputError):  # What comes before any damage is still worth seeing.
        yield from islice(frames(data), limits.CONVERTED_FRAMES)


def _copy_sound(data: bytes, output: Any) -> None:
    with suppress(InputError), videos.opened(data) as (container, _):
        if container.streams.audio:
            sound = output.add_stream("libopus", rate=48_000)
            for frame in takewhile(lambda each: (each.time or 0) < limits.CONVERTED_SECONDS, container.decode(audio=0)):
                output.mux(sound.encode(frame))
            output.mux(sound.encode())
