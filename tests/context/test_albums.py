"""A post's several pictures are read, scored, hidden, erased and exported together."""

import json
import zipfile
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memeaudit.db.tables.memes import AlbumPart, Meme, Picture
from memeaudit.formats.datasets import MemeRecord
from memeaudit.formats.errors import InputError
from memeaudit.formats.pictures import albums, inspect_picture
from memeaudit.formats.scenes import read_media
from memeaudit.workflows import memes
from memeaudit.workflows.ingest import ImportOutcome, store_meme
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.maintenance.restore import restore
from memeaudit.workflows.models import loading
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.review import referrals
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.storage.backup import back_up
from memeaudit.workflows.storage.store import hash_of
from memeaudit.workflows.workspace import Workspace
from tests.coverage.test_whole_meme import Diluted
from tests.formats.media import animation, page
from tests.pairs.scenes import scene
from tests.support import BLUE, RED, png, rows, stored

on_sqlite = pytest.mark.databases("sqlite")
A, B, C, D = (png(BLUE, (90 + number, 70)) for number in range(4))


@pytest.fixture
def send(workspace, owner):
    def post(meme_id, first, *more, label=None, update=False):
        record = MemeRecord(meme_id, "words", first, label=label, more_pictures=more)
        return store_meme(workspace, owner, "forum", record, update=update)

    return post


@given(st.lists(st.tuples(st.integers(1, 20_000), st.integers(1, 20_000)), min_size=2, max_size=20))
def test_each_picture_has_a_place_of_its_own_on_the_sheet(sizes):
    _, boxes = albums.layout(sizes)
    assert len(boxes) == len(sizes)
    assert all(0 <= x1 < x2 <= 1 and 0 <= y1 < y2 <= 1 for x1, y1, x2, y2 in boxes)
    assert all(one[2] <= other[0] or one[3] <= other[1] for one, other in combinations(boxes, 2))


@given(st.integers(0, 400), st.integers(0, 255))
def test_a_changed_album_is_read_or_refused(place, byte):
    packed = bytearray(albums.pack([A, B]))
    packed[-place] = byte
    try:
        assert inspect_picture(bytes(packed)).frames == 2
    except InputError as error:
        assert str(error).endswith(".")


@on_sqlite
def test_a_bad_picture_is_named_and_nothing_is_stored(workspace, send):
    with pytest.raises(InputError, match="Picture 2: The picture is cut short"):
        send("bad", A, scene(1)[:-900], C)
    with pytest.raises(InputError, match="21 pictures; the limit is 20"):
        send("many", *[A] * 21)
    assert not (rows(workspace, Meme) or workspace.pictures.holds_files())


def test_an_animation_among_them_is_read_scene_by_scene():
    frames = [page((40, 40, "FIRST WORDS")), page((40, 200, "LATER LINE"))]
    reading = read_media(albums.pack([A, animation(frames, duration=500)]))
    assert [(each.picture, each.text) for each in reading.scenes] == [(0, ""), (1, "FIRST WORDS"), (1, "LATER LINE")]


@on_sqlite
@pytest.mark.parametrize("label", [None, 1])
def test_the_last_picture_can_give_the_score(workspace, owner, send, monkeypatch, label):
    monkeypatch.setattr(loading, "open_model", lambda workspace, version: Diluted())
    key = send("post", A, png(RED), label=label).key
    backlog.score_all(workspace)
    view = memes.view(workspace, owner, key)
    assert view.score == 0.97
    assert view.prediction.counted["box"] == list(albums.layout([(90, 70), (96, 72)])[1][1])


@on_sqlite
def test_a_verdict_passes_only_to_a_post_with_all_the_same_pictures(workspace, owner, send):
    decide(workspace, owner, send("first", A, B).key, Verdict.NOT_HATEFUL)
    later = [send("same", A, B), send("more", A, B, C), send("other", A, C), send("fewer", A)]
    backlog.index_all(workspace)
    assert [stored(workspace, each.key).label for each in later] == [0, None, None, None]
    assert [send("first", A, B).outcome, send("first", A, C).outcome] == ["unchanged", ImportOutcome.CONFLICT]
    assert stored(workspace, send("first", A, D, update=True).key).label is None


def hidden(workspace):
    return {meme.id for meme in rows(workspace, Meme, Meme.quarantined)}


def test_a_quarantine_holds_for_each_picture_and_spreads_no_further(workspace, owner, send):
    send("a alone", A), send("b and c", B, C), send("c alone", C)
    referrals.quarantine(workspace, owner, first := send("first", A, B).key)
    send("late", D, A), send("d alone", D)
    assert hidden(workspace) == {"first", "a alone", "b and c", "late"}
    referrals.quarantine(workspace, owner, send("c alone", C).key)
    referrals.release(workspace, owner, first)
    assert hidden(workspace) == {"b and c", "c alone"}


@on_sqlite
def test_a_quarantine_finds_a_saved_copy_among_other_pictures(workspace, owner, send):
    referrals.quarantine(workspace, owner, send("first", scene(1)).key)
    send("tucked in", scene(2), scene(1, form="JPEG")), send("other", scene(2), scene(3))
    backlog.index_all(workspace)
    assert hidden(workspace) == {"first", "tucked in"}


def test_erasure_takes_each_picture_that_nobody_else_shows(workspace, owner, send):
    gone, single, sharing = send("gone", A, B, C).key, send("single", B).key, send("sharing", C, D).key
    assert list(erasure.reposts(workspace, owner, keys=[gone])) == [single, sharing]
    erasure.erase(workspace, owner, keys=[gone])
    left = {hash_of(file) for file in (B, C, D, albums.pack([C, D]))}
    assert {file.name for file in workspace.root.glob("pictures/*/*")} == left
    assert {picture.sha256 for picture in rows(workspace, Picture)} == left


@on_sqlite
def test_a_backup_holds_them_and_a_restore_keeps_a_newer_quarantine(workspace, owner, send, tmp_path):
    send("early", A, B)
    back_up(workspace, file := tmp_path / "backup.tar")
    restore(tmp_path / "copy", file)
    assert Workspace(tmp_path / "copy").pictures.get(hash_of(B)) == B
    referrals.quarantine(workspace, owner, send("late", C, D).key)
    workspace.engine.dispose()
    restore(workspace.root, file, replace=True)
    again = Workspace(workspace.root)
    assert (hidden(again), len(rows(again, AlbumPart))) == ({"late"}, 4)


@on_sqlite
@pytest.mark.parametrize("cell", ["a.png|b.png", '["a.png", "b.png"]', "['a.png', 'b.png']", ["a.png", "b.png"]])
def test_a_row_lists_its_pictures_and_an_export_gives_the_originals(workspace, run, tmp_path, cell):
    (folder := tmp_path / "posts").mkdir()
    (folder / "a.png").write_bytes(A), (folder / "b.png").write_bytes(B)
    posts = [{"id": "whole", "images": cell, "text": "words"}, {"id": "half", "images": ["a.png", "lost.png"]}]
    (folder / "posts.jsonl").write_text("\n".join(map(json.dumps, posts)))
    assert "lost.png" in run("import", folder, exits=1).output
    [meme] = rows(workspace, Meme)
    run("export", "memes", "-o", exported := tmp_path / "out.zip")
    with zipfile.ZipFile(exported) as bundle:
        assert list(map(bundle.read, json.loads(bundle.read("memes.jsonl"))["img"].split("|"))) == [A, B]
    run("import", exported, "--source", "again")
    assert [each.picture_sha256 for each in rows(workspace, Meme)] == [meme.picture_sha256] * 2
