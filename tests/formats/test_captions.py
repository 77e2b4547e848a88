import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memeaudit.formats.captions import CaptionMatch, caption_keys, compare_captions

LONG = "when the whole neighbourhood finally discovers your secret lasagne recipe"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("caption one", "Caption  ONE"),
        ("I don't always test", "i dont\nalwaystest."),
        ("look at my modern kitten", "L00K AT MY MODEM KlTTEN"),
        (LONG, LONG.replace("neighbourhood", "neighbourhod").replace("discovers", "discouers")),
        ("when you work at a bank", "When you work at a bank\nboredpanda.com\n"),
        ("???", "? ? ?"),
    ],
)
def test_case_spacing_and_slips_do_not_matter(one, other):
    assert compare_captions(one, other) == CaptionMatch.SAME
    assert caption_keys(one) & caption_keys(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("", ""),
        (" \n", " \n"),
        ("caption one", "caption two"),
        ("meme 1", "meme 2"),
        (f"men {LONG}", f"women {LONG}"),
        (f"it is {LONG}", f"it isn't {LONG}"),
        (f"{LONG} 🐀", f"{LONG} 🐁"),
        ("我今天真的非常非常喜欢这只猫", "我今天真的非常非常喜欢这只狗"),
    ],
)
def test_other_words_and_empty_captions_never_match(one, other):
    assert compare_captions(one, other) == CaptionMatch.DIFFERENT


def test_a_letter_of_a_short_word_may_be_another_word():
    assert compare_captions("my neighbours are cats", "my neighbours are rats") == CaptionMatch.CLOSE


def test_an_empty_caption_has_no_keys():
    assert caption_keys(" \n") == set()


@settings(max_examples=200, derandomize=True)
@given(st.text("abcdefghjk", min_size=11, max_size=90), st.integers(0, 89), st.sampled_from(["", "x"]))
def test_one_slip_anywhere_is_matched_and_found(caption, place, slip):
    place %= len(caption)
    slipped = caption[:place] + slip + caption[place + 1 :]
    assert compare_captions(caption, slipped) == CaptionMatch.SAME
    assert caption_keys(caption) & caption_keys(slipped)


@settings(max_examples=100, derandomize=True)
@given(st.text(max_size=40), st.text(max_size=3))
def test_any_text_can_be_compared_in_either_order(caption, addition):
    assert compare_captions(caption, caption + addition) == compare_captions(caption + addition, caption)
    assert all(-(2**63) <= key < 2**63 for key in caption_keys(caption))
