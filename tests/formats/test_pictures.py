import io
import random
import struct
import subprocess
import sys
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from memeaudit.formats.errors import InputError
from memeaudit.formats.pictures import in_common_format, inspect_picture, open_picture, playable, preview
from tests.data.files import captioned, encoded, noise

PICTURE = captioned("HELLO THERE")


def distance(one, other):
    assert one.size == other.size
    return np.abs(np.asarray(one, dtype=float) - np.asarray(other.convert("RGB"))).mean()


def turned(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(PICTURE.transpose(Image.Transpose.ROTATE_90), kind, exif=exif.tobytes())


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF", "BMP", "TIFF"])
def test_every_kind_is_read_by_its_content(kind):
    data = encoded(PICTURE, kind)
    info = inspect_picture(data)
    assert (info.width, info.height, info.frames, info.mime) == (480, 320, 1, f"image/{kind.lower()}")
    assert distance(open_picture(data), PICTURE) < 3
    assert Image.open(io.BytesIO(in_common_format(data, info.mime)[0])).format in ("JPEG", "PNG", "GIF", "WEBP")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_turned_picture_is_upright_everywhere(kind):
    data = turned(kind)
    info = inspect_picture(data)
    assert (info.width, info.height) == (480, 320)
    assert distance(open_picture(data), PICTURE) < 3
    assert Image.open(io.BytesIO(preview(data, longest=240)[0])).size == (240, 160)


def test_print_colours_and_deep_greys_keep_their_tones():
    grey = PICTURE.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert distance(open_picture(encoded(deep)), grey) < 1
    assert distance(open_picture(encoded(PICTURE.convert("CMYK"), "JPEG")), PICTURE) < 3


@pytest.mark.parametrize("ink", [0, 255])
def test_lettering_on_a_clear_ground_stays_visible(ink):
    image = Image.new("RGBA", (20, 20), (ink, ink, ink, 0))
    image.paste((ink, ink, ink, 255), (5, 5, 10, 10))
    flat = open_picture(encoded(image)).convert("L")
    assert abs(flat.getpixel((7, 7)) - flat.getpixel((0, 0))) > 150


def test_an_animation_stands_for_its_captioned_frame_and_can_be_played():
    blank = captioned("")
    data = encoded(blank, "GIF", save_all=True, append_images=[PICTURE, blank])
    assert inspect_picture(data).frames == 3
    assert distance(open_picture(data), PICTURE) < 0.5
    assert inspect_picture(playable(data)[0]).mime == "video/webm"
    assert preview(data, longest=100)[1] == "image/jpeg"


def test_a_long_screenshot_keeps_its_width():
    data = encoded(captioned("A LONG ONE", size=(480, 4000)))
    assert Image.open(io.BytesIO(preview(data, longest=800)[0])).size == (480, 4000)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "web page"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "not a JPEG"),
        (encoded(PICTURE, "JPEG")[:2000], "cut short"),
        (encoded(PICTURE)[:2000], "cut short"),
    ],
    ids=["empty", "page", "eps", "jpeg", "png"],
)
def test_a_bad_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        inspect_picture(data)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.sampled_from(["JPEG", "PNG", "GIF", "WEBP", "BMP"]), st.integers(0, 2**32))
def test_a_damaged_picture_is_refused_or_can_be_shown(kind, seed):
    chance, data = random.Random(seed), bytearray(noise(1, kind))
    for _ in range(3):
        data[chance.randrange(len(data))] = chance.randrange(256)
    info = None
    with suppress(InputError):
        info = inspect_picture(bytes(data))
    assert info is None or open_picture(bytes(data)).size == (info.width, info.height)


def png_chunk(kind, content, *, checksum=None):
    checksum = zlib.crc32(kind + content) if checksum is None else checksum
    return len(content).to_bytes(4) + kind + content + checksum.to_bytes(4)


def png_with(chunk):
    data = encoded(PICTURE)
    return data[:33] + chunk + data[33:]


def exif(*tags):
    return (
        b"Exif\0\0II*\0"
        + struct.pack("<IH", 8, len(tags))
        + b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
        + bytes(4)
    )


def on_its_side(*tags):
    turn = (0x0112, 3, 1, b"\6")
    return encoded(PICTURE.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif(turn, *tags))


FAULTY = {
    "text where a number belongs": on_its_side((0x0100, 2, 4, b"abc"), (0x011A, 2, 4, b"abc")),
    "a number where text belongs": on_its_side((0x010F, 11, 1, b"\0\0\x80?"), (0x8769, 4, 1, b"\xff\xff\xff\x7f")),
    "a resolution of one byte": on_its_side((0x011A, 1, 1, b"H"), (0x0128, 3, 1, b"\2")),
    "unreadable EXIF": encoded(PICTURE, "JPEG", exif=b"Exif\0\0nonsense", dpi=(72, 72)),
    "unreadable EXIF in a WebP": encoded(PICTURE, "WEBP", exif=b"Exif\0\0nonsense"),
    "a turn that only XMP asks for": encoded(PICTURE, "JPEG", xmp=b'<a tiff:Orientation="6"/>'),
    "no end marker": encoded(PICTURE, "JPEG")[:-2],
    "no end marker, progressive": encoded(PICTURE, "JPEG", progressive=True)[:-2],
    "bytes after the end": encoded(PICTURE, "JPEG") + b"more",
    "a wrong checksum": png_with(png_chunk(b"tEXt", b"Comment\0hello", checksum=1)),
    "huge metadata": png_with(png_chunk(b"zTXt", b"Comment\0\0" + zlib.compress(bytes(5_000_000)))),
    "no last chunk": encoded(PICTURE)[:-12],
}


@pytest.mark.parametrize("fault", FAULTY)
def test_faults_beside_the_pixels_do_not_matter(fault):
    info = inspect_picture(FAULTY[fault])
    assert (info.width, info.height) == (480, 320)
    assert distance(open_picture(FAULTY[fault]), PICTURE) < 3


@pytest.mark.parametrize("inks", [["white"], ["#404040"], ["white", "black"], ["white", "#404040", "#909090", "black"]])
@pytest.mark.parametrize("beside", ["#101010", "#f0c020", "white"])
def test_every_ink_on_a_clear_ground_shows_whatever_is_beside_it(inks, beside):
    image = Image.new("RGBA", (200, 200))
    image.paste(beside, (0, 40, 200, 200))
    for number, ink in enumerate(inks):
        image.paste(ink, (10 + 40 * number, 10, 40 + 40 * number, 30))
    shown = np.asarray(Image.open(io.BytesIO(preview(encoded(image), longest=200)[0])), dtype=float)
    assert all(np.abs(shown[20, 25 + 40 * number] - shown[2, 195]).max() > 60 for number in range(len(inks)))


MEASURE_PREVIEWS = """
import re, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from memeaudit.formats.pictures import preview
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
data, before = sys.stdin.buffer.read(), peak()
list(ThreadPoolExecutor(4).map(lambda side: preview(data, longest=side), range(360, 364)))
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_four_previews_of_a_huge_picture_hold_it_in_memory_once():
    data = encoded(Image.new("RGBA", (6000, 5000), (9, 9, 9, 99)), compress_level=1)
    grown = subprocess.run([sys.executable, "-P", "-c", MEASURE_PREVIEWS], input=data, capture_output=True, check=True)
    assert int(grown.stdout) < 2.5 * 6000 * 5000 * 4
