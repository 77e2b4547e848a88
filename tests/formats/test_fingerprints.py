import io
import json
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from memeaudit.formats.fingerprints import Fingerprint, PictureMatch, compare
from memeaudit.formats.rendering import print_caption

DEMO = Path(__file__).parents[2] / "assets" / "demo"
SHARED_SCENES = {(1, 38), (3, 4), (5, 39), (7, 8), (9, 10), (13, 40), (24, 25), (26, 27)}


def demo(number):
    return Image.open(DEMO / "img" / f"{10000 + number}.jpg").convert("RGB")


def saved_again(picture, scale, quality):
    encoded = io.BytesIO()
    picture.resize((round(picture.width * scale), round(picture.height * scale))).save(encoded, "JPEG", quality=quality)
    return Image.open(encoded)


def likeness(one, other, **options):
    return compare(Fingerprint.of(one), Fingerprint.of(other), **options)


def found_by_key(one, other):
    return bool(set(Fingerprint.of(one).index_keys()) & set(Fingerprint.of(other).probes()))


def shape(ground, left, draw="rectangle"):
    picture = Image.new("RGB", (480, 320), ground)
    getattr(ImageDraw.Draw(picture), draw)((left, 110, left + 140, 250), fill="orange")
    return picture


def test_exactly_the_demo_memes_that_share_a_scene_match():
    count = len([json.loads(line) for line in (DEMO / "memes.jsonl").read_text().splitlines()])
    prints = {number: Fingerprint.of(demo(number)) for number in range(1, count + 1)}
    found = {(a, b): compare(prints[a], prints[b]) for a, b in combinations(prints, 2) if b - a < 3 or b > 37}
    assert {couple: result for couple, result in found.items() if result} == dict.fromkeys(
        SHARED_SCENES, PictureMatch.SAME_PICTURE
    )
    assert all(set(prints[a].index_keys()) & set(prints[b].probes()) for a, b in SHARED_SCENES)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 40), st.floats(0.5, 1.5), st.integers(50, 95))
def test_a_resized_and_recompressed_picture_is_a_copy_and_is_found(number, scale, quality):
    copy = saved_again(demo(number), scale, quality)
    assert likeness(demo(number), copy) == PictureMatch.SAME_COPY
    assert found_by_key(demo(number), copy)


def test_one_changed_word_is_no_copy():
    one, other = (print_caption(shape("navy", 60), f"I really love {word}\nso very much") for word in ("cats", "rats"))
    assert likeness(one, other) == PictureMatch.SAME_PICTURE
    assert found_by_key(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (Image.new("RGB", (64, 64), (100, 100, 100)), Image.new("RGB", (64, 64), (101, 100, 100))),
        (shape("seagreen", 60), shape("seagreen", 80, "ellipse")),
        (shape("seagreen", 60), shape("firebrick", 60)),
        (
            print_caption(shape("navy", 20), "one caption\non both"),
            print_caption(shape("navy", 300), "one caption\non both"),
        ),
    ],
)
def test_different_plain_pictures_never_match(one, other):
    assert likeness(one, other, any_framing=True) == PictureMatch.DIFFERENT


def test_a_slight_crop_matches_and_a_wide_border_does_on_request():
    picture = demo(26)
    assert likeness(picture, picture.crop((8, 6, 630, 592))) == PictureMatch.SAME_PICTURE
    framed = ImageOps.expand(picture, (0, 130), "white")
    assert likeness(picture, framed, any_framing=True) == PictureMatch.SAME_PICTURE


@pytest.mark.parametrize("size", [(1, 1), (3, 4000), (640, 600)])
def test_a_fingerprint_survives_storage(size):
    taken = Fingerprint.of(demo(1).resize(size))
    read = Fingerprint.from_bytes(taken.to_bytes())
    assert (read.to_bytes(), read.probes()) == (taken.to_bytes(), taken.probes())
