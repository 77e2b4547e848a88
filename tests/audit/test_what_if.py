import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from memeaudit.db.tables.memes import Meme, Picture
from memeaudit.formats.errors import InputError
from memeaudit.formats.ocr import read_caption
from memeaudit.formats.rendering import HIDDEN_COLOUR, print_caption
from memeaudit.model.api.explanation import METHODS
from memeaudit.model.encoders.picture import PictureEncoder
from memeaudit.workflows import memes
from memeaudit.workflows.audit import search, what_if
from memeaudit.workflows.audit.what_if import Edit
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import Forbidden, UserError
from memeaudit.workflows.pipeline import backlog, explaining, runner
from memeaudit.workflows.worker import resident
from tests.audit.scored import add_version
from tests.support import BLUE, RED, add_meme, add_person, png, rows, stored


def tried(workspace, key, edit):
    jobs.run(workspace, job := what_if.request_score(workspace, workspace.owner, key, edit))
    return what_if.outcome(workspace, workspace.owner, job), job


def score_of(workspace, key):
    backlog.score_all(workspace)
    return memes.view(workspace, workspace.owner, key).prediction.proba


def test_an_edit_scores_as_the_same_meme_would_and_stores_nothing(workspace):
    key, lender = add_meme(workspace, "my kitten"), add_meme(workspace, "lender", picture=RED)
    recaptioned, _ = tried(workspace, key, Edit(caption="hate vermin"))
    swapped, _ = tried(workspace, key, Edit(lender_key=lender))
    uploaded, _ = tried(workspace, key, Edit(upload=png(RED)))
    assert (len(rows(workspace, Meme)), stored(workspace, key).revision, recaptioned.picture) == (2, 1, None)
    assert recaptioned.proba == pytest.approx(score_of(workspace, add_meme(workspace, "hate vermin")), abs=1e-3)
    assert swapped.proba == pytest.approx(score_of(workspace, add_meme(workspace, "my kitten", picture=RED)), abs=1e-3)
    assert uploaded.proba == pytest.approx(swapped.proba, abs=0.02)
    assert abs(swapped.proba - score_of(workspace, key)) > 0.05


def test_a_hidden_region_is_grey(workspace):
    outcome, _ = tried(workspace, add_meme(workspace), Edit(hidden=(0, 0, 0.5, 1)))
    picture = Image.open(io.BytesIO(outcome.picture))
    assert np.allclose([picture.getpixel((10, 30)), picture.getpixel((80, 30))], [HIDDEN_COLOUR, BLUE], atol=4)


def test_a_new_caption_replaces_the_printed_one_and_is_explained(workspace, owner):
    print_caption(Image.new("RGB", (400, 300), BLUE), "monday coffee").save(file := io.BytesIO(), "PNG")
    key = add_meme(workspace, "monday coffee", picture=file.getvalue())
    with workspace.write() as db:
        db.get(Picture, stored(workspace, key).picture_sha256).text_boxes = None
    assert tried(workspace, key, Edit(caption="sunshine today", reprint=False))[0].picture is None
    outcome, job = tried(workspace, key, Edit(caption="sunshine today 🙂"))
    assert read_caption(Image.open(io.BytesIO(outcome.picture))).text.replace(" ", "") == "SUNSHINETODAY"
    assert outcome.left_out == "🙂"

    outdated, wanted = (what_if.request_explanation(workspace, owner, job) for _ in range(2))
    jobs.run(workspace, wanted)
    explanation = jobs.get(workspace, wanted).result
    assert jobs.get(workspace, outdated).state == jobs.JobState.CANCELLED
    assert [word["word"] for word in explanation["words"]] == ["sunshine", "today", "🙂"]
    assert explanation["proba"] == pytest.approx(outcome.proba)
    assert explanation["printed_caption"] is not None


def test_an_edited_picture_is_encoded_once_for_all_passages_and_its_explanation(workspace, owner, monkeypatch):
    key = add_meme(workspace, " ".join(f"This is sentence number {number}." for number in range(8)))
    score_of(workspace, key)
    encoded, encode, cached = [], PictureEncoder.encode, set(workspace.features.rglob("*.npy"))

    def counting(encoder, inputs):
        encoded.extend(each for each in inputs if each.load_picture)
        return encode(encoder, inputs)

    monkeypatch.setattr(PictureEncoder, "encode", counting)
    _, job = tried(workspace, key, Edit(hidden=(0, 0, 0.37, 1)))
    assert set(workspace.features.rglob("*.npy")) == cached
    jobs.run(workspace, explained := what_if.request_explanation(workspace, owner, job))
    assert jobs.get(workspace, explained).result["regions"]
    assert len(encoded) == 1


def test_impossible_edits_are_refused_with_their_cause(workspace, owner):
    key, text_only = add_meme(workspace), add_meme(workspace, picture=None)
    add_version(workspace, {key: 0.5})
    for meme, edit, cause in (
        (key, Edit(hidden=(0.5, 0, 0.5, 1)), "needs a width"),
        (key, Edit(lender_key=text_only), "other meme has no picture"),
        (key, Edit(upload=b"<html>"), "a web page"),
        (key, Edit(caption="x" * 20_001), "at most 20,000"),
        (text_only, Edit(hidden=(0, 0, 1, 1)), "no picture in which"),
    ):
        with pytest.raises((UserError, InputError), match=cause):
            what_if.request_score(workspace, owner, meme, edit)
    with pytest.raises(UserError, match="another model's predictions"):
        what_if.request_score(workspace, owner, key, Edit(caption="x"), version_name="given")
    with pytest.raises(Forbidden):
        what_if.request_score(workspace, add_person(workspace, "mo"), key, Edit(caption="x"))


@pytest.mark.parametrize("method", METHODS)
def test_urgent_jobs_run_beside_an_explanation_and_change_neither(workspace, owner, method):
    key, edit = (
        add_meme(workspace, "they are all vermin", picture=RED),
        Edit(caption="my kitten", hidden=(0, 0, 1, 0.5)),
    )
    model_input, version = runner.input_with_boxes(workspace, key)[1], memes.view(workspace, owner, key).version
    undisturbed = explaining.attribute(workspace, version, model_input, method=method)
    expected, asked = tried(workspace, key, edit)[0].proba, []
    with ThreadPoolExecutor(1) as pool:
        explanation = pool.submit(explaining.attribute, workspace, version, model_input, method=method)
        while not (asked and explanation.done()):
            asked.append(what_if.request_score(workspace, owner, key, edit))
            jobs.run(workspace, asked[-1])
    assert explanation.result() == undisturbed
    assert {jobs.get(workspace, job).result["proba"] for job in asked} == {expected}
    query = search.request_meaning(workspace, owner, "kitten")
    assert {jobs.get(workspace, job).handler for job in (*asked, query)} == set(resident.URGENT)


def test_explain_takes_a_method_and_keeps_the_stored_explanation(workspace, owner, run):
    key = add_meme(workspace, "they are vermin", id="7")
    default = json.loads(run("explain", "7", "--json").stdout)
    for method in METHODS:
        explanation = json.loads(run("explain", "7", "--json", "--method", method).stdout)
        assert (explanation["method"], explanation["proba"]) == (method, default["proba"])
    assert memes.view(workspace, owner, key).explanation == default
    assert "convergence error" in run("explain", "7", "--method", "shapley").stdout
