"""A quarantine holds for the picture, whatever text it comes with and whenever it comes."""

import pytest

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.platforms import Event
from memeaudit.formats.datasets import MemeRecord
from memeaudit.workflows.errors import Forbidden
from memeaudit.workflows.ingest import store_meme
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.platforms import events
from memeaudit.workflows.review import referrals
from tests.pairs.scenes import scene
from tests.support import add_person, rows

SIZE = (1000, 940)
PICTURE, OTHER = scene(1, size=SIZE), scene(2)


@pytest.fixture
def send(workspace, owner):
    def post(meme_id, picture=PICTURE, caption=None):
        record = MemeRecord(meme_id, caption or meme_id, picture)
        return store_meme(workspace, owner, "forum", record, update=True).key

    return post


def hidden(workspace):
    return {meme.id for meme in rows(workspace, Meme, Meme.quarantined, Meme.removed.is_(None))}


def test_it_holds_for_the_file_and_its_copies_under_any_text_until_it_is_ended(workspace, owner, send):
    events.set_undo_seconds(workspace, owner, 0)
    send("same file"), send("copy", scene(1, size=(500, 470), form="JPEG")), send("other", OTHER, "first")
    first = send("first")
    backlog.index_all(workspace)
    referrals.quarantine(workspace, owner, first)
    send("late")
    assert hidden(workspace) == {"first", "same file", "copy", "late"}
    marked = send("marked", scene(1, size=SIZE, small_print="a few small words"))
    backlog.index_all(workspace)
    events.announce(workspace)
    assert len(rows(workspace, Event, Event.type == "meme.quarantined")) == len(hidden(workspace)) == 5
    referrals.release(workspace, owner, marked)
    send("later still")
    assert hidden(workspace) == set()


def test_a_copy_that_is_quarantined_before_it_is_compared_takes_its_original_along(workspace, owner, send):
    send("original")
    referrals.quarantine(workspace, owner, send("copy", scene(1, size=SIZE, form="JPEG")))
    backlog.index_all(workspace)
    assert hidden(workspace) == {"original", "copy"}


def test_it_outlives_the_erasure_of_the_meme(workspace, owner, send):
    referrals.quarantine(workspace, owner, first := send("first"))
    erasure.erase(workspace, owner, keys=[first])
    send("again")
    assert hidden(workspace) == {"again"}


def test_an_edit_neither_ends_it_nor_carries_it_to_another_picture(workspace, owner, send):
    referrals.quarantine(workspace, owner, first := send("first"))
    send("innocent", OTHER, "first"), send("first", OTHER), send("old picture")
    assert hidden(workspace) == {"first", "old picture"}
    referrals.release(workspace, owner, first)
    assert hidden(workspace) == {"old picture"}
    send("innocent", PICTURE)
    assert hidden(workspace) == {"old picture", "innocent"}


def test_without_a_picture_it_holds_for_the_same_text(workspace, owner, send):
    referrals.quarantine(workspace, owner, send("first", None, "some words"))
    send("repost", None, "Some words"), send("other", None), send("pictured", OTHER, "some words")
    assert hidden(workspace) == {"first", "repost"}


def test_a_new_one_waits_for_a_lead_until_it_is_kept(workspace, owner, send):
    ana, keys = add_person(workspace, "ana"), [send("first"), send("same file"), send("other", OTHER)]
    for key in keys[1:]:
        referrals.quarantine(workspace, ana, key)
    assert referrals.count_new_quarantines(workspace, owner) == 3
    for leads_only in (referrals.count_new_quarantines, lambda *by: referrals.keep_in_quarantine(*by, keys[0])):
        with pytest.raises(Forbidden):
            leads_only(workspace, ana)
    referrals.keep_in_quarantine(workspace, owner, keys[0])
    assert [meme.id for meme in referrals.new_quarantines(workspace, owner, limit=9)] == ["other"]
    assert len(hidden(workspace)) == 3
