import json
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
from standardwebhooks import WebhookVerificationError

from memeaudit.db.tables.activity import Delivery, LogEntry
from memeaudit.workflows.background import outbox
from memeaudit.workflows.platforms import sending, tokens, webhooks
from memeaudit.workflows.review.deciding import Verdict, decide
from tests.api.receiver import Receiver, eventually, later, pass_undo_time
from tests.support import add_meme, rows

DAY = 24 * 3600


@pytest.fixture
def secret(workspace, owner, receiver):
    tokens.add(workspace, owner, "another", source="forum")
    return webhooks.add(workspace, owner, receiver.url, source="forum")[1]


@pytest.fixture
def key(workspace, owner, secret):
    """A meme whose label waits in the outbox."""
    key = add_meme(workspace, "private words", source="forum", id="pöst 1")
    decide(workspace, owner, key, Verdict.HATEFUL)
    pass_undo_time(workspace)
    return key


def send(workspace, after=60):
    at = later(after)
    while outbox.send_next(workspace, sending.WebhookChannel, 1, at=at):
        pass


def state(workspace):
    [view] = webhooks.list_webhooks(workspace, workspace.owner)
    return view.state, view.delivered, view.waiting, view.failed


def test_a_webhook_carries_the_same_event_as_the_cursor(forum, workspace, receiver, secret, key):
    send(workspace)
    assert receiver.verified(secret) == forum.get("decisions").json()["events"] != []
    assert b"private" not in receiver.requests[0][1]
    assert state(workspace) == ("active", 1, 0, 0)


def test_retries_wait_then_stop_and_resume_starts_them_again(workspace, owner, receiver, secret, key):
    attempts = len(outbox.RETRY_SECONDS) + 1
    receiver.statuses = [500] * attempts
    send(workspace)
    assert (len(receiver.requests), state(workspace)) == (1, ("failing", 0, 1, 0))
    for turn in range(1, attempts + 3):
        send(workspace, after=2 * turn * DAY)
    assert (len(receiver.requests), state(workspace)) == (attempts, ("failing", 0, 0, 1))
    webhooks.resume(workspace, owner, 1)
    send(workspace)
    assert state(workspace) == ("active", 1, 0, 0)
    assert len({headers["webhook-id"] for headers, _ in receiver.requests}) == 1


def test_a_retry_never_brings_back_a_superseded_label(workspace, owner, receiver, secret, key):
    receiver.statuses = [503]
    send(workspace)
    decide(workspace, owner, key, Verdict.NOT_HATEFUL)
    pass_undo_time(workspace)
    send(workspace, after=DAY)
    assert [(each["data"]["number"], each["data"]["label"]) for each in receiver.verified(secret)] == [(1, 1), (2, 0)]


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(workspace, owner, receiver, key, status):
    receiver.statuses = [status]
    send(workspace)
    assert len(receiver.requests) == 1
    assert "redirects are not followed" in webhooks.list_webhooks(workspace, owner)[0].problem


def test_a_receiver_that_is_gone_is_paused(workspace, receiver, key):
    receiver.statuses = [410]
    send(workspace)
    send(workspace, after=DAY)
    assert (len(receiver.requests), state(workspace)) == (1, ("paused", 0, 1, 0))


@pytest.mark.parametrize("trickles", [False, True])
def test_a_receiver_that_never_ends_its_answer_times_out(workspace, owner, receiver, key, monkeypatch, trickles):
    receiver.trickles = trickles
    monkeypatch.setattr(outbox, "DEADLINE_SECONDS", 0.1)
    receiver.awake.clear()
    send(workspace)
    assert "did not answer" in webhooks.list_webhooks(workspace, owner)[0].problem


def test_a_second_worker_takes_an_event_only_once_the_first_has_had_its_time(workspace, receiver, key):
    receiver.awake.clear()
    with ThreadPoolExecutor() as pool:
        pool.submit(send, workspace)
        eventually(lambda: receiver.requests)
        assert not outbox.send_next(workspace, sending.WebhookChannel, 1, at=later(61))
        pool.submit(send, workspace, after=DAY)
        eventually(lambda: len(receiver.requests) == 2)
        receiver.awake.set()


def test_a_removed_webhook_leaves_nothing_in_the_outbox(workspace, owner, key):
    webhooks.remove(workspace, owner, 1)
    assert rows(workspace, Delivery) == []


def test_another_sources_events_are_not_sent(workspace, owner, receiver, secret):
    decide(workspace, owner, add_meme(workspace, source="other"), Verdict.HATEFUL)
    pass_undo_time(workspace)
    assert state(workspace) == ("active", 0, 0, 0)


def test_the_old_secret_signs_beside_the_new_one_for_a_while(workspace, owner, receiver, secret, monkeypatch):
    second = webhooks.rotate_secret(workspace, owner, 1)
    webhooks.send_test(workspace, owner, 1)
    assert receiver.verified(secret) == receiver.verified(second) != []
    monkeypatch.setattr(sending, "now", lambda: later(2 * DAY))
    webhooks.send_test(workspace, owner, 1)
    assert len(receiver.verified(second)) == 2
    with pytest.raises(WebhookVerificationError):
        receiver.verified(secret)


def test_the_command_line_manages_webhooks_and_the_log_holds_no_secret(run, workspace, owner, receiver):
    secret = run("webhooks", "add", f"{receiver.url}?key=hush").stdout.strip()
    assert "already sends" in run("webhooks", "add", f"{receiver.url}?key=hush", exits=1).stderr
    assert "web address" in run("webhooks", "add", "nonsense", exits=1).stderr
    assert "password" in run("webhooks", "add", receiver.url.replace("//", "//a:b@"), exits=1).stderr
    run("webhooks", "test", 1)
    assert receiver.verified(secret)[0]["type"] == "webhook.test"
    receiver.statuses = [401]
    assert "answered 401" in run("webhooks", "test", 1, exits=1).stderr
    assert run("webhooks", "undo-time", 5).stdout == run("webhooks", "undo-time").stdout == "5\n"
    run("webhooks", "pause", 1)
    decide(workspace, owner, add_meme(workspace), Verdict.HATEFUL)
    pass_undo_time(workspace)
    assert json.loads(run("webhooks", "list", "--json").stdout)[0].items() >= {"paused": True, "waiting": 1}.items()
    run("webhooks", "resume", 1)
    assert "active" in run("webhooks", "list").stdout
    assert run("webhooks", "rotate", 1).stdout.strip() != secret
    run("webhooks", "remove", 1)
    assert "no webhook 1" in run("webhooks", "pause", 1, exits=1).stderr
    logged = rows(workspace, LogEntry, LogEntry.action.startswith("webhook."))
    assert [entry.action[8:] for entry in logged] == ["added", "paused", "resumed", "secret_rotated", "removed"]
    assert not any(word in str([entry.detail for entry in logged]) for word in ("hush", secret))


def test_an_https_receiver_gets_events_only_with_a_certificate_that_is_trusted(workspace, owner, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    with Receiver(tls) as receiver:
        _, secret = webhooks.add(workspace, owner, receiver.url)
        decide(workspace, owner, add_meme(workspace), Verdict.HATEFUL)
        pass_undo_time(workspace)
        send(workspace)
        assert receiver.requests == []
        assert "certificate" in webhooks.list_webhooks(workspace, owner)[0].problem
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "authority.pem"))
        send(workspace, after=120)
    assert [event["data"]["label"] for event in receiver.verified(secret)] == [1]
    assert state(workspace) == ("active", 1, 0, 0)


def test_a_webhook_for_a_mistyped_source_is_refused(run, receiver, secret):
    refusal = run("webhooks", "add", receiver.url, "--source", "froum", exits=1).stderr
    assert "no source 'froum'. The sources are: forum." in refusal
