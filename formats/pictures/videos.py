"""Decoding short videos with PyAV, which is imported only once there is one."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from memeaudit.formats.pictures.frames import Frame, fitted

BROWSER_CODECS = ("h264", "vp8", "vp9", "av1")
_CODECS = (*BROWSER_CODECS, "hevc", "mpeg4", "mjpeg", "prores")
_FIRST_ATOMS = (b"moov", b"mdat", b"wide", b"free")
# AVIF and HEIC pictures are in the same kind of container.
_PICTURE_BRANDS = (b"avi", b"hei", b"hev", b"mif", b"msf")
_DAMAGED = "The video is cut short or damaged."
# About -60 dB.
_SILENCE = 0.001


def mime_of(start: bytes) -> str | None:
    """The type of video that a file's first bytes announce, if any."""
    if start.startswith(b"\x1a\x45\xdf\xa3"):
        return "video/webm"
    if start[4:12] == b"ftypqt  " or (start[4:8] in _FIRST_ATOMS and start[0] < 4):
        return "video/quicktime"
    return "video/mp4" if start[4:8] == b"ftyp" and start[8:11] not in _PICTURE_BRANDS else None


@contextmanager
def opened(data: bytes) -> Iterator[tuple[Any, Any]]:
    """The container and its video stream."""
    import av

    # Naming the container keeps FFmpeg from those, such as playlists, that would have it open other files.
    kind = "matroska" if mime_of(data) == "video/webm" else "mp4"
    most_pixels = {"max_pixels": str(limits.VIDEO_FRAME_PIXELS)}
    try:
        with av.open(io.BytesIO(data), "r", format=kind, options=most_pixels) as container:
            if not (streams := _moving_streams(container)):
                raise InputError("The file holds no video, only sound or other data.")
            decoder = streams[0].cctx
            if decoder is None or decoder.codec.canonical_name not in _CODECS:
                raise InputError("The video is not in H.264, HEVC, VP8, VP9, AV1, MPEG-4, Motion JPEG or ProRes.")
            if not 0 < decoder.width * decoder.height <= limits.VIDEO_FRAME_PIXELS:
                raise InputError("The video is damaged, or its frames are larger than the limit of 4K.")
            decoder.options = most_pixels
            yield container, streams[0]
    except (av.FFmpegError, OSError) as error:
        raise InputError(_DAMAGED) from error


def describe(data: bytes) -> tuple[int, int, str, int]:
    """As for a picture. It decodes the first frame."""
    with opened(data) as (container, stream):
        count = sum(packet.size > 0 for packet in container.demux(stream))
    if (first := next(frames(data), None)) is None:
        raise InputError(_DAMAGED)
    # Even with one frame it may have sound, so it must not pass for a still picture.
    return *first.picture(None).size, str(mime_of(data)), max(2, count)


def frames(data: bytes, start: float = 0, *, keyframes_only: bool = False) -> Iterator[Frame]:
    """The frames from so many seconds on."""
    with opened(data) as (container, stream):
        if keyframes_only:
            stream.cctx.skip_frame = "NONKEY"
        if start:
            container.seek(int(start / stream.time_base), stream=stream)
        for number, frame in enumerate(container.decode(stream)):
            seconds = round(max(frame.time or 0, 0), 4)
            if start and number == 0 and seconds > start:  # The file's index led past the place.
                yield from (each for each in frames(data) if each.seconds >= start)
                return
            if seconds >= start:
                yield Frame(seconds, partial(_upright_rgb, frame, stream.sample_aspect_ratio or Fraction(1)))


def has_other_pictures(data: bytes) -> bool:
    """Whether a player might show another track than the one that is read."""
    with opened(data) as (container, _):
        return len(_moving_streams(container)) > 1


def has_sound(data: bytes) -> bool:
    """Many silent videos carry a track of silence. One that cannot be checked counts as sound."""
    import av

    with opened(data) as (container, _):
        if len(tracks := container.streams.audio) != 1:
            return bool(tracks)
        as_floats, heard = av.AudioResampler("fltp"), 0.0
        try:
            for frame in container.decode(tracks[0]):
                heard += frame.samples / frame.sample_rate
                peaks = (np.abs(each.to_ndarray()).max(initial=0) for each in as_floats.resample(frame))
                if heard > limits.VIDEO_SECONDS or max(peaks, default=0) > _SILENCE:
                    return True
        except av.FFmpegError, ValueError:
            return True
        return not heard


def _moving_streams(container: Any) -> list[Any]:
    return [each for each in container.streams.video if not each.disposition & type(each.disposition).attached_pic]


def _upright_rgb(frame: Any, pixel_shape: Fraction, short_side: int | None) -> Image.Image:
    shown_width = round(frame.width * min(max(float(pixel_shape), 0.25), 4))
    width, height = fitted((max(1, shown_width), frame.height), short_side)
    picture = Image.fromarray(frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="AREA"))
    return picture.rotate(90 * round(frame.rotation / 90), expand=True)
