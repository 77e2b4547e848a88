import base64
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memeaudit.db.tables.activity import Job, LogEntry
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.review import Appeal
from memeaudit.interfaces.api.bodies import ID_PATTERN
from memeaudit.interfaces.api.gate import REQUEST_BYTES
from memeaudit.workflows import memes
from memeaudit.workflows.background import jobs
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.platforms import calls
from memeaudit.workflows.review import referrals
from tests.support import RED, add_meme, png, rows, stored

PICTURE = base64.b64encode(png(RED)).decode()
MEME = {"id": "p1", "picture": PICTURE, "caption": "a caption", "post": "a post", "reports": 1}


def run_jobs(workspace):
    for job in jobs.waiting(workspace):
        jobs.run(workspace, job.key)


def test_a_submitted_meme_is_scored_by_the_worker(forum, workspace):
    assert forum.post("memes", json=MEME).status_code == 201
    before = forum.get("memes/p1").json()
    assert (before["score"], before["flagged"], before["post"], before["reports"]) == (None, True, "a post", 1)
    backlog.score_slice(workspace)
    assert forum.get("memes/p1").json()["score"] == rows(workspace, Meme)[0].score > 0


@pytest.mark.databases("sqlite")
def test_a_submission_brings_its_context_and_gains_reasons(forum, workspace, owner):
    context = {"author": "ana", "posted_at": "2026-03-04T13:00:00+01:00", "report_reason": "spam"}
    sent = MEME | context | {"more_pictures": [base64.b64encode(png()).decode()]}
    assert [forum.post("memes", json=sent).json()["outcome"] for _ in range(2)] == ["new", "unchanged"]
    assert forum.post("memes", json={"id": "p1", "report_reason": ["spam", "hate"]}).json()["outcome"] == "changed"
    told = forum.get("memes/p1").json()
    assert [told[name] for name in (*context, "reports")] == ["ana", "2026-03-04T12:00:00Z", ["spam", "hate"], 2]
    assert len(memes.view(workspace, owner, rows(workspace, Meme)[0].key).parts) == 2
    assert "posted_at must be" in forum.post("memes", json={"id": "p1", "posted_at": "yesterday"}).json()["detail"]


@pytest.mark.databases("sqlite")
def test_an_author_may_be_a_whole_number(forum):
    assert [forum.post("memes", json=MEME | {"author": each}).status_code for each in (True, 1.5)] == [422, 422]
    outcomes = [
        forum.post("memes", json=MEME | {"author": each}).json()["outcome"] for each in (2**63 + 1, str(2**63 + 1))
    ]
    assert (outcomes, forum.get("memes/p1").json()["author"]) == (["new", "unchanged"], str(2**63 + 1))


def test_a_missing_caption_is_left_to_the_worker(forum, workspace):
    forum.post("memes", json={"id": "p1", "picture": PICTURE})
    assert forum.get("memes/p1").json()["caption"] is None
    backlog.score_slice(workspace)
    assert forum.get("memes/p1").json()["caption"] == ""


def test_the_same_submission_is_stored_once(forum, workspace):
    with ThreadPoolExecutor(6) as pool:
        statuses = pool.map(lambda _: forum.post("memes", json=MEME).status_code, range(6))
    assert sorted(statuses) == [200] * 5 + [201]
    assert len(rows(workspace, Meme)) == len(rows(workspace, LogEntry, LogEntry.action == "meme.added")) == 1


def test_reports_only_grow_and_other_content_needs_update(forum):
    forum.post("memes", json=MEME)
    assert forum.post("memes", json=MEME | {"reports": 5}).json()["outcome"] == "changed"
    assert forum.post("memes", json=MEME).json()["outcome"] == "unchanged"
    conflict = forum.post("memes", json=MEME | {"post": "edited"})
    assert conflict.status_code == 409 and "another post" in conflict.json()["detail"]
    assert forum.post("memes", json=MEME | {"post": "edited", "update": True}).json()["outcome"] == "changed"
    assert forum.get("memes/p1").json().items() >= {"post": "edited", "reports": 5}.items()


def test_a_known_meme_needs_only_its_id_but_is_never_left_empty(forum):
    forum.post("memes", json={"id": "p1", "post": "a post"})
    assert forum.post("memes", json={"id": "p1", "reports": 5}).json() == {"id": "p1", "outcome": "changed"}
    for empty in ({"id": "p1", "post": "", "update": True}, {"id": "p2", "reports": 5}):
        assert forum.post("memes", json=empty).json() == {"detail": "A meme needs a picture or some text."}
    assert forum.get("memes/p1").json().items() >= {"post": "a post", "reports": 5, "flagged": True}.items()


def test_removing_the_post_text_is_an_edit(forum, workspace):
    add_meme(workspace, "a caption", picture=RED, source="forum", id="p1", post="a post", label=1)

    def after(**sent):
        assert forum.post("memes", json=MEME | sent).status_code == 200
        read = forum.get("memes/p1").json()
        return read["post"], read["label"]

    assert after(post="") == after(post=None, update=True) == ("a post", 1)
    assert after(post="", update=True) == ("", None)
    assert after(update=True) == ("a post", 1)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"id": "p1"}, 400, "picture or some text"),
        (MEME | {"picture": PICTURE[:80]}, 400, "cut short"),
        (MEME | {"link": "no address"}, 400, "web address"),
        (MEME | {"caption": "x" * 20_001}, 422, "at most 20000"),
        (MEME | {"caption": "a\0b"}, 422, "NUL"),
        (MEME | {"id": "a/../b"}, 422, "'id' must not"),
        (MEME | {"reports": -1}, 422, "'reports'"),
        (MEME | {"label": 1}, 422, "'label'"),
        ([MEME], 422, "JSON object"),
    ],
)
def test_bad_input_is_refused_with_its_cause(forum, workspace, body, status, cause):
    answer = forum.post("memes", json=body)
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text
    assert len(answer.text) < 300 and not rows(workspace, Meme)


@pytest.mark.parametrize("body", [b"{", b"[" * 100_000, b'{"id": "\\ud800", "post": "p"}', b"\xff\xfe\xfd"], ids=len)
def test_a_body_that_is_no_good_json_is_refused(forum, body):
    answer = forum.post("memes", content=body, headers={"content-type": "application/json"})
    assert answer.status_code in (400, 422) and answer.json()["detail"]


def test_half_an_emoji_costs_a_post_nothing_else(forum, workspace):
    body = b'{"id": "p", "caption": "day \\ud83d", "post": "\\ude00 \\ud83d\\ude00"}'
    assert forum.post("memes", content=body, headers={"content-type": "application/json"}).status_code == 201
    assert [(meme.caption, meme.post) for meme in rows(workspace, Meme)] == [("day \ufffd", "\ufffd 😀")]


def test_an_address_is_never_fetched(forum, receiver):
    answer = forum.post("memes", json=MEME | {"picture": receiver.url})
    assert answer.status_code == 400 and "never fetched" in answer.text
    assert forum.post("memes", json=MEME | {"link": receiver.url}).status_code == 201
    assert not receiver.requests


def test_a_request_past_the_limit_is_refused_with_or_without_its_length(forum):
    too_much = b" " * (REQUEST_BYTES + 1)
    assert "32 MB" in forum.post("memes", content=too_much).json()["detail"]
    assert forum.post("memes", content=iter([too_much])).status_code == 413


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.from_regex(ID_PATTERN, fullmatch=True).filter(str.strip), st.text(st.characters(codec="utf-8", min_codepoint=1))
)
def test_whatever_is_accepted_reads_back_the_same(forum, meme_id, text):
    assert forum.post("memes", json={"id": meme_id, "post": f"x{text}", "update": True}).is_success
    read = forum.get(f"memes/{quote(meme_id, safe='')}").json()
    assert (read["id"], read["post"]) == (meme_id, f"x{text}")


def test_an_explanation_is_asked_of_the_worker_once(forum, workspace):
    add_meme(workspace, "two words", source="forum", id="p1")
    assert [forum.get("explanations/p1").status_code for _ in range(3)] == [202] * 3
    assert len(rows(workspace, Job)) == 1
    run_jobs(workspace)
    explanation = forum.get("explanations/p1").json()
    assert [word["word"] for word in explanation["words"]] == ["two", "words"]
    assert explanation["proba"] == pytest.approx(forum.get("memes/p1").json()["score"], abs=1e-3)


def test_a_platform_cannot_fill_the_worker_with_explaining(forum, workspace):
    for number in range(calls.MOST_EXPLAINING + 3):
        add_meme(workspace, source="forum", id=f"p{number}", picture=None)
        assert forum.get(f"explanations/p{number}").status_code == 202
    assert len(rows(workspace, Job)) == calls.MOST_EXPLAINING


def test_an_explanation_that_fails_says_why(forum, workspace):
    key = add_meme(workspace, source="forum", id="p1")
    workspace.pictures.delete(stored(workspace, key).picture_sha256)
    forum.get("explanations/p1")
    run_jobs(workspace)
    answer = forum.get("explanations/p1")
    assert answer.status_code == 409 and "file is missing" in answer.text


def test_quarantined_content_does_not_leave(forum, workspace, owner):
    key = add_meme(workspace, "unspeakable", post="unspeakable too", source="forum", id="p1")
    forum.get("explanations/p1")
    run_jobs(workspace)
    referrals.quarantine(workspace, owner, key)
    read, explained = forum.get("memes/p1"), forum.get("explanations/p1")
    again = forum.post("memes", json={"id": "p1", "caption": "another"})
    assert (read.json()["availability"], read.json()["score"], explained.status_code) == ("quarantined", None, 403)
    assert "unspeakable" not in read.text + explained.text + again.text


def test_an_appeal_goes_to_a_lead_once(forum, workspace):
    key = add_meme(workspace, source="forum", id="p1", label=1)
    appeal = {"id": "p1", "reason": "It is satire."}
    assert [forum.post("appeals", json=appeal).status_code for _ in range(2)] == [201, 200]
    assert stored(workspace, key).status == Status.APPEALED
    assert [each.reason for each in rows(workspace, Appeal)] == ["It is satire."]
    assert forum.get("memes/p1").json().items() >= {"appealed": True, "label": 1}.items()


def test_a_withdrawn_post_is_gone_and_a_late_retry_does_not_bring_it_back(forum, workspace, owner):
    forum.post("memes", json=MEME)
    assert forum.delete("memes/p1%0A").is_client_error
    assert [forum.delete("memes/p1").status_code for _ in range(2)] == [204, 204]
    assert memes.count(workspace, owner, memes.MemeFilter()) == 0
    assert forum.get("memes/p1").json() == {"detail": "This meme was withdrawn."}
    assert forum.post("memes", json=MEME).status_code == 409
    assert forum.post("appeals", json={"id": "p1", "reason": "why"}).status_code == 404
    assert forum.get("explanations/p1").status_code == 404
    assert len(rows(workspace, LogEntry, LogEntry.action == "meme.withdrawn")) == 1
