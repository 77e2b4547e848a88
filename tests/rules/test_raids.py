"""Many copies of one meme cost a person one card, and the last costs no more than the first."""

import pytest
from sqlalchemy import event

from memeaudit.db.tables.memes import CaptionOrigin, Meme
from memeaudit.db.tables.platforms import Event
from memeaudit.formats.datasets import MemeRecord
from memeaudit.formats.scenes import MediaReading, SceneReading
from memeaudit.workflows.ingest import store_meme
from memeaudit.workflows.pipeline import backlog, reading
from memeaudit.workflows.platforms import events
from memeaudit.workflows.review import deciding, queue
from tests.pairs.scenes import scene
from tests.support import RED, png, rows, stored


@pytest.fixture
def post(workspace, owner, monkeypatch):
    monkeypatch.setattr(reading, "read_part", lambda *_: MediaReading([SceneReading("go home")]))
    events.set_undo_seconds(workspace, owner, 0)

    def store(name, caption=None, **fields):
        return store_meme(workspace, owner, "forum", MemeRecord(str(name), caption, **{"picture": png()} | fields)).key

    return store


def test_identical_files_are_one_card_before_during_and_after_their_reading(workspace, owner, post):
    copies = [post(number) for number in range(3)]
    others = [post("other post", post="so true"), post("other file", picture=png(RED)), post("no caption", "")]
    dealt = []
    while cards := queue.lease(workspace, owner, "tab", queue.QueueChoice(order=queue.QueueOrder.OLDEST)).cards:
        dealt.append(key := cards[0][0].key)
        deciding.decide(workspace, owner, key, deciding.Verdict("hateful" if key in copies else "not_hateful"))
    assert dealt == [copies[0], *others]

    copies.append(post("before the reading"))
    assert reading.run_ocr(workspace, copies[1]).caption == "go home"
    copies.append(post("after the reading"))
    found = {(meme.caption_origin, meme.label) for meme in rows(workspace, Meme, Meme.key.in_(copies))}
    assert found == {(CaptionOrigin.OCR, 1)}
    assert [stored(workspace, key).label for key in others] == [0, 0, 0]
    assert stored(workspace, post("unseen", post="they all must")).label is None


def test_a_verdict_stays_with_the_unread_copies_of_an_edited_meme(workspace, owner, post):
    seen, copy = post("seen"), post("copy")
    deciding.decide(workspace, owner, seen, deciding.Verdict.HATEFUL)
    store_meme(workspace, owner, "forum", MemeRecord("seen", None, post="I disagree"), update=True)
    reading.run_ocr(workspace, copy)
    assert [stored(workspace, key).label for key in (seen, copy)] == [None, 1]


def test_copies_that_are_indexed_together_find_each_other(workspace, post):
    files = [scene(1, form="PNG"), scene(2), scene(1, form="JPEG")]
    keys = [post(number, "same", picture=file) for number, file in enumerate(files)]
    backlog.index_all(workspace)
    first, other, copy = (stored(workspace, key).repost_key for key in keys)
    assert first == copy != other


def test_a_repost_loads_no_more_of_its_group_as_that_grows(workspace, owner, post):
    deciding.decide(workspace, owner, post("seen", "go home"), deciding.Verdict.OTHER_VIOLATION)
    events.announce(workspace)
    loaded, counts = [], []

    def note(meme, _context):
        loaded.append(meme.key)

    event.listen(Meme, "load", note)
    try:
        for number in range(6):
            loaded.clear()
            post(number, "go home")
            events.announce(workspace)
            counts.append(len(loaded))
    finally:
        event.remove(Meme, "load", note)
    assert len(set(counts)) == 1
    assert [each.standing["verdict"] for each in rows(workspace, Event)] == ["other_violation"] * 7
