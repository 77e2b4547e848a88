"""With `make test-bluesky` these run against Bluesky's real servers. Otherwise their recorded answers are replayed."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from memeaudit.db.tables.memes import Picture, Removal, Status
from memeaudit.db.tables.reports import ReportReason
from memeaudit.db.tables.review import Appeal, Verdict
from memeaudit.formats.pictures import albums, open_picture
from memeaudit.workflows.connectors import bluesky, connections, downloads
from memeaudit.workflows.connectors.contract import PlatformUnavailable
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.platforms import events
from memeaudit.workflows.review import deciding
from tests.browser.server import MEMEAUDIT
from tests.connectors.driving import Driver
from tests.connectors.network import LABELER, POSTED_AT, Community, running_servers, wait_until
from tests.connectors.tape import Tape, session
from tests.formats.media import page, video
from tests.support import BLUE, RED, png, rows
from tests.team.test_erasure import files_holding

pytestmark = pytest.mark.databases("sqlite")
RECORDING = Path(__file__).with_name("bluesky-answers.jsonl")
SERVERS = os.environ.get("BLUESKY_SERVERS")
_THE_WORKERS_OUTBOX = """
import sys
from datetime import datetime
from pathlib import Path
from memeaudit.workflows.background import outbox
from memeaudit.workflows.connectors import bluesky, sending
from memeaudit.workflows.workspace import Workspace
bluesky.PAGE = 4
outbox.send_next(Workspace(Path(sys.argv[1])), sending.ConnectorChannel, 1, at=datetime.fromisoformat(sys.argv[2]))
"""


@pytest.fixture
def tape(request, tmp_path_factory, monkeypatch):
    @contextmanager
    def opened():
        if not SERVERS:
            yield Tape(recorded=map(json.loads, RECORDING.read_text().splitlines()))
            return
        scratch = tmp_path_factory.mktemp("bluesky")
        with request.getfixturevalue("postgres").database() as url, running_servers(SERVERS, url, scratch) as servers:
            yield Tape(servers=servers)

    with opened() as tape, tape:
        monkeypatch.setenv(downloads.ALLOWED_VARIABLE, tape.url.removeprefix("http://"))
        yield tape
    assert not tape.strays, tape.strays[0]


def options_for(url):
    return ["--server", url, "--directory", url, "--labeler", LABELER]


def test_from_a_report_to_a_label_and_back_through_an_appeal(workspace, owner, run, tape, monkeypatch):
    monkeypatch.setattr(bluesky, "PAGE", 4)
    monkeypatch.setattr(bluesky, "_OVERLAP", timedelta(0))
    people, worker = Community(tape), Driver(workspace)
    author, handle, password = people.gather()
    album = people.post("look at them", [(png(RED), "a red square"), (png(BLUE), "")])
    film = people.post("", (), video([page(size=(64, 48))] * 3))
    harmless, deleted, settled = (people.post(text) for text in ("good morning", "soon gone", "for Ozone"))
    people.report(album, "Rude", "It mocks a religion")
    for post in (album, film, harmless, deleted, settled):
        people.report(post, "Other")

    add = ["connections", "add", "bluesky", handle, *options_for(tape.url)]
    assert "refused the sign-in" in run(*add, stdin="wrong", exits=1).stderr
    assert "is not a labeler" in run(*add[:-2], stdin=password, exits=1).stderr
    run(*add, stdin=password)
    run("connections", "labels", "bluesky", "--group", "religion=extremist")
    assert not files_holding(workspace, password.encode())
    worker.run()
    meme = worker.meme(album["uri"])
    assert (meme.post, meme.author, meme.reports) == ("look at them\nAlt text: a red square", author, 2)
    assert meme.flagged and meme.posted_at == datetime.fromisoformat(POSTED_AT)
    reasons = rows(workspace, ReportReason, ReportReason.meme_key == meme.key)
    assert [each.reason for each in reasons] == ["Rude: It mocks a religion", "Other"]
    pictures = albums.unpack(workspace.pictures.get(meme.picture_sha256))
    assert [open_picture(file).getpixel((0, 0)) for file in pictures] == [RED, BLUE]
    assert rows(workspace, Picture, Picture.sha256 == worker.meme(film["uri"]).picture_sha256)[0].mime == "video/mp4"
    assert worker.view.taken_in == 5

    # A trial only shows what it would do.
    worker.decide(album["uri"], Verdict.HATEFUL, "religion")
    worker.run()
    assert "Label it extremist, and close the report" in run("connections", "show", "bluesky").stdout
    assert people.in_ozone(album) == ["Open", []]
    assert not any(each["sent"] for each in tape.asked)

    # The process dies when Ozone has taken the label, and before it has heard so.
    run("connections", "go-live", "bluesky")
    tape.after_writing = lambda: killed.kill()
    killed = subprocess.Popen([sys.executable, "-P", "-c", _THE_WORKERS_OUTBOX, workspace.root, str(worker.clock)])
    assert killed.wait() == -signal.SIGKILL
    assert people.in_ozone(album) == ["Open", ["Label"]]
    worker.run(61)
    assert people.in_ozone(album) == ["Closed", ["Label", "Acknowledge"]]
    assert people.labels_in_app_view(album) == ["extremist"]

    # Nobody is called until a rate limit ends, and an ended session is replaced.
    worker.fetch()
    verdict = worker.decide(film["uri"], Verdict.HATEFUL)
    worker.decide(harmless["uri"], Verdict.NOT_HATEFUL)
    tape.faults = [(429, {"RateLimit-Reset": str(int(worker.clock.timestamp()) + 40)}, {"error": "RateLimitExceeded"})]
    worker.send()
    calls = len(tape.asked)
    worker.run(30)
    assert (len(tape.asked), worker.view.state, worker.view.waiting) == (calls, "failing", 2)
    assert "rate limit" in run("connections", "list").stdout
    tape.faults = [(400, {}, {"error": "ExpiredToken", "message": "Token has expired"})]
    worker.run()
    assert people.in_ozone(harmless) == ["Closed", ["Acknowledge"]]
    assert people.labels_in_app_view(film) == ["intolerant"]

    deciding.undo(workspace, owner, verdict.uuid)
    worker.run()
    assert people.labels_in_app_view(film) == []
    assert people.in_ozone(film) == ["Escalated", ["Label", "Acknowledge", "Label", "Escalate"]]

    people.delete(deleted)
    people.close_in_ozone(settled)
    people.report(album, "Appeal", "It is my own religion")
    worker.run(300)
    assert [worker.meme(post["uri"]).removed for post in (deleted, settled, film)] == [Removal.WITHDRAWN] * 2 + [None]
    assert people.in_ozone(deleted) == ["Closed", ["Acknowledge"]]
    assert [each.reason for each in rows(workspace, Appeal)] == ["It is my own religion"]
    assert worker.meme(album["uri"]).status == Status.APPEALED
    assert people.in_ozone(album)[0] == "Escalated and appealed"

    worker.decide(album["uri"], Verdict.NOT_HATEFUL, ruling=True)
    worker.run()
    assert people.labels_in_app_view(album) == []
    assert people.in_ozone(album) == ["Closed", ["Label", "Acknowledge", "Label", "ResolveAppeal", "Acknowledge"]]
    assert (worker.view.state, worker.view.waiting, tape.left) == ("active", 0, [])
    if SERVERS and os.environ.get("RECORD"):
        RECORDING.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in tape.entries))


@pytest.mark.skipif(not SERVERS, reason="A whole worker keeps no order, so it cannot be replayed")
def test_a_whole_worker_is_killed_on_the_way(workspace, owner, run, tape):
    @contextmanager
    def working():
        process = subprocess.Popen([*MEMEAUDIT, "worker", "--workspace", workspace.root], start_new_session=True)
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    people, seen = Community(tape), Driver(workspace)
    _, handle, password = people.gather()
    events.set_undo_seconds(workspace, owner, 1)
    run("connections", "add", "bluesky", handle, *options_for(tape.url), stdin=password)
    run("connections", "go-live", "bluesky")
    with working() as first:
        wait_until(lambda: seen.view.polled_at)
        people.report(post := people.post("look at them", [(png(RED), "")]), "Rude")
        wait_until(lambda: seen.view.taken_in)
        tape.after_writing = lambda: os.killpg(first.pid, signal.SIGKILL)
        seen.decide(post["uri"], Verdict.HATEFUL)
        first.wait(240)
    assert people.in_ozone(post) == ["Open", ["Label"]]
    with working():
        wait_until(lambda: seen.view.carried_out)
        assert people.labels_in_app_view(post) == ["intolerant"]
        people.report(post, "Appeal", "It is satire")
        wait_until(lambda: seen.meme(post["uri"]).status == Status.APPEALED)
        seen.decide(post["uri"], Verdict.NOT_HATEFUL, ruling=True)
        wait_until(lambda: seen.view.carried_out == 2)
    assert people.labels_in_app_view(post) == []
    assert people.in_ozone(post) == ["Closed", ["Label", "Acknowledge", "Label", "ResolveAppeal", "Acknowledge"]]


ADDRESS = "at://did:plc:author/app.bsky.feed.post/3abc"
DOCUMENT = {"service": [{"id": "#atproto_pds", "serviceEndpoint": "https://pds.invalid"}]}
NOT_FOUND = {"error": "RecordNotFound"}


@pytest.fixture
def answering(monkeypatch):
    """Gives a connector whose requests get these answers, as (status, body), after it has signed in."""
    with Tape() as tape:
        monkeypatch.setenv(downloads.ALLOWED_VARIABLE, tape.url.removeprefix("http://"))

        def connector(*answers, session_lasts=7200):
            tape.faults = [(status, {}, body) for status, body in ((200, session(session_lasts)), *answers)]
            options = {"server": tape.url, "directory": tape.url, "labeler": ""}
            return bluesky.BlueskyConnector("@bot.test", "secret", options)

        connector.tape = tape
        yield connector


def blob(name):
    return {"ref": {"$link": name}}


def test_a_session_is_renewed_before_it_expires(answering):
    answering((200, session(7200)), (200, {"events": []}), session_lasts=60).case(ADDRESS)
    methods = [each["request"].partition("?")[0].rpartition(".")[2] for each in answering.tape.asked]
    assert methods == ["createSession", "refreshSession", "queryEvents"]


def test_a_link_card_and_a_quoted_post_come_along_whatever_time_is_claimed(answering):
    card = {
        "$type": "app.bsky.embed.external",
        "external": {"title": "News", "uri": "https://a.invalid", "thumb": blob("b")},
    }
    embed = {"$type": "app.bsky.embed.recordWithMedia", "media": card, "record": {"record": {"uri": ADDRESS + "d"}}}
    record = {"cid": "c", "value": {"text": "so\0 true", "createdAt": "0001-01-01T00:00:00Z", "embed": embed}}
    post = answering((200, record), (200, {"value": {"text": "they are"}}), (200, DOCUMENT)).post(ADDRESS, held=None)
    assert (post.text, post.posted_at) == ("so true\nLink card: News https://a.invalid\nQuotes 3abcd: they are", None)
    assert post.media == ["https://pds.invalid/xrpc/com.atproto.sync.getBlob?did=did%3Aplc%3Aauthor&cid=b"]


def test_a_post_counts_as_deleted_only_when_its_own_server_agrees(answering):
    document = {"service": [{"id": "#atproto_pds", "serviceEndpoint": answering.tape.url}]}

    def post(*answers):
        return answering((400, NOT_FOUND), (200, document), *answers).post(ADDRESS, held=None)

    assert post((200, {"active": True}), (200, {"cid": "c", "value": {"text": "still here"}})).text == "still here"
    assert post((400, {"error": "RepoNotFound"})) is None
    for cause, answers in {
        "deactivated": [(200, {"active": False})],
        "answered 503": [(503, {}), (503, {})],
        "not in Bluesky's format": [(200, [])],
    }.items():
        with pytest.raises(UserError, match=cause):
            post(*answers)


def test_muted_reporters_and_reports_in_our_name_change_nothing(answering):
    def report(number, **fields):
        event = {"$type": "tools.ozone.moderation.defs#modEventReport", **fields}
        tool = {"name": "memeaudit", "meta": {"asOf": "2999-01-01T00:00:00+00:00"}}
        return {"id": number, "event": event, "subject": {"cid": "c"}, "modTool": tool}

    found = [
        report(1, reportType="tools.ozone.report.defs#reasonHarassmentHateSpeech"),
        report(2, isReporterMuted=True),
    ]
    case = answering((200, {"events": found})).case(ADDRESS)
    assert ([each.category for each in case.reports], case.acted_as_of) == (["Harassment hate speech"], None)


def test_what_cannot_be_connected_says_why(workspace, owner, answering):
    declared = (200, {"value": {"policies": {"labelValues": ["hate"]}}})
    with pytest.raises(UserError, match="give it the role Moderator"):
        answering(declared, (200, {"viewer": {"role": "tools.ozone.team.defs#roleTriage"}})).service()
    with pytest.raises(PlatformUnavailable, match="role on its team"):
        answering(declared, (401, {"error": "AuthenticationRequired", "message": "not a member"})).service()
    (deaf := socket.socket()).bind(("127.0.0.1", 0))
    for server, cause in {
        "http://pds.invalid": "must start with https://",
        "https://me:secret@pds.invalid": "no name or password",
        f"http://127.0.0.1:{deaf.getsockname()[1]}": "could not be reached",
    }.items():
        with pytest.raises(UserError, match=cause):
            connections.connect(
                workspace, owner, "bluesky", "bot.test", "secret", options={"server": server, "directory": server}
            )
    deaf.close()
    assert not connections.list_connections(workspace, owner)
