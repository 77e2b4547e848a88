import json
import sys
from dataclasses import replace

import pytest

from db.tables.activity import LogEntry
from db.tables.alerts import Alert
from model.inputs import Score
from model.manifest import read_manifest
from tests.api.receiver import Receiver, later
from tests.standins import BENIGN_WORDS, HATEFUL_WORDS
from tests.support import RED, add_meme, add_person, rows, stored
from workflows import scoring, versions
from workflows.alerts import destinations, inbox, subscriptions
from workflows.alerts.sending import send_due
from workflows.alerts.subscriptions import subscribe
from workflows.errors import Forbidden, Refusal
from workflows.memes import fix_caption
from workflows.review import referrals, settings
from workflows.review.deciding import Verdict, decide
from workflows.team.erasure import erase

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


def messages(receiver):
    return [f"{(sent := json.loads(body))['title']}: {sent['message']}" for _, body in receiver.requests]


def alerted(workspace, person):
    return [[line.meme_key for line in burst] for burst in inbox.digests(workspace, person)]


def teach_categories(workspace, *names):
    folder = versions.folder_of(workspace, versions.find(workspace))
    replace(read_manifest(folder), categories=list(names)).write(folder)


def test_scoring_alerts_each_person_once_by_their_own_threshold(workspace, owner):
    subscribe(workspace, owner, threshold=0)
    subscribe(workspace, strict := add_person(workspace, "strict"), threshold=versions.find(workspace).threshold)
    high = add_meme(workspace, " ".join(HATEFUL_WORDS[:3]), picture=RED)
    low = add_meme(workspace, " ".join(BENIGN_WORDS[:3]))
    add_meme(workspace, " ".join(HATEFUL_WORDS), picture=RED, label=1)
    scoring.score_all(workspace)
    fix_caption(workspace, owner, high, " ".join(HATEFUL_WORDS[1:]))
    scoring.score_all(workspace)
    assert (alerted(workspace, owner), alerted(workspace, strict)) == ([[high, low]], [[high]])


def test_categories_narrow_the_alerts_only_while_the_version_knows_them(workspace, mo, arrive):
    with pytest.raises(Refusal, match="no category 'race'"):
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
    decided, quarantined, *_ = (arrive(proba) for proba in (0.99, 0.98, 0.7, 0.8, 0.75))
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
    for seconds, attempts, state in ((11, 1, "failing"), (30, 1, "failing"), (80, 2, "failing"), (210, 3, "active")):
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
    with pytest.raises(Refusal, match="Blind mode"):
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
    with pytest.raises(Refusal, match=r"pip install '\.\[alerts\]'"):
        destinations.set_destination(workspace, owner, owner, "any", address=ADDRESS)


def test_an_alert_goes_into_quarantine_with_its_meme(workspace, owner, mo, arrive):
    hidden, shown = arrive(0.9), arrive(0.8)
    referrals.quarantine(workspace, owner, hidden)
    assert [line.meme_key for burst in inbox.digests(workspace, mo) for line in burst] == [shown]
