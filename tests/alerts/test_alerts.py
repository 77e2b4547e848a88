import json
import sys
from dataclasses import replace
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.alerts import Alert
from memeaudit.model.api.contract import Ability
from memeaudit.model.api.inputs import Score
from memeaudit.model.storage.manifest import read_manifest
from memeaudit.workflows.alerts import destinations, inbox, subscriptions
from memeaudit.workflows.alerts.sending import AlertChannel
from memeaudit.workflows.alerts.subscriptions import subscribe
from memeaudit.workflows.background import outbox
from memeaudit.workflows.errors import Forbidden, UserError
from memeaudit.workflows.maintenance.erasure import erase
from memeaudit.workflows.memes import fix_caption
from memeaudit.workflows.models import versions
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.review import referrals
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.rules import settings
from tests.api.receiver import Receiver, later
from tests.browser.server import free_port
from tests.standins import BENIGN_WORDS, HATEFUL_WORDS
from tests.support import RED, add_meme, add_person, rows, stored

ADDRESS = "https://memes.example.org"


@pytest.fixture
def arrive(workspace):
    """Adds a meme to which the active version gave this score."""

    def add(proba, category=None, **columns):
        key = add_meme(workspace, **columns)
        with workspace.write() as db:
            scored = [(stored(workspace, key), Score(proba, [], category))]
            subscriptions.alert_subscribers(workspace, db, versions.active(db), scored)
        return key

    return add


@pytest.fixture
def mo(workspace):
    subscribe(workspace, person := add_person(workspace, "mo"), threshold=0.5)
    return person


@pytest.fixture
def receiver(workspace, owner, mo):
    with Receiver() as listening:
        destinations.set_destination(workspace, owner, mo, listening.url.replace("http", "json"), address=ADDRESS)
        yield listening


def send_due(workspace, at=None):
    at = at or later(0)
    AlertChannel.collect(workspace, at=at)
    for person in outbox.due_targets(workspace, AlertChannel, at):
        outbox.send_next(workspace, AlertChannel, person, at=at)


def messages(receiver):
    return [f"{(sent := json.loads(body))['title']}: {sent['message']}" for _, body in receiver.requests]


def alerted(workspace, person):
    return [[line.meme_key for line in burst] for burst in inbox.digests(workspace, person)]


def teach_categories(workspace, *names):
    folder = versions.folder_of(workspace, versions.find(workspace))
    replace(read_manifest(folder), categories=list(names)).write(folder)
    with workspace.write() as db:
        version = versions.active(db)
        version.abilities = sorted({*version.abilities, Ability.CATEGORY})


def test_scoring_alerts_each_person_once_by_their_own_threshold(workspace, owner):
    subscribe(workspace, owner, threshold=0)
    subscribe(workspace, strict := add_person(workspace, "strict"), threshold=versions.find(workspace).threshold)
    high = add_meme(workspace, " ".join(HATEFUL_WORDS[:3]), picture=RED)
    low = add_meme(workspace, " ".join(BENIGN_WORDS[:3]))
    add_meme(workspace, " ".join(HATEFUL_WORDS), picture=RED, label=1)
    backlog.score_all(workspace)
    fix_caption(workspace, owner, high, " ".join(HATEFUL_WORDS[1:]))
    backlog.score_all(workspace)
    assert (alerted(workspace, owner), alerted(workspace, strict)) == ([[high, low]], [[high]])


def test_categories_narrow_the_alerts_only_while_the_version_knows_them(workspace, mo, arrive):
    with pytest.raises(UserError, match="no category 'race'"):
        subscribe(workspace, mo, chosen=["race"])
    teach_categories(workspace, "race", "sex")
    subscribe(workspace, mo, threshold=0.5, chosen=["race"])
    wanted, _, _ = arrive(0.9, "race"), arrive(0.9, "sex"), arrive(0.4, "race")
    teach_categories(workspace, "mocking", "slurs")
    unknown = arrive(0.8, "slurs")
    assert alerted(workspace, mo) == [[wanted, unknown]]


def test_a_message_has_a_link_and_nothing_of_the_meme(workspace, receiver, arrive):
    key = arrive(0.93, "@secret", caption="secret", post="secret", id="secret", source="secret")
    send_due(workspace)
    assert not receiver.requests
    send_due(workspace, at=later(11))
    assert messages(receiver) == [
        f"A meme passed your threshold: Its score is 0.93. See it at {ADDRESS}/meme?key={key}"
    ]
    [(_, body)] = receiver.requests
    assert b"secret" not in body and not json.loads(body)["attachments"]


def test_a_burst_becomes_one_digest_of_what_still_waits(workspace, owner, receiver, arrive):
    arrive(0.6)
    send_due(workspace, at=later(11))
    decided, quarantined, *_ = (
        arrive(proba, picture=(0, 0, int(proba * 100))) for proba in (0.99, 0.98, 0.7, 0.8, 0.75)
    )
    decide(workspace, owner, decided, Verdict.HATEFUL)
    referrals.quarantine(workspace, owner, quarantined)
    for seconds, sent in ((200, 1), (320, 2), (9000, 2)):
        send_due(workspace, at=later(seconds))
        assert len(receiver.requests) == sent
    digest = f"3 memes passed your threshold: The highest score is 0.80. See them at {ADDRESS}/alerts"
    assert messages(receiver)[1] == digest


def test_a_message_that_is_not_taken_is_sent_again_later(workspace, mo, receiver, arrive):
    receiver.statuses += [500, 307]
    arrive(0.6)
    for seconds, attempts, state in ((11, 1, "failing"), (12, 1, "failing"), (14, 2, "failing"), (25, 3, "active")):
        send_due(workspace, at=later(seconds))
        assert (len(receiver.requests), destinations.own(workspace, mo).state) == (attempts, state)


def test_reading_keeps_a_newer_alert_new_and_erasure_leaves_none(workspace, owner, mo, arrive):
    first = arrive(0.6)
    shown = inbox.news(workspace, mo)
    second = arrive(0.7)
    inbox.mark_read(workspace, mo, up_to=shown.newest)
    assert [(line.meme_key, line.new) for line in inbox.digests(workspace, mo)[0]] == [(second, True), (first, False)]
    erase(workspace, owner, keys=[first, second])
    assert not rows(workspace, Alert)


def test_blind_mode_gives_no_score_away(workspace, owner, mo, receiver, arrive):
    arrive(0.6)
    settings.save(workspace, owner, settings.ReviewSettings(blind_moderators=True))
    arrive(0.7)
    send_due(workspace, at=later(11))
    assert (inbox.news(workspace, mo), alerted(workspace, mo), receiver.requests) == (None, [], [])
    assert len(rows(workspace, Alert)) == 1
    with pytest.raises(UserError, match="Blind mode"):
        subscribe(workspace, mo)


def test_only_an_admin_makes_the_server_call_out(workspace, mo, receiver):
    lead, url = add_person(workspace, "lee", "lead"), receiver.url.replace("http", "json")
    for act, *more in ((destinations.set_destination, url), (destinations.send_test,), (destinations.remove,)):
        with pytest.raises(Forbidden):
            act(workspace, lead, mo, *more)
    assert not receiver.requests


def test_the_commands_never_show_the_url(workspace, run):
    with Receiver() as receiver:
        url = receiver.url.replace("http", "json") + "/s3cret"
        assert "cannot use" in run("alerts", "send-to", "owner", "--url", "s3cret", exits=1).stderr
        assert "address" in run("alerts", "send-to", "owner", "--url", url, exits=1).stderr
        assert "between 0 and 1" in run("alerts", "subscribe", "owner", "--threshold", "nan", exits=1).stderr
        run("alerts", "subscribe", "owner", "--threshold", "0.8")
        run("alerts", "send-to", "owner", "--address", ADDRESS, stdin=url)
        run("alerts", "test", "owner")
        assert messages(receiver) == [f"A test of your alerts: They are listed at {ADDRESS}/alerts"]
    assert run("alerts", "list").stdout.splitlines()[1].split() == ["owner", "0.8", "(all)", "JSON", "active"]
    assert "s3cret" not in str([entry.detail for entry in rows(workspace, LogEntry)])
    run("alerts", "stop-sending", "owner"), run("alerts", "unsubscribe", "owner")
    assert len(run("alerts", "list").stdout.splitlines()) == 1


def test_without_the_extra_the_message_has_the_install_command(workspace, owner, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(UserError, match=r"pip install '\.\[alerts\]'"):
        destinations.set_destination(workspace, owner, owner, "any", address=ADDRESS)


def test_an_alert_goes_into_quarantine_with_its_meme(workspace, owner, mo, arrive):
    hidden, shown = arrive(0.9, picture=None), arrive(0.8)
    referrals.quarantine(workspace, owner, hidden)
    assert [line.meme_key for burst in inbox.digests(workspace, mo) for line in burst] == [shown]


def test_an_alert_is_no_news_to_whoever_gave_the_first_of_two_opinions(workspace, owner, mo, arrive):
    settings.save(workspace, owner, settings.ReviewSettings(overlap_share=1))
    subscribe(workspace, owner, threshold=0.5)
    decide(workspace, mo, arrive(0.9), Verdict.HATEFUL)
    assert [inbox.news(workspace, person).count for person in (mo, owner)] == [0, 1]
    assert [line.waiting for person in (mo, owner) for line in inbox.digests(workspace, person)[0]] == [False, True]


def test_an_alert_arrives_as_mail_and_holds_nothing_of_the_meme(workspace, owner, mo, arrive):
    received, port = [], free_port()

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            received.append(envelope)
            return "250 OK" if len(received) > 1 else "451 Try again later"

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"alerts", b"hush"))

    login = {"authenticator": check, "auth_required": True, "auth_require_tls": False}
    (server := Controller(Mailbox(), hostname="127.0.0.1", port=port, **login)).start()
    try:
        url = f"mailto://alerts:hush@127.0.0.1:{port}?from=alerts@example.org&to=mo@example.org&mode=insecure"
        destinations.set_destination(workspace, owner, mo, url, address=ADDRESS)
        key = arrive(0.93, caption="zebra")
        send_due(workspace, later(60))
        assert destinations.own(workspace, mo).state == "failing"
        send_due(workspace, later(120))
    finally:
        server.stop()
    mail = message_from_bytes(received[-1].content, policy=policy.default)
    assert (received[-1].rcpt_tos, mail["subject"]) == (["mo@example.org"], "A meme passed your threshold")
    assert mail.get_body().get_content().strip() == f"Its score is 0.93. See it at {ADDRESS}/meme?key={key}"
    assert destinations.own(workspace, mo).state == "active"
