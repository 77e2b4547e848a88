import pytest

from memeaudit.db.pairs import UsablePair
from memeaudit.db.tables.memes import Meme, Picture, Source
from memeaudit.db.tables.pairs import Origin
from memeaudit.formats.errors import InputError
from memeaudit.formats.ocr import read_caption
from memeaudit.formats.pictures import open_picture
from memeaudit.workflows import memes
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.models import loading
from memeaudit.workflows.pairs import authoring
from memeaudit.workflows.pipeline import backlog
from tests.pairs.scenes import add_printed, scene
from tests.pairs.usable import usable
from tests.support import add_person, rows, stored


def drafted(workspace, key, **change):
    job = authoring.request_draft(workspace, workspace.owner, key, **change)
    jobs.run(workspace, job)
    return job


def unread(workspace):
    """As after an import with captions: nobody has looked for the print yet."""
    with workspace.write() as db:
        for picture in db.query(Picture):
            picture.text_boxes = None


def test_a_new_caption_replaces_the_print_and_is_saved_once_with_pair_and_origin(workspace, owner):
    original = add_printed(workspace, 1, "hate mondays", 1)
    unread(workspace)
    job = drafted(workspace, original, caption="love\ncoffee")
    draft = authoring.finished_draft(workspace, owner, job)
    assert read_caption(open_picture(draft.picture)).text == "LOVE COFFEE"
    assert len(rows(workspace, Meme)) == 1

    key = authoring.save_draft(workspace, owner, job)
    assert authoring.save_draft(workspace, owner, job) == key
    saved = stored(workspace, key)
    assert (saved.source, saved.caption, saved.label) == ("authored", "love coffee", 0)
    assert [(each.meme_key, each.origin_key) for each in rows(workspace, Origin)] == [(key, original)]
    assert usable(workspace) == [UsablePair(original, key, "same-picture")]
    backlog.score_all(workspace)
    assert stored(workspace, key).score == pytest.approx(draft.proba, abs=0.005)


def test_an_uploaded_picture_gets_the_same_caption(workspace, owner):
    original = add_printed(workspace, 1, "look at them", 0)
    key = authoring.save_draft(workspace, owner, drafted(workspace, original, picture=scene(2, "old words")))
    assert read_caption(loading.load_picture(workspace, stored(workspace, key).picture_sha256)).text == "LOOK AT THEM"
    assert usable(workspace) == [UsablePair(key, original, "same-caption")]


@pytest.mark.parametrize("test_meme", [0, 1])
def test_what_is_made_from_a_test_meme_is_for_measuring_only(workspace, owner, test_meme):
    original, lender = (
        add_printed(workspace, number, "words", 1, splits=["test" if number == test_meme else "train"])
        for number in (0, 1)
    )
    key = authoring.save_draft(workspace, owner, drafted(workspace, original, lender_key=lender))
    assert rows(workspace, Source, Source.name == stored(workspace, key).source)[0].measure_only
    assert {each.origin_key for each in rows(workspace, Origin)} == {original, lender}


@pytest.mark.parametrize(
    ("label", "change", "cause"),
    [
        (None, {"caption": "new"}, "no label"),
        (1, {"caption": "OLD  words!"}, "same caption"),
        (1, {"caption": " "}, "Write the new caption"),
        (1, {"caption": "x" * 501}, "at most 500"),
        (1, {"picture": b"<html>"}, "not a JPEG"),
        (1, {}, "either"),
    ],
)
def test_a_change_that_makes_no_confounder_is_refused_at_once(workspace, owner, label, change, cause):
    with pytest.raises((UserError, InputError), match=cause):
        authoring.request_draft(workspace, owner, add_printed(workspace, 1, "old words", label), **change)


def test_the_same_picture_is_refused(workspace):
    job = drafted(workspace, add_printed(workspace, 1, "words", 1), picture=scene(1, form="JPEG"))
    assert "same picture" in jobs.get(workspace, job).error


def test_only_its_author_can_save_a_draft_and_only_while_the_original_stands(workspace, owner):
    original = add_printed(workspace, 1, "words", 1)
    job = drafted(workspace, original, caption="new")
    with pytest.raises(NotFound):
        authoring.save_draft(workspace, add_person(workspace, "someone"), job)
    memes.fix_caption(workspace, owner, original, "edited")
    with pytest.raises(UserError, match="has changed"):
        authoring.save_draft(workspace, owner, job)
