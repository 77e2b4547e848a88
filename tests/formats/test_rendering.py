import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from memeaudit.formats.rendering import (
    HIDDEN_COLOUR,
    erase_caption,
    hide_box,
    print_caption,
    replace_caption,
    unprintable,
)

BLUE = (40, 90, 200)


def plain(size=(400, 300)):
    return Image.new("RGB", size, BLUE)


def printed_on(picture):
    return (np.abs(np.asarray(picture).astype(int) - BLUE) > 12).any(axis=2)


def test_a_line_break_separates_top_and_bottom_and_the_middle_stays_clear():
    rows = printed_on(print_caption(plain(), "top text\nbottom text")).any(axis=1)
    assert rows[:75].any() and rows[225:].any()
    assert not rows[85:215].any()


def test_a_long_caption_shrinks_to_stay_inside_the_picture():
    ink = printed_on(print_caption(plain(), "a caption that goes on and on " * 12 + "W" * 90))
    assert ink.any()
    assert not ink[:, 0].any() and not ink[:, -1].any() and not ink[90:210].any()


def test_replacing_leaves_nothing_of_the_old_caption():
    old = print_caption(plain(), "top text\nbottom text")
    boxes = [(0.2, 0.03, 0.8, 0.18), (0.15, 0.82, 0.85, 0.98)]
    assert not printed_on(erase_caption(old, boxes)).any()
    assert np.array_equal(printed_on(replace_caption(old, "new", boxes)), printed_on(print_caption(plain(), "new")))


def test_hiding_covers_the_box_alone_and_leaves_the_original():
    original = plain()
    hidden = hide_box(original, (0.5, 0.5, 1.2, 1))
    assert hidden.getpixel((399, 299)) == HIDDEN_COLOUR
    assert printed_on(hidden).sum() == 200 * 150
    assert not printed_on(original).any()


def test_characters_that_the_font_lacks_are_named_and_left_out():
    assert unprintable("café 🐀 straße 猫") == "🐀猫"
    assert print_caption(plain(), "rat 🐀") == print_caption(plain(), "rat")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.text(max_size=120),
    st.tuples(st.integers(1, 300), st.integers(1, 300)),
    st.lists(st.tuples(*[st.floats(-0.5, 1.5)] * 4), max_size=3),
)
def test_any_caption_fits_any_picture(caption, size, boxes):
    result = replace_caption(plain(size), caption, boxes)
    assert (result.size, result.mode) == (size, "RGB")
