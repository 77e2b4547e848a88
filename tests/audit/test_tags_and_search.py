import pytest

from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.tags import Tag
from memeaudit.workflows.audit import search, tags
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import Forbidden, NotFound, UserError
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.review import referrals
from memeaudit.workflows.similar import nearest
from tests.support import RED, add_meme, add_person, rows


def test_tags_are_added_once_listed_by_use_and_removed(workspace, owner):
    first, second = add_meme(workspace), add_meme(workspace)
    assert tags.add(workspace, owner, [first], "Sarcasm ") == 1
    assert tags.add(workspace, owner, [first, second, 999], "sarcasm") == 1
    tags.add(workspace, owner, [second], "a symbol")
    assert tags.names(workspace, owner) == ["sarcasm", "a symbol"]
    assert tags.remove(workspace, owner, "sarcasm", meme_key=first) == [first]
    assert (tags.of(workspace, owner, first), tags.of(workspace, owner, second)) == ([], ["a symbol", "sarcasm"])
    erasure.erase(workspace, owner, keys=[second])
    assert rows(workspace, Tag) == []


def test_bad_tags_and_moderators_are_refused(workspace, owner):
    key = add_meme(workspace)
    for name in (" ", "x" * 61):
        with pytest.raises(UserError, match="at most 60"):
            tags.add(workspace, owner, [key], name)
    with pytest.raises(Forbidden):
        tags.add(workspace, add_person(workspace, "mo"), [key], "sarcasm")


def test_search_keeps_to_the_filter_and_out_of_quarantine(workspace, owner, monkeypatch):
    monkeypatch.setattr(nearest, "_VECTORS_AT_ONCE", 2)
    monkeypatch.setattr(search, "NEAREST", 2)
    captions = ["my monday", "look today", "hate vermin", "kitten coffee", "all love"]
    keys = [add_meme(workspace, caption, source="a") for caption in captions]
    add_meme(workspace, "kitten coffee", source="b", picture=RED)
    hidden = add_meme(workspace, "Kitten  coffee", source="a", picture=(0, 0, 200))
    backlog.score_all(workspace)
    referrals.quarantine(workspace, owner, hidden)
    assert search.by_words(workspace, owner, MemeFilter(sources=("a",), text="COFFEE kitten")) == [keys[3]]

    jobs.run(workspace, job := search.request_meaning(workspace, owner, "kitten coffee"))
    found = search.by_meaning(workspace, owner, job, MemeFilter(sources=("a",)))
    assert (found[0], len(found), set(found) < set(keys)) == (keys[3], 2, True)
    with pytest.raises(NotFound):
        search.by_meaning(workspace, add_person(workspace, "ria", "researcher"), job, MemeFilter())
