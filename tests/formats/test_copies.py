import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from memeaudit.formats.copies import adds_nothing
from tests.formats.test_fingerprints import demo, saved_again


def with_sentence(picture, colour, words="they should all be thrown out", at=(380, 480)):
    marked = picture.copy()
    ImageDraw.Draw(marked).text(at, words, font=ImageFont.load_default(14), fill=colour)
    return marked


@settings(max_examples=25)
@given(st.integers(1, 40), st.floats(0.4, 1.5), st.integers(50, 95))
def test_a_resized_and_recompressed_picture_adds_nothing(number, scale, quality):
    assert adds_nothing(demo(number), saved_again(demo(number), scale, quality))


@settings(max_examples=15)
@given(st.integers(1, 40), st.floats(0.5, 1.2), st.tuples(st.integers(0, 780), st.integers(0, 920)))
def test_a_small_sentence_is_seen_anywhere_and_in_either_order(number, scale, at):
    picture = demo(number).resize((1000, 940))
    ground = picture.crop((*at, at[0] + 200, at[1] + 16)).convert("L").resize((1, 1)).getpixel((0, 0))
    marked = saved_again(with_sentence(picture, "black" if ground > 127 else "white", at=at), scale, 75)
    assert not adds_nothing(picture, marked)
    assert not adds_nothing(marked, picture)


@pytest.mark.parametrize(
    ("ground", "ink"), [("#808080", "#585858"), ("#009600", "#ff1400")], ids=["faint", "as bright"]
)
def test_print_that_differs_little_in_brightness_is_seen(ground, ink):
    picture = Image.new("RGB", (1000, 1000), ground)
    assert not adds_nothing(picture, with_sentence(picture, ink))


def test_one_other_letter_in_small_print_is_seen():
    paper = Image.new("RGB", (1000, 1000), "white")
    assert not adds_nothing(*(with_sentence(paper, "black", f"they are {word}") for word in ("cats", "rats")))


def test_a_thumbnail_cannot_vouch_for_the_whole_picture():
    assert not adds_nothing(demo(1), saved_again(demo(1), 0.2, 95))
