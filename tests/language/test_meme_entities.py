import sys

import pytest

from model.errors import ModelError
from model.language.vocabulary import DEFAULT_VOCABULARY, check_vocabulary
from tests.support import add_meme, add_person
from workflows import entities
from workflows.errors import Forbidden

pytestmark = pytest.mark.databases("sqlite")


def test_a_meme_is_described_by_the_parts_that_it_has(workspace, owner):
    found = entities.describe(workspace, owner, add_meme(workspace, "THEY H4TE COLD COFFEE", picture=None))
    assert found["text"]["roles"] == {"subject": "they", "verb": "hate", "object": "coffee", "modifier": "cold"}
    assert (found["text"]["cleaned"], found["objects"]) == ("THEY hate COLD COFFEE", None)
    assert found["text"]["sentiment"] < 0


def test_objects_come_from_the_teams_vocabulary(workspace, owner, monkeypatch):
    monkeypatch.setattr("model.language.encoders.TAG_MARGIN", -100)  # The tiny encoder sees nothing.
    with pytest.raises(Forbidden):
        entities.save_vocabulary(workspace, add_person(workspace, "mo"), ["tea pot"])
    entities.save_vocabulary(workspace, owner, [" tea  pot", "", "Tea pot"])
    assert entities.describe(workspace, owner, add_meme(workspace, "")) == {"text": None, "objects": ["tea pot"]}


def test_without_the_extra_objects_are_still_found(workspace, owner, monkeypatch):
    monkeypatch.setitem(sys.modules, "textblob", None)
    found = entities.describe(workspace, owner, add_meme(workspace))
    assert "pip install '.[language]'" in found["text"]["problem"]
    assert found["objects"] is not None


@pytest.mark.parametrize("tag", ["Black man", "Muslims", "Jewish nose", "hijab", "dark-skinned", "ＡＳＩＡＮ"])
def test_a_tag_for_a_kind_of_person_is_refused(tag):
    with pytest.raises(ModelError, match="describes people"):
        check_vocabulary(["noose", tag])


def test_things_that_belong_to_a_group_are_tags():
    assert check_vocabulary([*DEFAULT_VOCABULARY, "Nazi flag", "black sun"])[-2:] == ("Nazi flag", "black sun")
