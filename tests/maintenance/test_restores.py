"""What a restore must not undo, and what a restored copy must not touch."""

import base64
import shutil

import pytest

from memeaudit.db import copying
from memeaudit.db.tables.activity import Job
from memeaudit.db.tables.readings import PictureReading
from memeaudit.formats import archives
from memeaudit.interfaces.api.bodies import LARGEST_NUMBER, Submission
from memeaudit.workflows.alerts import destinations, subscriptions
from memeaudit.workflows.alerts.sending import AlertChannel
from memeaudit.workflows.background import outbox
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.ingest import store_meme
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.maintenance.check import damage
from memeaudit.workflows.maintenance.restore import restore
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.platforms import calls, tokens, webhooks
from memeaudit.workflows.platforms.sending import WebhookChannel
from memeaudit.workflows.progress import silent
from memeaudit.workflows.review import referrals
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.storage.backup import back_up
from memeaudit.workflows.team import accounts, logins
from memeaudit.workflows.workspace import Workspace
from tests.api.receiver import Receiver, later, pass_undo_time
from tests.formats.media import page, video
from tests.support import PASSWORD, RED, add_accounts, add_meme, png, rows, stored
from tests.team.test_erasure import files_holding

on_sqlite = pytest.mark.databases("sqlite")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.tar"


@pytest.fixture
def restored(workspace, file):
    """Restores over the workspace, or into `root`, and opens the result."""
    opened = [workspace]

    def do(root=None, **options):
        for each in opened:
            each.engine.dispose()
        restore(root or workspace.root, file, replace=True, **options)
        opened.append(Workspace(root or workspace.root))
        return opened[-1]

    yield do
    for each in opened:
        each.engine.dispose()


class Platform:
    """It follows the cursor, and keeps each meme's event with the highest number."""

    def __init__(self, workspace):
        self.secret, self.cursor, self.known = tokens.add(workspace, workspace.owner, "forum"), 0, {}

    def labels(self, workspace):
        pass_undo_time(workspace)
        answer = calls.decisions(workspace, tokens.identify(workspace, self.secret), cursor=self.cursor, limit=100)
        self.cursor = answer.cursor
        for data in (event.data for event in answer.events):
            if data.id not in self.known or data.number > self.known[data.id].number:
                self.known[data.id] = data
        return {id: data.label for id, data in self.known.items()}


def ruin(workspace):
    workspace.engine.dispose()
    (workspace.root / "memeaudit.db").write_bytes(b"ruined" * 1000)


@pytest.mark.parametrize("ruined", [False, True])
def test_a_platform_ends_with_the_true_labels(workspace, database, owner, file, restored, ruined):
    if ruined and database:
        pytest.skip("It ruins a file.")
    platform = Platform(workspace)
    a, b, c = (add_meme(workspace, source="forum", id=id) for id in "abc")
    back_up(workspace, file)
    for key in (a, b, add_meme(workspace, source="forum", id="late")):
        decide(workspace, owner, key, Verdict.HATEFUL)
    assert platform.labels(workspace) == {"a": 1, "b": 1, "late": 1}
    if ruined:
        ruin(workspace)

    again = restored()
    late = add_meme(again, source="forum", id="late")
    for key in (b, c, *[late] * ruined):
        decide(again, owner, key, Verdict.NOT_HATEFUL)
    assert platform.labels(again) == {"a": None, "b": 0, "c": 0, "late": 0 if ruined else None}
    assert platform.cursor <= LARGEST_NUMBER
    assert platform.labels(restored()) == {"a": None, "b": None, "c": None, "late": 0 if ruined else None}


def test_what_was_hidden_since_the_backup_stays_hidden(workspace, owner, file, restored):
    caller = tokens.identify(workspace, tokens.add(workspace, owner, "forum"))
    erased = add_meme(workspace, "zebra", picture=RED)
    quarantined, deleted, kept = (add_meme(workspace, source="forum", id=id, picture=(0, 0, ord(id))) for id in "qdk")
    back_up(workspace, file)
    came_and_went = add_meme(workspace, "zebra again", source="forum", id="went")
    late = add_meme(workspace, "late", picture=(1, 2, 3))
    last = add_meme(workspace)
    referrals.quarantine(workspace, owner, erased)
    erasure.erase(workspace, owner, keys=[erased, came_and_went])
    for key in (quarantined, late):
        referrals.quarantine(workspace, owner, key)
    calls.withdraw(workspace, caller, "d")

    for _ in range(2):
        again = restored()
        states = [
            (stored(again, key).removed, stored(again, key).quarantined) for key in (erased, quarantined, deleted, kept)
        ]
        assert states == [("erased", True), (None, True), ("withdrawn", False), (None, False)]
        assert files_holding(again, b"zebra") == files_holding(again, png(RED)) == list(damage(again)) == []
        with pytest.raises(UserError, match="not stored again"):
            calls.submit(again, caller, calls.MemeRecord(id="went", caption="zebra again"))
        assert stored(again, repost := add_meme(again, "late", picture=(1, 2, 3))).quarantined
        assert repost > last
    assert stored(again, add_meme(again, "under other words", picture=RED)).quarantined


def test_a_quarantine_does_not_spread_to_the_picture_that_its_meme_had_before(workspace, owner, file, restored):
    edited, bystander = (add_meme(workspace, source="forum", id=id) for id in "eb")
    back_up(workspace, file)
    store_meme(workspace, owner, "forum", calls.MemeRecord("e", "new words", png(RED)), update=True)
    referrals.quarantine(workspace, owner, edited)
    for _ in range(2):
        again = restored()
        keys = (edited, add_meme(again, picture=RED), bystander, add_meme(again))
        assert [stored(again, key).quarantined for key in keys] == [True, True, False, False]


@on_sqlite
def test_no_job_comes_out_of_a_backup(workspace, owner, file, restored, tmp_path):
    back_up(workspace, plain := tmp_path / "plain.tar")
    erasure.start(workspace, owner, older_than_days=0)
    copying.copy_to_file(workspace.engine, with_job := tmp_path / "with-job.db", silent)
    with archives.writing(file) as archive:
        for name, content in archives.entries(plain):
            archive.add(name, with_job.read_bytes() if name == "memeaudit.db" else content.read())
    assert rows(restored(), Job) == []


@on_sqlite
def test_a_video_goes_through_the_api_a_restore_and_an_erasure(workspace, owner, file, restored, tmp_path):
    clip = video([page((20, 20, text), size=(320, 120)) for text in ["ZEBRA FIRST"] * 3 + ["OKAPI LATER"] * 3], rate=2)
    caller = tokens.identify(workspace, tokens.add(workspace, owner, "forum"))
    calls.submit(workspace, caller, Submission(id="clip", picture=base64.b64encode(clip).decode()).record())
    backlog.score_all(workspace)
    before, [reading] = calls.report(workspace, caller, "clip"), rows(workspace, PictureReading)
    assert (before.caption, before.score is None) == ("ZEBRA FIRST OKAPI LATER", False)
    snapshots = [scene["snapshot"] for scene in reading.content["scenes"]]
    # A part of each, as the database cuts a long value into pages.
    traces = [clip, b"ZEBRA", b"OKAPI", *(snapshot[-60:].encode() for snapshot in snapshots)]
    assert len(snapshots) == 2 and all(files_holding(workspace, trace) for trace in traces)
    back_up(workspace, file)

    copy = restored(tmp_path / "copy")
    assert (calls.report(copy, caller, "clip"), copy.pictures.get(reading.sha256)) == (before, clip)
    assert [each.content for each in rows(copy, PictureReading)] == [reading.content]
    erasure.erase(again := restored(), owner, older_than_days=0)
    assert [files_holding(again, trace) for trace in traces] == [[]] * len(traces)
    again = restored()
    assert [files_holding(again, trace) for trace in traces] == [[]] * len(traces)


def test_access_stays_as_it_is_now(workspace, owner, file, restored):
    add_accounts(workspace, ana="moderator", ben="lead")
    revoked, login = tokens.add(workspace, owner, "forum"), logins.log_in(workspace, "admin", PASSWORD)
    removed, _ = webhooks.add(workspace, owner, "http://127.0.0.1/old")
    back_up(workspace, file)
    tokens.revoke(workspace, owner, "forum")
    new = tokens.add(workspace, owner, "chat")
    webhooks.remove(workspace, owner, removed)
    webhooks.add(workspace, owner, "http://127.0.0.1/new")
    logins.log_out(workspace, login)
    accounts.change(workspace, owner, "ana", disabled=True)
    accounts.set_password(workspace, owner, "ben", "another password")

    again = restored()
    assert (tokens.identify(again, revoked), tokens.identify(again, new).source) == (None, "chat")
    assert [(each.url, each.state) for each in webhooks.list_webhooks(again, owner)] == [
        ("http://127.0.0.1/new", "active")
    ]
    assert logins.identify(again, login, private=False) is None
    for name in ("ana", "ben"):
        with pytest.raises(UserError, match="wrong"):
            logins.log_in(again, name, PASSWORD)


@on_sqlite
def test_erasure_and_revocation_outlast_a_ruined_database(workspace, owner, file, restored):
    key, secret = add_meme(workspace, "zebra", picture=RED), tokens.add(workspace, owner, "forum")
    back_up(workspace, file)
    erasure.erase(workspace, owner, keys=[key])
    tokens.revoke(workspace, owner, "forum")
    ruin(workspace)
    again = restored()
    assert (stored(again, key).removed, tokens.identify(again, secret)) == ("erased", None)
    assert files_holding(again, b"zebra") == files_holding(again, png(RED)) == []


@on_sqlite
def test_a_copy_sends_nothing_even_with_the_key(workspace, owner, file, restored, tmp_path):
    with Receiver() as receiver:
        _, secret = webhooks.add(workspace, owner, receiver.url)
        subscriptions.subscribe(workspace, owner)
        destinations.set_destination(
            workspace, owner, owner, receiver.url.replace("http", "json"), address="http://a.test"
        )
        decide(workspace, owner, add_meme(workspace), Verdict.HATEFUL)
        pass_undo_time(workspace)
        back_up(workspace, file)
        (copy := tmp_path / "copy").mkdir()
        shutil.copy(workspace.root / "secret.key", copy)
        for _ in range(2):
            again = restored(copy)
            pass_undo_time(again)
            assert not outbox.send_next(again, WebhookChannel, 1, at=later(60))
            with again.read() as db:
                assert db.scalars(AlertChannel.open_targets).all() == []

        webhooks.resume(again, owner, 1)
        assert outbox.send_next(again, WebhookChannel, 1, at=later(60))
        assert [event["data"]["label"] for event in receiver.verified(secret)] == [1]
        destinations.send_test(again, owner, owner)
        assert destinations.own(again, owner).state == "active"


@on_sqlite
def test_a_copy_never_shares_the_pictures_in_s3(workspace, bucket, file, run_in, tmp_path, monkeypatch):
    add_meme(workspace, id="m")
    workspace.engine.dispose()
    run_in(workspace.root, "move", "--pictures", bucket)
    run_in(workspace.root, "backup", file, "--no-pictures")
    run_in(tmp_path / "trial", "restore", file)
    monkeypatch.setenv("MEMEAUDIT_PICTURES_URL", bucket)
    assert "another workspace's" in run_in(tmp_path / "trial", "erase", "m", "--yes", exits=1)
    assert "--take-over" in run_in(tmp_path / "new", "restore", file, exits=1)
    run_in(tmp_path / "new", "restore", file, "--take-over")
    run_in(tmp_path / "new", "check")
