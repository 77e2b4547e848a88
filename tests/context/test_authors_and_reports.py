"""Who posted a meme, when, and why it was reported."""

import json
from datetime import UTC, datetime

import pytest

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.reports import ReportReason
from memeaudit.formats.datasets import MemeRecord
from memeaudit.formats.datasets.context import parse_time
from memeaudit.pages.parts import html
from memeaudit.workflows import memes
from memeaudit.workflows.ingest import store_meme
from memeaudit.workflows.memes import MemeFilter
from memeaudit.workflows.memes.authors import AuthorHistory
from memeaudit.workflows.review import cards, queue, referrals
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.rules import settings
from tests.support import add_person, rows, stored

on_sqlite = pytest.mark.databases("sqlite")
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)


@pytest.fixture
def send(workspace, owner):
    def post(meme_id, author="", *reasons, source="forum", **others):
        record = MemeRecord(meme_id, f"words of {meme_id}", author=author, report_reasons=reasons, **others)
        return store_meme(workspace, owner, source, record).key

    return post


def dealt(workspace, user, **chosen):
    hand = queue.lease(workspace, user, "tab", queue.QueueChoice(filter=MemeFilter(**chosen)), held=[])
    return {card.meme.id: card for card in cards.build_cards(workspace, user, hand, policy_key=1)}


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-04T13:00+01:00",
        "2026/03/04 12:00:00 UTC",
        1772625600.0,
        "1772625600000",
        "Wed Mar 04 12:00:00 +0000 2026",
    ],
)
def test_times_as_platforms_write_them(text):
    assert parse_time(text) == NOON


def test_a_time_that_could_mean_two_days_is_not_guessed():
    assert [parse_time(text) for text in ("03/04/2026", "03.04.26 12:00", "46085", "0001-01-01")] == [None] * 4


def test_the_queue_filters_by_reason_and_author(workspace, owner, send):
    send("1", "ana", "Spam: pills", "spam: again"), send("2", "ana", "Hate speech"), send("3", "bo", "hate  speech: x")
    send("4", "ana", source="chat")
    referrals.quarantine(workspace, owner, send("5", "cy", "unseen"))
    assert sorted(memes.reason_kinds(workspace)) == ["hate speech", "spam"]
    assert set(dealt(workspace, owner, reasons=("hate speech",))) == {"2", "3"}
    assert set(dealt(workspace, owner, author="ana", sources=("forum",))) == {"1", "2"}
    assert set(dealt(workspace, owner, author="ana", reasons=("spam", "other"))) == {"1"}
    assert memes.count(workspace, owner, MemeFilter(reasons=("spam",))) == 1


def test_the_card_counts_the_authors_other_verdicts_unless_blind(workspace, owner, send):
    name = "<b>ana</b>"
    decide(workspace, owner, send("1", name), Verdict.HATEFUL)
    decide(workspace, owner, send("2", name), Verdict.NOT_HATEFUL)
    decide(workspace, owner, send("3", name, source="chat"), Verdict.HATEFUL)
    send("4", name, label=1), send("new", name, "<i>rude</i>", posted_at=NOON)
    card = dealt(workspace, moderator := add_person(workspace, "mo"))["new"]
    assert card.author_history == AuthorHistory(hateful=1, not_hateful=1, is_partial=False)
    markup = html.render("card.html", card=card)
    assert all(part in markup for part in ("&lt;b&gt;ana", "&lt;i&gt;rude", "4 Mar 2026, 12:00 UTC", "1 hateful"))
    settings.save(workspace, owner, settings.ReviewSettings(blind_moderators=True))
    assert dealt(workspace, moderator)["new"].author_history is None


def test_erasing_an_author_leaves_no_name_or_reason(workspace, owner, send, run):
    keys = [send("1", "did:zebra", "zebra reason", posted_at=NOON), send("2", "did:zebra"), send("3", "other")]
    referrals.quarantine(workspace, owner, keys[1])
    send("4", "did:zebra", source="chat")
    assert "chat:did:zebra, forum:did:zebra" in run("erase", "--author", "did:zebra", "--yes", exits=1).output
    assert "Erased 2 memes" in run("erase", "--author", "forum:did:zebra", "--yes").output
    assert [meme.id for meme in rows(workspace, Meme, Meme.removed.is_(None))] == ["3", "4"]
    assert (stored(workspace, keys[0]).posted_at, rows(workspace, ReportReason)) == (None, [])
    run("erase", "--author", "did:zebra", "--yes")
    assert not [file for file in workspace.root.rglob("*") if file.is_file() and b"zebra" in file.read_bytes()]


def test_erasing_an_author_spares_and_names_those_whose_name_is_nearly_the_same(workspace, send, run):
    send("1", "éva"), send("2", "Éva"), send("3", "@éva", source="chat"), send("4", "evan")
    assert "chat:@éva, forum:Éva, forum:éva." in run("erase", "--author", "ÉVA", "--yes", exits=1).output
    assert "other authors: chat:@éva, forum:Éva." in run("erase", "--author", "forum:éva", "--yes").output
    assert [meme.id for meme in rows(workspace, Meme, Meme.removed.is_(None))] == ["2", "3", "4"]


@on_sqlite
def test_exports_give_pseudonyms_which_never_replace_a_name(workspace, send, run, tmp_path):
    send("1", "zebra.example", "a, b", link="https://example.org/@Zebra.example/1", extras={"screen_name": "zebra"})
    send("2", "zebra.example", link="https://example.org/2"), send("3", "zebra.example", source="chat")
    run("export", "memes", "-o", file := tmp_path / "memes.jsonl")
    assert "zebra" not in file.read_text().lower()
    first, second, third = map(json.loads, file.read_text().splitlines())
    assert first["author"] == second["author"] != third["author"]
    assert (first["report_reason"], second["link"]) == (["a, b"], "https://example.org/2")
    run("export", "memes", "-o", table := tmp_path / "memes.csv")
    assert "3 unchanged" in run("import", table, "--update").output
    run("export", "memes", "-o", file, "--real-names")
    assert file.read_text().count("zebra.example") == 3


@on_sqlite
def test_no_link_or_other_column_gives_a_name_away(workspace, send, run, tmp_path):
    send("1", "Zebra Stripe", link="https://example.org/zebra_stripe/1")
    send("2", "Zebra Stripe", link="https://example.org/ZebraStripe/2")
    send("3", "1234567", link="https://example.org/zebra/3", extras={"screen_name": "zebra"})
    send("4", "1", extras={"likes": "1"})
    (file := tmp_path / "posts.csv").write_text("id,text,user\n5,words,zebra\n")
    run("import", file, "--source", "forum")
    run("import", file, "--source", "forum", "--column", "author=user")
    run("export", "memes", "-o", file := tmp_path / "memes.jsonl")
    assert "zebra" not in file.read_text().lower()
    assert '"likes": "1"' in file.read_text()
    assert "5 unchanged" in run("import", file, "--update").output


@on_sqlite
def test_an_import_adds_context_and_withdrawing_it_takes_that_back(workspace, owner, send, run, tmp_path):
    key = send("1", "", "first")
    (file := tmp_path / "posts.csv").write_text(
        "id,text,Author,Posted at,Report reason\n"
        "1,words of 1,007,2026-03-04T12:00Z,first|second\n"
        "2,other words,[deleted],03/04/2026,\n"
    )
    assert '"03/04/2026" could not be read' in run("import", file, "--source", "forum").output
    view, unknown = memes.view(workspace, owner, key), rows(workspace, Meme)[1]
    assert (view.author, view.posted_at, view.report_reasons, view.reports) == ("007", NOON, ["first", "second"], 2)
    assert (unknown.author, unknown.posted_at, unknown.extras["Posted at"]) == (None, None, "03/04/2026")
    run("imports", "withdraw", 1, stdin="y\n")
    view = memes.view(workspace, owner, key)
    assert (view.author, view.posted_at, view.report_reasons) == (None, None, ["first"])
