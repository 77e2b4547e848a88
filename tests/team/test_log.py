from datetime import UTC, datetime

from memeaudit.db import log
from memeaudit.workflows.datasets.snapshots import create_snapshot
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.team import accounts, activity
from tests.support import add_accounts, add_meme


def test_the_log_names_what_its_entries_know_by_a_key(workspace, owner):
    add_accounts(workspace, ana="moderator")
    first, second = add_meme(workspace, id="one"), add_meme(workspace, id="two")
    decide(workspace, owner, first, Verdict.HATEFUL)
    create_snapshot(workspace, owner, "march")
    with workspace.write() as db:
        log.record(db, owner.key, "pair.confirmed", meme_key=first, other=second)
        log.record(db, owner.key, "webhook.added", webhook=7, host="example.org")
        log.record(db, owner.key, "webhook.removed", webhook=7)

    details = {line.action: line.detail for line in activity.search(workspace, owner, limit=99)}
    assert details["decision.made"] == {"verdict": "hateful"}
    assert details["snapshot.created"] == {"snapshot": "march"}
    assert details["pair.confirmed"] == {"other": "test:two"}
    assert details["webhook.removed"] == {"webhook": "example.org"}
    [found] = activity.search(workspace, owner, words="Ana", limit=9)
    assert found.detail == {"account": "ana", "role": "moderator"}


def test_only_a_spell_of_being_disabled_outdates_what_a_tab_holds(workspace, owner):
    ana = add_accounts(workspace, ana="moderator")["ana"]
    leased_at = datetime.now(UTC)
    for role in ("lead", "moderator"):
        accounts.change(workspace, owner, "ana", role=role)
    assert not activity.enabled_again_since(workspace, ana, leased_at)
    for disabled in (True, False):
        accounts.change(workspace, owner, "ana", disabled=disabled)
    assert activity.enabled_again_since(workspace, ana, leased_at)
    assert not activity.enabled_again_since(workspace, ana, datetime.now(UTC))


def test_the_log_tells_a_ruling_from_a_verdict(workspace, owner):
    decide(workspace, owner, add_meme(workspace, id="one"), Verdict.HATEFUL)
    decide(workspace, owner, add_meme(workspace, id="two"), Verdict.HATEFUL, ruling=True)
    [found] = activity.search(workspace, owner, words="ruling", limit=9)
    assert (found.meme, found.detail) == ("test:two", {"verdict": "hateful", "ruling": True})
