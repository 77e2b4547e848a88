import sys

import pytest

from memeaudit.model.errors import ModelError
from memeaudit.model.language.vocabulary import DEFAULT_VOCABULARY, check_vocabulary
from memeaudit.workflows.audit import entities
from tests.support import add_meme

pytestmark = pytest.mark.databases("sqlite")


def test_a_meme_is_described_by_the_parts_that_it_has(workspace, owner):
    found = entities.describe(workspace, owner, add_meme(workspace, "THEY H4TE COLD COFFEE", picture=None))
    assert found["text"]["roles"] == {"subject": "they", "verb": "hate", "object": "coffee", "modifier": "cold"}
    assert (found["text"]["cleaned"], found["signals"]) == ("THEY hate COLD COFFEE", [])
    assert found["text"]["sentiment"] < 0


def test_without_the_extra_signals_are_still_found(workspace, owner, monkeypatch):
    monkeypatch.setitem(sys.modules, "textblob", None)
    found = entities.describe(workspace, owner, add_meme(workspace, "1488", picture=None))
    assert "pip install '.[language]'" in found["text"]["problem"]
    assert [signal["name"] for signal in found["signals"]] == ["1488"]


@pytest.mark.parametrize("tag", ["Black man", "Muslims", "Jewish nose", "hijab", "dark-skinned", "ＡＳＩＡＮ"])
def test_a_tag_for_a_kind_of_person_is_refused(tag):
    with pytest.raises(ModelError, match="describes people"):
        check_vocabulary(["noose", tag])


def test_things_that_belong_to_a_group_are_tags():
    assert check_vocabulary([*DEFAULT_VOCABULARY, "Nazi flag", "black sun"])[-2:] == ("Nazi flag", "black sun")
