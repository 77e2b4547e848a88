from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, features

from memeaudit.formats.ocr import caption, engine, read_caption, tesseract
from memeaudit.formats.pictures import open_picture
from tests.data.files import captioned, encoded
from tests.formats.media import page

COLUMNS = [(20, 20, "My plan was\na long walk"), (260, 20, "What I did\nwas sleep")]
BELOW = [(20, 200, "Then came\nthe rain"), (260, 200, "And I slept\nsome more")]


def test_the_caption_is_read_with_its_place_and_shapes_are_not_letters():
    reading = read_caption(captioned("HELLO THERE"))
    assert (reading.text, reading.unread) == ("HELLO THERE", [])
    ((x1, y1, x2, y2),) = reading.boxes
    assert x1 < 0.5 < x2
    assert y1 < 50 / 320 < y2
    assert read_caption(captioned("")).text == ""
    assert read_caption(Image.new("RGB", (1, 3))).boxes == []


def test_columns_are_read_one_by_one_and_a_comic_panel_by_panel():
    picture = page(*COLUMNS, *BELOW)
    first, second, third, fourth = (text.replace("\n", " ") for *_, text in COLUMNS + BELOW)
    assert read_caption(picture).text == f"{first} {third} {second} {fourth}"
    for border in ((0, 160, 480, 160), (240, 0, 240, 320)):
        ImageDraw.Draw(picture).line(border, "black", 3)
    assert read_caption(picture).text == f"{first} {second} {third} {fourth}"


def test_a_chat_is_read_from_the_top_down():
    chat = page((20, 20, "Are you up"), (300, 100, "Not yet"), (20, 180, "Tea is ready"), (300, 260, "Coming"))
    assert read_caption(chat).text == "Are you up Not yet Tea is ready Coming"


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_turned_print_is_read_in_order(degrees):
    reading = read_caption(page(*COLUMNS).rotate(degrees, expand=True))
    assert (reading.text, reading.unread) == ("My plan was a long walk What I did was sleep", [])


def test_an_upside_down_line_is_read_beside_upright_ones():
    picture = page((20, 20, "Nothing to see in this picture"))
    picture.paste(page((20, 10, "look again please"), size=(480, 60)).rotate(180), (0, 240))
    assert read_caption(picture).text == "Nothing to see in this picture look again please"


def test_white_lettering_on_a_clear_ground_is_read_beside_a_dark_picture():
    image = captioned("SNACK TIME", mode="RGBA", ground=(0, 0, 0, 0), ink="white")
    image.paste("#203050", (0, 120, 480, 320))
    assert read_caption(open_picture(encoded(image))).text == "SNACK TIME"


def test_a_phones_clock_battery_and_counts_are_left_out_but_no_words():
    status = [(14, 6, "9:41"), (370, 6, "LTE  87%")]
    post = [(14, 90, "Lunch at 12:30 got 40 likes"), (14, 150, "100%"), (14, 210, "1488")]
    counts = [(14, 300, "312 Retweets  1.2K Likes"), (40, 380, "24"), (200, 380, "312"), (360, 380, "1.2K")]
    reading = read_caption(page(*status, *post, *counts, size=(480, 440), points=18))
    assert reading.text == "Lunch at 12:30 got 40 likes 100% 1488"


def test_print_past_the_budget_is_named(monkeypatch):
    monkeypatch.setattr(caption, "_MOST_PRINT", 20)
    reading = read_caption(page(*COLUMNS))
    assert (len(reading.boxes), reading.unread) == (2, ["rest"])


def in_other_letters(text):
    """Matplotlib brings a font that has them."""
    picture = page((20, 200, "and some plain English below"))
    font = ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", 28)
    ImageDraw.Draw(picture).text((20, 20), text, "black", font)
    return picture


OTHER_SCRIPTS = {
    "rus": "Мама сказала что пора спать",
    "ell": "Καλό ταξίδι και καλή τύχη",
    "ara": "عندما تأكل القطة فطورك",
}


@pytest.mark.parametrize("language", OTHER_SCRIPTS)
def test_other_scripts_are_read_through_tesseract(language):
    if language not in tesseract.installed_languages() or not features.check("raqm"):
        pytest.skip("Tesseract lacks the language, or Pillow cannot shape it.")
    reading = read_caption(in_other_letters(OTHER_SCRIPTS[language]))
    assert (reading.text, reading.unread) == (f"{OTHER_SCRIPTS[language]} and some plain English below", [])


@pytest.mark.parametrize("text", [OTHER_SCRIPTS["rus"], OTHER_SCRIPTS["ara"], "כשהחתול אוכל את ארוחת הבוקר"])
def test_print_that_no_recogniser_knows_is_named_and_not_guessed(text, monkeypatch):
    monkeypatch.setattr(tesseract, "installed_languages", tuple)
    reading = read_caption(in_other_letters(text))
    assert (reading.text, reading.unread, len(reading.boxes)) == ("and some plain English below", ["script"], 2)


@pytest.mark.parametrize(("setting", "threads"), [("1", 1), ("", 0)])
def test_a_worker_reads_print_with_the_threads_that_it_is_given(monkeypatch, setting, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    (fresh := engine._engine.__wrapped__()).recognize_txt([np.zeros((48, 48, 3), np.uint8)])
    assert fresh.text_rec.session.session.get_session_options().intra_op_num_threads == threads
