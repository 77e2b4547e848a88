import io
import random
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from formats.errors import InputError
from formats.ocr import read_caption
from formats.pictures import in_common_format, inspect_picture, open_picture, preview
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
    assert preview(data, longest=100, animated=True) == (data, "image/gif")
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


def test_the_caption_is_read_with_its_place_and_shapes_are_not_letters():
    reading = read_caption(PICTURE)
    assert reading.text == "HELLO THERE"
    ((x1, y1, x2, y2),) = reading.boxes
    assert x1 < 0.5 < x2
    assert y1 < 50 / 320 < y2
    assert read_caption(captioned("")).text == ""
    assert read_caption(Image.new("RGB", (1, 3))).boxes == []


def test_a_long_screenshot_is_read_to_its_end_and_once():
    page = Image.new("RGB", (320, 1000), "#d0e0f0")
    for top, text in ((0, "FIRST LINE"), (590, "ON THE SEAM"), (880, "LAST LINE")):
        page.paste(captioned(text, size=(320, 100)), (0, top))
    assert read_caption(page).text == "FIRST LINE ON THE SEAM LAST LINE"
