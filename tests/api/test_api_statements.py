import json
import re
from datetime import UTC, date, datetime, time, timedelta

import pytest
from sqlalchemy import update

from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Prediction
from memeaudit.workflows.errors import Forbidden, UserError
from memeaudit.workflows.export import statement_template
from memeaudit.workflows.export.statement_template import TEXT, StatementTemplate
from memeaudit.workflows.models import versions
from memeaudit.workflows.platforms import events
from memeaudit.workflows.review import referrals
from memeaudit.workflows.review.deciding import Details, Verdict, decide, undo
from memeaudit.workflows.rules import policy
from tests.api.receiver import pass_undo_time
from tests.support import RED, add_meme, add_person

on_sqlite = pytest.mark.databases("sqlite")
# What the transparency database requires of content that breaks a service's terms, with its limits on text.
REQUIRED = {"decision_visibility", "decision_ground", "content_type", "category", "content_date", "application_date"}
REQUIRED |= {"source_type", "automated_detection", "automated_decision"}
LONGEST = {"incompatible_content_ground": 500, "incompatible_content_explanation": 2000, "decision_facts": 5000}


def add_scored(workspace, proba, *, category=None, **columns):
    key = add_meme(workspace, "zebra words", source="forum", **columns)
    with workspace.write() as db:
        db.add(
            Prediction(meme_key=key, revision=1, version_key=versions.active(db).key, proba=proba, category=category)
        )
    return key


@pytest.fixture
def exported(run, tmp_path):
    def read(what, *options):
        run("export", what, "-o", file := tmp_path / f"{what}.jsonl", *options)
        return [json.loads(line) for line in file.read_text("utf-8").splitlines()]

    return read


def test_a_statement_gives_the_reasons_and_nothing_of_the_moderator(forum, workspace, owner, exported):
    events.set_undo_seconds(workspace, owner, 0)
    policy.publish(workspace, owner, "No {id} attacks. " + "x" * 3000, groups=["caste"], attacks=["slurs"])
    key = add_scored(workspace, 0.99, id="at://ana/{rule}", post="a post", reports=2, language="de")
    details = Details(note="a private note", groups=["caste"], attacks=["slurs"], words=["zebra"])
    decide(workspace, add_person(workspace, "Maria"), key, Verdict.HATEFUL, details=details)
    policy.publish(workspace, owner, "A later rule.", groups=[], attacks=[])

    answer = forum.get("statements/at://ana/{rule}")
    text, record = answer.json()["text"], answer.json()["record"]
    for part in ("at://ana/{rule}", "version 2", "No {id} attacks.", "caste", "slurs", "was reported", "appeal"):
        assert part in text
    assert "Software helped us to find the post. A person looked at it" in text
    assert not re.search("Maria|private|zebra|A later rule", answer.text) and "at://" not in json.dumps(record)
    assert all(record[name] for name in REQUIRED) and re.fullmatch(r"[a-zA-Z0-9_-]{1,500}", record["puid"])
    assert all(0 < len(record[name]) <= limit for name, limit in LONGEST.items())
    assert (record["content_type"], record["content_language"]) == (["CONTENT_TYPE_IMAGE", "CONTENT_TYPE_TEXT"], "DE")
    assert (record["source_type"], record["automated_detection"]) == ("SOURCE_TYPE_OTHER_NOTIFICATION", "Yes")
    assert record["automated_decision"] == "AUTOMATED_DECISION_NOT_AUTOMATED"
    assert exported("statements") == [
        {"source": "forum", "id": "at://ana/{rule}", "policy": 2, "statement": text, **record}
    ]


@on_sqlite
def test_it_follows_the_verdict_that_the_platform_has_been_told(forum, connect, workspace, owner):
    key = add_scored(workspace, 0.01, id="p1")
    add_meme(workspace, source="forum", id="imported", label=1)
    first = decide(workspace, owner, key, Verdict.HATEFUL)
    assert [forum.get(f"statements/{id}").status_code for id in ("p1", "imported")] == [404, 404]
    events.set_undo_seconds(workspace, owner, 0)
    pass_undo_time(workspace)
    told = forum.get("statements/p1").json()
    assert (told["record"]["automated_detection"], told["record"]["source_type"]) == ("No", "SOURCE_VOLUNTARY")
    assert connect("chat").get("statements/p1").status_code == 404

    events.set_undo_seconds(workspace, owner, 60)
    referrals.appeal(workspace, owner, key, "why")
    ruling = decide(workspace, owner, key, Verdict.HATEFUL, ruling=True)
    assert forum.get("statements/p1").json() == told
    events.set_undo_seconds(workspace, owner, 0)
    ruled = forum.get("statements/p1").json()
    assert "one of our lead moderators" in ruled["text"] and ruled["record"]["puid"] != told["record"]["puid"]
    for decision in (ruling, first):
        undo(workspace, owner, decision.uuid)
    assert "no hateful verdict" in forum.get("statements/p1").json()["detail"]


@on_sqlite
def test_a_repost_is_told_that_nobody_saw_it_and_is_exported_on_its_own_day(workspace, owner, exported):
    decide(workspace, owner, add_scored(workspace, 0.01, id="first"), Verdict.HATEFUL)
    decide(workspace, owner, add_meme(workspace, picture=RED), Verdict.OTHER_VIOLATION)
    key, later = add_scored(workspace, 0.01, id="repost"), now() + timedelta(days=3)
    with workspace.write() as db:
        db.execute(update(Meme).where(Meme.key == key).values(created_at=later))
    [first] = exported("statements", "--until", later.date() - timedelta(days=1))
    [repost] = exported("statements", "--since", later.date())
    assert (first["id"], date.fromisoformat(repost["application_date"])) == ("first", later.date())
    assert (repost["automated_detection"], repost["automated_decision"]) == ("Yes", "AUTOMATED_DECISION_PARTIALLY")
    assert "software applied it to yours" in repost["statement"] and repost["puid"] != first["puid"]


@on_sqlite
def test_a_lead_edits_the_template_and_a_bad_one_changes_nothing(workspace, owner, exported):
    decide(workspace, owner, add_scored(workspace, 0.01, reports=1), Verdict.HATEFUL)
    own = StatementTemplate(
        "{action} {facts} {detection} {decided_by} ({policy_version}, {policy_url}) :-}",
        {"decided": "Ein Mensch hat entschieden."},
        "DECISION_VISIBILITY_CONTENT_REMOVED",
        "https://example.org/rules",
        ["DE", "AT"],
        reports_are_notices=True,
    )
    with pytest.raises(Forbidden):
        statement_template.save(workspace, add_person(workspace, "Rae", "researcher"), own)
    statement_template.save(workspace, add_person(workspace, "Lee", "lead"), own)
    for bad, cause in (
        (StatementTemplate(TEXT + "{note}"), "no placeholder {note}"),
        (StatementTemplate(TEXT.replace("{facts}", "")), "must hold {facts}"),
        (StatementTemplate(TEXT + "{policy_url}"), "must start with http"),
        (StatementTemplate(countries=["US"]), "country"),
    ):
        with pytest.raises(UserError, match=re.escape(cause)):
            statement_template.save(workspace, owner, bad)
    [row] = exported("statements")
    assert row["statement"].startswith("We have removed it.")
    assert row["statement"].endswith("Ein Mensch hat entschieden. (1, https://example.org/rules) :-}")
    assert (row["decision_visibility"], row["decision_visibility_other"]) == ([own.action], None)
    assert (row["territorial_scope"], row["source_type"]) == (["AT", "DE"], "SOURCE_ARTICLE_16")


@on_sqlite
def test_the_suggested_category_is_in_the_api_and_the_predictions(forum, workspace, exported):
    add_scored(workspace, 0.9, category="religion", id="p1")
    assert forum.get("memes/p1").json()["category"] == exported("predictions")[0]["category"] == "religion"


@on_sqlite
def test_a_statement_is_dated_by_the_post(workspace, owner, exported):
    for day in (date(2026, 3, 4), date(2999, 1, 1)):
        key = add_meme(workspace, posted_at=datetime.combine(day, time(12), UTC))
        decide(workspace, owner, key, Verdict.HATEFUL)
    assert [row["content_date"] for row in exported("statements")] == ["2026-03-04", now().date().isoformat()]
