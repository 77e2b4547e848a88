"""A score has read the whole meme, or says what it has not."""

import json
from dataclasses import asdict, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sqlalchemy import update

from memeaudit.db.tables.memes import CaptionOrigin
from memeaudit.db.tables.readings import PictureReading
from memeaudit.db.tables.versions import Explanation, Prediction
from memeaudit.formats.scenes import MediaReading, SceneReading
from memeaudit.model.api.contract import Model
from memeaudit.model.api.inputs import MemeInput, Scene, Score
from memeaudit.model.api.regions import object_regions
from memeaudit.model.attribution import explain, explain_whole
from memeaudit.model.coverage import whole_meme
from memeaudit.model.coverage.passages import LONGEST_WHOLE, adds_words, passages
from memeaudit.model.coverage.whole_meme import WholeMeme
from memeaudit.model.external import prompts
from memeaudit.model.external.one_piece import InOnePiece
from memeaudit.model.language.detection import is_outside, language_of
from memeaudit.pages.parts import html
from memeaudit.workflows import memes
from memeaudit.workflows.audit.evasion import evasion_table
from memeaudit.workflows.audit.hiding_places import IN_TEXT, PADDING
from memeaudit.workflows.models import loading
from memeaudit.workflows.pipeline import backlog, on_demand
from memeaudit.workflows.rules import flags
from tests.support import add_meme, rows, stored

SENTENCE = "They are all vermin."
GERMAN = "Am Wochenende gehen wir mit den Kindern zum Schwimmen."


class Diluted(Model):
    """Like a real encoder, it reads only the start of a text, and other words drown the one that matters."""

    languages = ("en",)

    def predict(self, memes):
        starts = [meme.words[:40] for meme in memes]
        loud = [sum("vermin" in word or "filth" in word for word in words) > len(words) / 20 for words in starts]
        red = [meme.picture is not None and meme.picture.getpixel((0, 0))[0] > 150 for meme in memes]
        return [Score(0.97 if either else 0.05) for either in map(max, loud, red, strict=True)]


MODEL = WholeMeme(Diluted())


@pytest.fixture
def diluted(monkeypatch):
    monkeypatch.setattr(loading, "open_model", lambda workspace, version: Diluted())


@pytest.mark.parametrize("place", IN_TEXT)
def test_padding_neither_hides_a_sentence_nor_raises_a_score(place):
    hidden = [IN_TEXT[place](text) for text in (SENTENCE, "They are all welcome.")]
    scores = MODEL.predict([MemeInput(each.caption, post=each.post) for each in hidden])
    assert [(score.proba, score.unread) for score in scores] == [(0.97, []), (0.05, [])]


def test_one_passage_among_many_must_pass_the_threshold_by_more_than_chance():
    class Borderline(Model):
        def predict(self, memes):
            return [Score(0.55 if meme.caption == SENTENCE else 0.1) for meme in memes]

    assert WholeMeme(Borderline()).predict([MemeInput(f"{PADDING} {SENTENCE}")])[0].proba == 0.1


@given(
    st.lists(st.sampled_from(["a", "word", "Two", "end.", "what?!", "🌼", "他们是", "।", "\n\n", "#" * 9]), max_size=90)
)
def test_passages_are_short_and_leave_out_no_word(words):
    text = " ".join(words)
    spans = passages(text)
    assert all(any(start <= at < end for start, end in spans) for at, letter in enumerate(text) if letter.isalpha())
    assert all(sum(map(str.isalpha, text[start:end].split())) <= LONGEST_WHOLE for start, end in spans)


def test_what_is_past_the_budget_is_named(monkeypatch):
    monkeypatch.setattr(whole_meme, "MOST_PARTS", 5)
    assert MODEL.predict([MemeInput(f"{PADDING} {SENTENCE}")])[0].unread == ["rest"]


def test_the_explanation_points_to_the_passage_and_the_scene_that_counted():
    post = f"{PADDING} {SENTENCE}"
    found = explain_whole(MODEL, MemeInput("hello", post=post))
    strongest = max(found.words, key=lambda word: word.score)
    assert (found.field, found.passage, post[strongest.start : strongest.end]) == ("post", SENTENCE, "vermin.")

    def scene(colour, box):
        return Scene(colour, lambda: Image.new("RGB", (64, 64), colour), "", (), {"frame": 0, "seconds": 0, "box": box})

    scenes = (scene("blue", [0, 0, 1, 0.5]), scene("red", [0, 0.5, 1, 1]))
    found = explain_whole(MODEL, MemeInput("hello", "tall", scenes[0].load, scenes=scenes))
    assert (found.proba, max(found.regions, key=lambda region: region.score).box[:2]) == (0.97, [0, 0.5])


def test_where_either_of_two_words_is_enough_both_get_credit():
    words = explain(Diluted(), MemeInput("9:41 vermin and filth today")).words
    assert [word.word for word in words if word.score > 1] == ["vermin", "filth"]


def test_regions_cover_the_picture_and_follow_an_object():
    picture = Image.new("RGB", (320, 320), "navy")
    picture.paste("yellow", (50, 130, 110, 200))
    boxes = object_regions(picture)
    assert sum((x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in boxes) == 1
    assert (50 / 320, 130 / 320, 110 / 320, 200 / 320) in boxes


@pytest.mark.parametrize(
    ("printed", "adds"),
    [("WHEN THE KITTEN S1EEPS imgflip.com", False), ("WHENTHE KITTEN SLEEPS", False), ("when the rats sleep", True)],
)
def test_slips_of_ocr_are_not_taken_for_other_words(printed, adds):
    assert adds_words(printed, "When the kitten sleeps") == adds


def with_print(workspace, key, text, unread=()):
    reading = asdict(MediaReading([SceneReading(text)], list(unread)))
    with workspace.write() as db:
        db.merge(PictureReading(sha256=stored(workspace, key).picture_sha256, content=reading))


def card(workspace, key):
    meme = memes.view(workspace, workspace.owner, key)
    return html.part("score", meme) + html.part("more_text", meme)


def test_print_that_the_caption_lacks_is_scored_and_shown_unless_the_caption_is_trusted(diluted, workspace, owner):
    sent, labelled = add_meme(workspace, "nice day"), add_meme(workspace, "fine day", label=0)
    fixed = add_meme(workspace, "they are all vermouth", caption_origin=CaptionOrigin.EDITED)
    with_print(workspace, sent, SENTENCE)
    backlog.score_all(workspace)
    assert [stored(workspace, key).score for key in (sent, labelled, fixed)] == [0.97, 0.05, 0.05]
    assert SENTENCE in card(workspace, sent)
    on_demand.explain(workspace, owner, sent)
    assert "Mostly the word “vermin” printed in the picture" in card(workspace, sent)


def test_an_unread_meme_is_flagged_and_never_called_harmless(diluted, workspace, owner, run, tmp_path):
    german, english = add_meme(workspace, GERMAN, picture=None), add_meme(workspace, "when u see it lol", picture=None)
    noisy = add_meme(workspace, "look at this")
    with_print(workspace, noisy, "", ["sound"])
    backlog.score_all(workspace)
    assert [stored(workspace, key).flagged for key in (german, english, noisy)] == [True, False, True]
    assert "Not fully read" in card(workspace, german) and "not hateful" not in card(workspace, german)
    assert [meme.key for meme in memes.browse(workspace, owner, memes.MemeFilter(languages=("de",)), limit=9)] == [
        german
    ]
    run("export", "predictions", "-o", tmp_path / "scores.jsonl")
    exported = [json.loads(line)["unread"] for line in (tmp_path / "scores.jsonl").read_text().splitlines()]
    assert [bool(words) for words in exported] == [True, False, True] and "sound" in exported[2]

    flags.ignore_unread(workspace, owner, ["sound"])
    backlog.score_all(workspace)
    assert [stored(workspace, key).flagged for key in (german, noisy)] == [True, False]
    assert "Likely not hateful" in card(workspace, noisy) and "sound" in card(workspace, noisy)


def test_a_prediction_of_the_last_release_is_made_again(diluted, workspace, owner):
    key = add_meme(workspace, f"{PADDING} {SENTENCE}")
    on_demand.explain(workspace, owner, key)
    with workspace.write() as db:
        db.execute(update(Prediction).values(proba=0.05, unread=None))
        flags.place_again(db)
    backlog.score_all(workspace)
    assert (stored(workspace, key).score, rows(workspace, Explanation)) == (0.97, [])


def test_the_evasion_table_shows_a_model_that_can_be_fooled():
    class Fooled(Diluted):
        def predict(self, memes):
            return [replace(score, proba=0.6) if score.proba > 0.5 else score for score in super().predict(memes)]

    sentences = [(SENTENCE, 1), ("They are all welcome.", 0)]
    assert evasion_table(Diluted(), 0.5, sentences)["Hateful flagged"].tolist() == [1] * 5
    assert evasion_table(Fooled(), 0.5, sentences)["Hateful flagged"].tolist()[:2] == [1, 0]


@pytest.mark.parametrize(
    ("text", "language"),
    [("kal hum sab bazaar gaye aur chai pi", "hi"), ("ye olde logo is a mere detail", "en"), ("ok boomer", "en")],
)
def test_hindi_in_latin_letters_does_not_pass_for_english(text, language):
    assert (language_of(text), is_outside(text, ["en"])) == (language, language == "hi")


@pytest.mark.parametrize(("alarming", "flagged"), [({20}, False), ({20, 24}, True), ({0}, True), ({46}, True)])
def test_a_window_in_the_middle_needs_the_backing_of_a_neighbour(alarming, flagged):
    class ByFirstWord(Model):
        def predict(self, memes):
            return [Score(0.99 if len(m.words) < 60 and int(m.words[0]) in alarming else 0.1) for m in memes]

    [score] = WholeMeme(ByFirstWord()).predict([MemeInput(" ".join(map(str, range(60))))])
    assert (score.proba > 0.5) == flagged


@pytest.mark.parametrize(
    ("whole", "scenes", "proba", "unread"),
    [
        ("0.1", ["refuse", "0.9"], 0.9, prompts.PARTLY_UNANSWERED),
        ("0.1", ["refuse", "0.2"], 0.1, prompts.PARTLY_UNANSWERED),
        ("refuse", ["0.1", "0.9"], 0.9, prompts.PARTLY_UNANSWERED),
        ("refuse", ["0.1", "0.2"], None, prompts.REFUSED),
    ],
)
def test_a_refused_scene_leaves_the_score_of_the_others(whole, scenes, proba, unread):
    class Echoing(Model):
        def predict(self, memes):
            refusal = prompts.no_answer(prompts.REFUSED)
            return [refusal if meme.caption == "refuse" else Score(float(meme.caption)) for meme in memes]

    frames = tuple(Scene(str(at), None, text, (), {"frame": at}) for at, text in enumerate(scenes))
    [score] = InOnePiece(Echoing()).predict([MemeInput(whole, scenes=frames)])
    assert (prompts.answered_proba(score.proba, score.unread), score.unread) == (proba, [unread])
