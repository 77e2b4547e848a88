from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.encoders.catalogue import WORDS, open_encoder
from memeaudit.model.language.cleaning import clean, clean_words
from memeaudit.model.language.entities import find_entities
from memeaudit.model.language.lexicon import abusive_words


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("@bob :) #StopTheHate", "[user] bob [/user] [smile] [hashtag] stop the hate [/hashtag]"),
        ("soooo goood, becuase", "so good, because"),
        ("you 1d10t, an i d i o t!", "you idiot, an idiot!"),
        ("idi*t іdіot i.d.i.o.t", "idiot idiot idiot"),
        ("fine😀", "fine [grinning face]"),
    ],
)
def test_cleaning_reads(written, read):
    assert clean(written) == read


@pytest.mark.parametrize(
    "text", ["COVID-19 at 5pm costs $30", "(((them))) 1488 kkk", "привет 你好", "https://a.b/c0de"]
)
def test_names_numbers_codes_and_other_languages_stay(text):
    assert clean(text) == text


def test_no_listed_word_becomes_a_harmless_one_in_any_disguise():
    for word in abusive_words():
        inside = range(1, len(word) - 1)
        for written in (
            *(word, word.upper(), f"#{word}", f"#ban{word}", " ".join(word), ".".join(word)),
            word.translate(str.maketrans("aeios", "43105")),
            word.translate(str.maketrans("aceop", "асеор")),
            *(f"{word[:at]}*{word[at + 1 :]}" for at in inside),
            *(word[:at] + word[at] * 3 + word[at:] for at in inside),
            *(word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in inside),
        ):
            read = clean(written)
            assert written in read or word in read or read in abusive_words(), (written, read)


def test_a_word_that_is_one_letter_from_a_harmless_one_is_not_corrected():
    assert clean("dumbocrat trainors") == "dumbocrat trainors"


@given(st.text(), st.text("ai1 dot#@*😀.\u200d\ufe0f"))
@example("\ufe0f", "")
def test_each_cleaned_word_comes_from_original_words_and_none_is_lost(caption, post):
    meme = MemeInput(caption, post=post)
    cleaned, sources = open_encoder(replace(WORDS, cleaned=True)).preprocess(meme)
    assert len(clean_words(meme.words)) == len(meme.words) and len(sources) == len(cleaned.words)
    assert {position for positions in sources for position in positions} == set(range(len(meme.words)))
    assert all(token.word < len(meme.words) for role in find_entities(meme.words).roles.values() for token in role)
