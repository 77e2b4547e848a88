import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, text

from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import CaptionOrigin, Meme, Status
from memeaudit.db.tables.readings import REPORTED
from memeaudit.db.tables.versions import Explanation, Prediction, VersionKind
from memeaudit.formats.pictures import preview
from memeaudit.formats.scenes import read_part
from memeaudit.workflows import memes
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.memes import pictures
from memeaudit.workflows.models import versions
from memeaudit.workflows.pipeline import backlog, on_demand, reading, runner
from memeaudit.workflows.review import cards, queue
from tests.data.files import encoded, write
from tests.formats.media import long_screenshot, page, panning, video
from tests.support import RED, add_meme, forget_reading, rows, stored


def add_version(workspace, name):
    shutil.copytree(workspace.ensembles / "starter", workspace.ensembles / name)
    owner = workspace.owner
    with workspace.write() as db:
        return versions.add(
            db,
            owner,
            VersionKind.TRAINED,
            folder=name,
            threshold=0.5,
            abilities=versions.active(db).abilities,
            name=name,
        )


def test_score_and_status(workspace, run):
    hateful, benign = add_meme(workspace, "vermin filth", picture=RED), add_meme(workspace, "kitten love")
    add_meme(workspace, "no picture", picture=None)
    add_meme(workspace, "")
    assert (run("score").stdout, run("score").stdout) == ("Scored 4 memes.\n", "Scored 0 memes.\n")
    assert stored(workspace, hateful).score > stored(workspace, benign).score
    counts = json.loads(run("status", "--json").stdout)
    assert [counts[name] for name in ("memes", "scored", "decisions", "pairs")] == [4, 4, 0, 0]


def test_a_missing_picture_stops_only_its_own_meme(workspace, run):
    broken, fine = add_meme(workspace, picture=RED), add_meme(workspace)
    data = workspace.pictures.get(sha256 := stored(workspace, broken).picture_sha256)
    workspace.pictures.delete(sha256)
    assert "1 not scored: This meme's file is missing" in run("score", exits=1).stderr
    assert (stored(workspace, broken).score, stored(workspace, fine).score is None) == (None, False)
    workspace.pictures.put(data)
    assert run("score").stdout == "Scored 1 memes.\n"


def test_explain_gives_the_predictions_own_score(workspace, run):
    key = add_meme(workspace, "they are vermin", id="7", source="a", picture=RED)
    add_meme(workspace, id="7", source="b")
    assert "a:7, b:7" in run("explain", "7", exits=1).stderr
    explanation = json.loads(run("explain", "a:7", "--json").stdout)
    assert explanation["proba"] == pytest.approx(stored(workspace, key).score, abs=1e-3)
    assert set(explanation["modalities"]) == {"text", "image", "interaction"}
    assert [word["word"] for word in explanation["words"]] == ["they", "are", "vermin"]
    assert all(0 <= edge <= 1 for region in explanation["regions"] for edge in region["box"])
    assert "vermin" in run("explain", "a:7").stdout


def test_nothing_stale_is_shown_after_a_caption_is_fixed(workspace, owner):
    key = add_meme(workspace, "kitten")
    on_demand.explain(workspace, owner, key)
    before = stored(workspace, key)
    memes.fix_caption(workspace, owner, key, "vermin")
    runner.score_memes(workspace, versions.find(workspace), [before])  # A worker that read it before the fix.
    view = memes.view(workspace, owner, key)
    assert (view.prediction, view.explanation, stored(workspace, key).scored) == (None, None, False)
    with pytest.raises(UserError, match="at most"):
        memes.fix_caption(workspace, owner, key, "x" * 100_000)


def test_the_worker_explains_held_cards_before_the_head_of_the_queue(workspace, owner):
    oldest = [add_meme(workspace, f"kitten {word}", sample_draw=1) for word in ("the", "all")]
    head = add_meme(workspace, "vermin", picture=RED)
    add_meme(workspace, label=1)
    backlog.score_all(workspace)
    queue.lease(workspace, owner, "tab", queue.QueueChoice(order=queue.QueueOrder.OLDEST))
    for ahead, expected in [(0, oldest), (9, [*oldest, head])]:
        while backlog.explain_next(workspace, ahead=ahead):
            pass
        assert sorted(each.meme_key for each in rows(workspace, Explanation)) == expected


def test_activation_rescores_undecided_memes_first_and_leaves_an_open_card_alone(workspace, owner):
    add_meme(workspace, label=1)
    waiting = add_meme(workspace)
    backlog.score_all(workspace)
    starter, new = versions.find(workspace), add_version(workspace, "new")
    versions.activate(workspace, owner, "new")
    backlog.score_slice(workspace, limit=1)
    assert [each.meme_key for each in rows(workspace, Prediction, Prediction.version_key == new.key)] == [waiting]
    hand = queue.lease(workspace, owner, "tab", queue.QueueChoice())
    for on_screen, version in [({waiting: starter.key}, starter), ({}, new)]:
        assert (
            cards.build_cards(workspace, owner, hand, policy_key=1, on_screen=on_screen)[0].shown.version_key
            == version.key
        )


def test_the_card_on_screen_is_scored_before_older_memes(workspace, owner):
    *_, second, first = (add_meme(workspace) for _ in range(4))
    queue.lease(workspace, owner, "tab", queue.QueueChoice(), held=[first, second])
    backlog.score_slice(workspace, limit=1)
    assert [each.meme_key for each in rows(workspace, Prediction)] == [first]


def add_unread(workspace, caption, picture, **columns):
    forget_reading(workspace, key := add_meme(workspace, caption, picture=picture, **columns))
    return key


def test_print_is_read_once_under_a_given_caption_but_a_labelled_sets_caption_is_trusted(workspace, monkeypatch):
    trusted = add_unread(workspace, "kitten", encoded(page((20, 20, "something else"))), label=0)
    picture = encoded(page((20, 20, "vermin filth")))
    given = add_unread(workspace, "kitten", picture)
    pending = add_unread(workspace, "", picture, caption_origin=CaptionOrigin.PENDING)
    files_read = []
    monkeypatch.setattr(reading, "read_part", lambda data, so_far: files_read.append(data) or read_part(data, so_far))
    backlog.score_all(workspace)
    assert files_read == [picture]
    printed = {each.meme_key: each.printed for each in rows(workspace, Prediction)}
    assert printed == {trusted: None, given: "vermin filth", pending: None}
    assert [stored(workspace, key).caption for key in (given, pending)] == ["kitten", "vermin filth"]


def test_a_worker_scores_other_memes_between_the_parts_of_a_long_file(workspace):
    long = add_unread(workspace, "", long_screenshot(), caption_origin=CaptionOrigin.PENDING)
    ordinary = add_meme(workspace)
    for _ in range(2):
        backlog.score_slice(workspace, limit=1, worker="one")
    assert [stored(workspace, key).scored for key in (long, ordinary)] == [False, True]
    assert [backlog.read_slice(workspace, worker=name) for name in ("two", "one", "one")] == [1, 1, 0]
    assert (stored(workspace, long).caption, stored(workspace, long).scored) == (
        "FIRST LINE ON THE SEAM LAST LINE",
        True,
    )


def test_a_command_finishes_what_a_worker_began(workspace, run):
    long = add_unread(workspace, "kitten", long_screenshot())
    backlog.score_slice(workspace, worker="one")
    assert run("score").stdout == "Scored 1 memes.\n"
    assert "LAST LINE" in rows(workspace, Prediction, Prediction.meme_key == long)[0].printed


def test_a_reported_meme_is_scored_before_older_ones(workspace):
    *_, reported, _ = (add_meme(workspace, reports=reports) for reports in (0, 0, 1, 0))
    backlog.score_slice(workspace, limit=1)
    assert [each.meme_key for each in rows(workspace, Prediction)] == [reported]


@pytest.mark.databases("sqlite")
def test_reported_memes_are_found_by_their_index(workspace):
    query = select(Meme).where(~Meme.scored, visible(), Meme.status == Status.OPEN, REPORTED)
    with workspace.read() as db:
        sql = query.compile(workspace.engine, compile_kwargs={"literal_binds": True})
        assert "ix_memes_reported_to_score" in str(db.execute(text(f"EXPLAIN QUERY PLAN {sql}")).all())


def test_a_video_is_imported_scored_and_exported_as_it_came(workspace, run, tmp_path):
    data = video([panning(0, "WAIT FOR IT" * (step == 2)) for step in range(4)], loudness=0.3)
    run("import", write(tmp_path / "clips", {"clip.mp4": data}))
    run("score")
    (meme,) = rows(workspace, Meme)
    assert (meme.caption, meme.unread, meme.flagged) == ("WAIT FOR IT", ["sound"], True)
    run("export", "memes", "-o", tmp_path / "memes.zip")
    with zipfile.ZipFile(tmp_path / "memes.zip") as bundle:
        assert [bundle.read(name) for name in bundle.namelist() if name.endswith(".mp4")] == [data]


def test_a_preview_is_made_once_for_all_who_ask(workspace, monkeypatch):
    sha256, made = stored(workspace, add_meme(workspace)).picture_sha256, []
    monkeypatch.setattr(pictures, "preview", lambda data, **size: made.append(size) or preview(data, **size))
    answers = ThreadPoolExecutor(4).map(lambda _: memes.picture_preview(workspace, sha256, longest=50), range(4))
    assert (len(set(answers)), len(made)) == (1, 1)


def test_score_explains_as_many_memes_as_it_is_asked_to(workspace, run):
    for number in range(3):
        add_meme(workspace, f"some words {number}", id=f"m{number}")
    run("score")
    assert not rows(workspace, Explanation)
    run("score", "--explain", 2)
    first = queue.peek(workspace, workspace.owner, 2)
    assert {each.meme_key for each in rows(workspace, Explanation)} == {meme.key for meme in first}
