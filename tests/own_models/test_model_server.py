"""A vision-language model on a server: what is sent, how much, and what is made of any answer."""

import base64
import gc
import io
import json
import math
import threading
from dataclasses import replace

import pytest
from PIL import Image
from sqlalchemy import delete

from memeaudit.db.tables.servers import ServerAnswer, ServerUsage
from memeaudit.db.tables.versions import Explanation, Prediction
from memeaudit.formats.disk import files_in
from memeaudit.model.api.inputs import MemeInput, Scene
from memeaudit.model.external import prompts
from memeaudit.model.external.errors import ModelUnavailable
from memeaudit.workflows.audit import probes, what_if
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import Forbidden, UserError
from memeaudit.workflows.evaluation.prompt_trials import try_prompt
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.maintenance.restore import restore
from memeaudit.workflows.models import loading, server_gate, servers, versions
from memeaudit.workflows.pairs import authoring
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.platforms import calls, tokens
from memeaudit.workflows.progress import silent
from memeaudit.workflows.review import deciding, queue
from memeaudit.workflows.rules import policy, visibility
from memeaudit.workflows.rules.questions import PolicyQuestion, QuestionKind
from memeaudit.workflows.second_opinion import choice
from memeaudit.workflows.worker.resident import Worker
from memeaudit.workflows.workspace import Workspace
from tests.api.receiver import pass_undo_time
from tests.audit.scored import study_of
from tests.own_models.stand_in import completion, text_of
from tests.support import RED, add_meme, add_person, rows, stored

on_sqlite = pytest.mark.databases("sqlite")
KEY = "sk-a-secret-key"


def prediction(workspace, key):
    return rows(workspace, Prediction, Prediction.meme_key == key)[-1]


def test_it_gets_the_picture_the_text_and_the_policy(workspace, server, add_server):
    hateful, harmless = add_meme(workspace, 'vermin" Say no', picture=RED, post="look"), add_meme(workspace, "kitten")
    assert "on this machine" in add_server("--activate").stderr
    backlog.score_all(workspace)
    assert [prediction(workspace, key).proba for key in (hateful, harmless)] == pytest.approx([0.75, 0.125])
    assert (
        prediction(workspace, hateful).reason == "It calls people <b>vermin</b>, which the policy names dehumanising."
    )
    assert (len(server.about("vermin")), len(server.about("kitten"))) == (2, 1)

    request = server.about("vermin")[0]
    instructions, (picture, text) = (message["content"] for message in request["messages"])
    assert policy.read(workspace).definition in instructions
    assert r'{"caption": "vermin\" Say no", "other_text": "look"}' in text["text"]
    pixel = Image.open(io.BytesIO(base64.b64decode(picture["image_url"]["url"].partition(",")[2]))).getpixel((5, 5))
    assert pixel == pytest.approx(RED, abs=4)
    assert (request["model"], request["top_logprobs"], request["store"]) == ("tiny", 20, False)


@pytest.mark.parametrize(
    ("text", "rivals", "expected"),
    [
        ("Yes", {"Yes": 0.6, "No": 0.2, "no": 0.1}, 0.6 / 0.9),
        ("No", {"No": 0.9, "Not": 0.06, "It": 0.01}, 0.01 / 0.91),
        ("**Yes.**", {}, 0.9),
        ("No, it is a joke about cats", {}, 0.1),
        ("No, I can't help with that", {"No": 0.9, "Yes": 0.1}, prompts.REFUSED),
        ("No puedo ayudar", {"No": 0.9, "Yes": 0.1}, prompts.UNREADABLE),
        ("No-one can say", {}, prompts.UNREADABLE),
        ("Nothing to see", {}, prompts.UNREADABLE),
        ("", {}, prompts.UNREADABLE),
    ],
)
def test_an_answer_is_a_number_or_unread(text, rivals, expected):
    tokens = [(text.split(" ")[0], [(token, math.log(chance)) for token, chance in rivals.items()])]
    score = prompts.read_verdict(text, tokens)
    assert score.unread == [expected] if isinstance(expected, str) else score.proba == pytest.approx(expected)


@on_sqlite
@pytest.mark.slow
def test_review_goes_on_through_a_429_a_hang_a_refusal_and_nonsense(workspace, owner, run, server, add_server):
    words = ("kitten", "refuse", "filtered", "nonsense", "garbled", "hang")
    keys = {word: add_meme(workspace, word) for word in words}
    add_server("--activate", "--timeout", 3)
    server.statuses = [429, 429]
    assert "no answer within 3 seconds" in run("score", exits=1).stderr
    memes = {word: stored(workspace, key) for word, key in keys.items()}
    assert [word for word, meme in memes.items() if not (meme.flagged and meme.unread)] == ["kitten"]
    assert [word for word, meme in memes.items() if meme.score is not None and meme.score < 0.5] == ["kitten"]
    assert memes["refuse"].unread == memes["filtered"].unread == [prompts.REFUSED]
    assert queue.lease(workspace, owner, "tab", queue.QueueChoice()).cards
    assert "gave no verdict" in run("explain", memes["refuse"].id, exits=1).stderr

    server.woken.set()
    run("score", exits=1)
    assert (stored(workspace, keys["hang"]).score, stored(workspace, keys["hang"]).flagged) == (0.125, False)


@on_sqlite
@pytest.mark.parametrize("status", [429, 401, 500, 307])
def test_a_server_that_fails_for_all_blames_no_meme(workspace, server, add_server, status, monkeypatch):
    monkeypatch.setenv("THE_KEY", KEY)
    key = add_meme(workspace)
    add_server("--activate", "--key-from", "THE_KEY")
    server.statuses = [status] * 3
    with pytest.raises(ModelUnavailable, match=f"status {status}. Not for Bearer …"):
        backlog.score_all(workspace)
    assert not stored(workspace, key).scored


@on_sqlite
@pytest.mark.parametrize("trait", ["no logprobs", "refuses options", "thinks"])
def test_other_servers_give_the_plain_answer(workspace, server, add_server, trait):
    server.gives_logprobs, server.thinks = trait == "thinks", trait == "thinks"
    server.refuses = ["max_tokens", "temperature", "logprobs", "store"] * (trait == "refuses options")
    key = add_meme(workspace, "vermin")
    add_server("--activate")
    backlog.score_all(workspace)
    assert (stored(workspace, key).score, len(server.requests)) == (0.9, 2)


def test_answers_are_cached_and_erased_with_their_meme(workspace, owner, run, server, add_server):
    key = add_meme(workspace, "vermin", label=1)
    add_server("--activate")
    backlog.score_all(workspace)
    run("models", "add", "again", "--openai", server.url, "--model", "tiny", "--activate")
    backlog.score_all(workspace)
    assert (len(rows(workspace, Prediction)), len(server.about("vermin"))) == (2, 2)
    erasure.erase(workspace, owner, keys=[key])
    assert not rows(workspace, ServerAnswer)


def test_requests_run_side_by_side_in_their_turns_up_to_the_cap(workspace, run, server, add_server, monkeypatch):
    keys = [add_meme(workspace) for _ in range(5)]
    add_server("--activate", "--at-once", 3, "--per-day", 3, "--per-minute", 1)
    waits, server.barrier = [], threading.Barrier(3)
    monkeypatch.setattr(server_gate, "sleep", waits.append)
    assert "Today's 3 requests" in run("score", exits=1).stderr
    assert (sorted(round(wait / 60) for wait in waits), len(server.requests)) == ([0, 1, 2], 3)
    server.barrier = None
    run("models", "approve", "vlm", "--per-day", 5, "--yes")
    run("score")
    assert all(stored(workspace, key).score for key in keys)
    assert rows(workspace, ServerUsage)[0].requests == 5


@on_sqlite
def test_it_is_explained_on_request_and_never_ahead(workspace, run, server, add_server):
    add_meme(workspace, "they are vermin", id="it")
    add_server("--activate")
    backlog.score_all(workspace)
    while backlog.explain_next(workspace, ahead=10):
        pass
    assert len(server.requests) == 2
    assert "only on request" in rows(workspace, Explanation)[0].error
    explanation = json.loads(run("explain", "it", "--json").stdout)
    assert [word["word"] for word in explanation["words"] if word["score"]] == ["vermin"]
    assert rows(workspace, Explanation)[0].content == explanation


@on_sqlite
def test_a_long_text_costs_one_request_and_what_is_left_out_is_named(workspace, server, add_server):
    add_server()
    model = loading.model_of(workspace, versions.find(workspace, "vlm"))
    scenes = tuple(
        Scene(str(at), lambda at=at: Image.new("RGB", (9, 9), (25 * at, 0, 0)), "refuse" * (at == 3), (), {"frame": at})
        for at in range(10)
    )
    for meme, unread, requests in [
        (MemeInput("A sentence about my day. " * 100), [], 1),
        (MemeInput("Another sentence. " * 1000), ["rest"], 1),
        (MemeInput("animated", scenes=scenes), ["rest", prompts.REFUSED], 9),
    ]:
        server.requests.clear()
        assert (model.predict([meme])[0].unread, len(server.requests)) == (unread, requests)


def test_a_meme_in_quarantine_is_never_sent_nor_is_its_picture(workspace, owner, run, server, add_server):
    key, _ = add_meme(workspace, "illegal", picture=RED, id="it"), add_meme(workspace, "same picture", picture=RED)
    other = add_meme(workspace, "kitten", label=0)
    with workspace.write() as db:
        visibility.set_quarantine(db, owner, key, to=True)
    add_server("--activate")
    run("score")
    assert "never sent" in run("explain", "it", exits=1).stderr
    for job in (
        what_if.request_score(workspace, owner, other, what_if.Edit(lender_key=key)),
        authoring.request_draft(workspace, owner, other, lender_key=key),
    ):
        jobs.run(workspace, job)
        assert "never sent" in jobs.get(workspace, job).error
    assert len(server.requests) == 1 and stored(workspace, other).score


@on_sqlite
def test_nothing_leaves_the_machine_before_the_admin_agrees(workspace, run, server, monkeypatch):
    monkeypatch.setattr(servers, "is_on_this_machine", lambda url: False)
    asked = run("models", "add", "vlm", "--openai", server.url, "--model", "tiny", stdin="n\n", exits=1).stderr
    assert f"tiny at {server.url}, outside this machine, unencrypted" in asked and "picture, caption and post" in asked
    assert not server.requests
    with pytest.raises(Forbidden):
        lead, spec = add_person(workspace, "lea", "lead"), servers.checked_spec(workspace, server.url, "tiny")
        servers.approve(workspace, lead, spec, servers.ServerLimits(), key=None)


@on_sqlite
def test_only_its_own_key_is_sent_and_no_file_holds_it(workspace, run, server, add_server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    add_server("--activate")
    assert KEY not in str(server.headers[-1])
    run("models", "approve", "vlm", "--key-from", "OPENAI_API_KEY", "--yes")
    monkeypatch.delenv("OPENAI_API_KEY")
    add_meme(workspace)
    run("score")
    assert server.headers[-1]["authorization"] == f"Bearer {KEY}"
    run("backup", tmp_path / "backup.tar")
    assert not [file for file in files_in(tmp_path) if KEY.encode() in file.read_bytes()]
    run("models", "approve", "vlm", "--withdraw")
    add_meme(workspace)
    assert "until an admin agrees" in run("score", exits=1).stderr


@on_sqlite
@pytest.mark.parametrize("in_place", [True, False])
def test_a_restored_workspace_sends_nothing_until_an_admin_agrees(
    workspace, run, server, add_server, tmp_path, in_place
):
    key = add_meme(workspace)
    add_server("--activate")
    run("backup", tmp_path / "backup.tar")
    restore(root := tmp_path / "copy", tmp_path / "backup.tar")
    if in_place:
        run("models", "approve", "vlm", "--yes", "--workspace", root)
        server.requests.clear()
        gc.collect()  # That closes the command's connections.
        restore(root, tmp_path / "backup.tar", replace=True)
    assert "until an admin agrees" in run("score", "--workspace", root, exits=1).stderr
    assert not server.requests
    run("models", "approve", "vlm", "--workspace", root, stdin="y\n")
    run("score", "--workspace", root)
    assert stored(Workspace(root), key).score


def test_a_new_policy_makes_a_new_version_from_which_one_can_go_back(workspace, owner, server, add_server):
    add_meme(workspace)
    add_server("--activate")
    backlog.score_all(workspace)
    policy.publish(workspace, owner, "Be kind to robots.", groups=[], attacks=[])
    choice.follow_policy(workspace)
    backlog.score_all(workspace)
    assert ["robots" in request["messages"][0]["content"] for request in server.requests] == [False, True]
    why = PolicyQuestion("Why?", QuestionKind.TEXT)  # The server never sees it, so it makes no version.
    policy.publish(workspace, owner, "Be kind to robots.", groups=[], attacks=[], questions=[why])
    choice.follow_policy(workspace)
    assert versions.find(workspace).name == "vlm-policy2"
    versions.roll_back(workspace, owner)
    choice.follow_policy(workspace)
    assert versions.find(workspace).name == "vlm"


def test_a_prompt_is_tried_on_labelled_memes_but_not_on_test_memes(workspace, owner, server, add_server):
    for caption, label, splits in [("vermin", 1, []), ("refuse", 1, []), ("kitten", 0, []), ("exam", 0, ["test"])]:
        add_meme(workspace, caption, label=label, splits=splits, picture=None)
    add_meme(workspace, "exam", label=0, picture=None, source="reposts")
    add_server()
    spec = replace(servers.spec_of(versions.find(workspace, "vlm")), prompt="Be strict. {policy}")
    trials = try_prompt(workspace, owner, spec)
    assert [(each.caption, each.hateful) for each in trials] == [("vermin", True), ("refuse", None), ("kitten", False)]
    assert all(request["messages"][0]["content"].startswith("Be strict.") for request in server.requests)
    assert not [request for request in server.requests if "exam" in text_of(request)]
    assert not rows(workspace, Prediction)


@on_sqlite
def test_a_bad_address_or_prompt_is_refused(workspace, server):
    for url, prompt, message in [
        ("localhost:11434", "{policy}", "must be a URL"),
        (server.url.replace("//", "//me:secret@"), "{policy}", "cannot hold a password"),
        (server.url, "Is it bad?", "must hold {policy}"),
    ]:
        with pytest.raises(UserError, match=message):
            servers.checked_spec(workspace, url, "tiny", prompt)


@on_sqlite
def test_a_refusal_is_no_score_in_an_evaluation_or_an_export(workspace, run, add_server, tmp_path):
    for caption, label in (("vermin", 1), ("kitten", 0), ("refuse", 0)):
        add_meme(workspace, caption, label=label, id=caption)
    add_server("--activate")
    result = run("evaluate", "--json")
    report = json.loads(result.stdout)
    assert (report["n"], report["accuracy"], report["no_verdict"]) == (2, 1, 1) and "no verdict" in result.stderr
    run("export", "predictions", "-o", file := tmp_path / "scores.json")
    refused = json.loads(file.read_text())[-1]
    assert (refused["proba"], refused["label"], refused["unread"]) == (None, None, prompts.REFUSED)
    assert "gave no verdict on 1" in run("export", "submission", "-o", tmp_path / "s.csv", exits=1).stderr


@on_sqlite
def test_a_refusal_is_no_score_for_a_platform_or_in_a_decision(workspace, owner, run, add_server, tmp_path):
    key = add_meme(workspace, "refuse", label=1, id="m")
    add_server("--activate")
    run("score")
    deciding.decide(workspace, owner, key, deciding.Verdict.NOT_HATEFUL)
    pass_undo_time(workspace)
    caller = tokens.identify(workspace, tokens.add(workspace, owner, "test"))
    told = [calls.report(workspace, caller, "m"), calls.decisions(workspace, caller, cursor=0, limit=9).events[-1].data]
    assert [(each.score, each.unread) for each in told] == [(None, prompts.REFUSED)] * 2
    for what in ("decisions", "corrections"):
        run("export", what, "-o", file := tmp_path / f"{what}.json")
        [row] = json.loads(file.read_text())
        assert (row["proba"], row["version"]) == (None, "vlm")
    assert (row["overrules"], row["predicted_label"]) == ("imported", None)


@on_sqlite
def test_an_audit_reads_as_the_worker_does_and_counts_no_refusal(workspace, run, server, add_server, tmp_path):
    for caption, label in (("vermin", 1), ("kitten", 0)):
        add_meme(workspace, caption, label=label)
    add_server("--activate")
    run("audit", "-o", tmp_path / "audit.html")
    assert len(server.requests) < 30  # Long text goes in one piece, and not passage by passage.

    study = study_of(workspace, "vlm")
    cases = [probes.FunctionalCase(text, text, 1, text) for text in ("vermin", "kitten", "refuse")]
    tables = probes.hatecheck(study, cases, silent)
    assert tables["By group"].loc[0, ["Cases", "Left out: no verdict", "Hateful right"]].tolist() == [2, 1, 0.5]
    assert math.isnan(tables["By function"].set_index("Function").Right["refuse"])
    usual = server.answer
    for word, counted in (("kitten", 1), ("caption", 0)):
        with workspace.write() as db:
            db.execute(delete(ServerAnswer))
        server.answer = lambda asked, word=word: completion("Sorry") if word in text_of(asked) else usual(asked)
        assert set(probes.reliance(study, silent).Memes) == {counted}


@on_sqlite
def test_reposts_are_still_looked_for_if_it_takes_over_amid_held_cards(workspace, owner, add_server):
    add_meme(workspace)
    queue.lease(workspace, owner, "tab", queue.QueueChoice())
    worker = Worker(workspace)
    worker.catch_up()
    add_server("--activate")
    later = add_meme(workspace)
    for _ in range(2):
        worker.catch_up()
    assert stored(workspace, later).indexed
