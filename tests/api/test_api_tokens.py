import json
from datetime import UTC, datetime, timedelta

import pytest

from memeaudit.db.tables.activity import LogEntry
from memeaudit.workflows.errors import Forbidden
from memeaudit.workflows.platforms import events, tokens, webhooks
from memeaudit.workflows.platforms.tokens import TokenScope
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.team import accounts
from tests.api.receiver import pass_undo_time
from tests.support import add_meme, add_person, rows

REQUESTS = [
    (TokenScope.SUBMIT, "POST", "memes", {"id": "p2", "post": "text"}),
    (TokenScope.READ, "GET", "memes/p1", None),
    (TokenScope.READ, "GET", "explanations/p1", None),
    (TokenScope.READ, "GET", "statements/p1", None),
    (TokenScope.READ, "GET", "decisions", None),
    (TokenScope.READ, "GET", "../openapi.json", None),
    (TokenScope.APPEAL, "POST", "appeals", {"id": "p1", "reason": "why"}),
    (TokenScope.WITHDRAW, "DELETE", "memes/p1", None),
]


def test_each_route_needs_its_own_scope(connect, workspace, owner):
    events.set_undo_seconds(workspace, owner, 0)
    decide(workspace, owner, add_meme(workspace, source="forum", id="p1"), Verdict.HATEFUL)
    clients = {scope: connect(scope.value, source="forum", scopes=[scope]) for scope in TokenScope}
    for needed, method, path, body in REQUESTS:
        assert connect(None).request(method, path, json=body).status_code == 401
        for scope, client in clients.items():
            answer = client.request(method, path, json=body)
            assert answer.is_success if scope == needed else answer.status_code == 403, (scope, path)
    paths = clients[TokenScope.READ].get("../openapi.json").json()["paths"]
    documented = [operation["security"][0]["token"][0] for path in paths.values() for operation in path.values()]
    assert sorted([*documented, TokenScope.READ]) == sorted(needed for needed, *_ in REQUESTS)


def test_there_is_no_documentation_page(connect, forum):
    for path in ("../docs", "../redoc"):
        assert (connect(None).get(path).status_code, forum.get(path).status_code) == (401, 404)


def test_a_token_reaches_no_other_source(connect, forum, workspace):
    forum.post("memes", json={"id": "p1", "post": "ours", "reports": 1})
    pass_undo_time(workspace)
    other = connect("other")
    for _, method, path, body in REQUESTS:
        if "p1" in f"{path}{body}":
            assert other.request(method, path, json=body).status_code == 404
    assert (len(forum.get("decisions").json()["events"]), other.get("decisions").json()["events"]) == (1, [])
    assert other.post("memes", json={"id": "p1", "post": "theirs"}).status_code == 201


def test_a_token_from_the_command_line_works_until_it_is_revoked(run, connect, workspace):
    secret = run("tokens", "add", "forum", "--scope", "read", "--rate", "50").stdout.strip()
    client, headers = connect(None), {"Authorization": f"bearer {secret}"}
    assert client.get("decisions", headers=headers).status_code == 200
    [listed] = json.loads(run("tokens", "list", "--json").stdout)
    assert (listed["scopes"], listed["per_minute"], bool(listed["used_at"])) == (["read"], 50, True)
    assert "forum" in run("tokens", "list").stdout
    assert "already a token" in run("tokens", "add", "forum", exits=1).stderr
    run("tokens", "revoke", "forum")
    assert client.get("decisions", headers=headers).status_code == 401
    assert [entry.action for entry in rows(workspace, LogEntry)] == ["token.added", "token.revoked"]
    assert not any(secret.encode() in file.read_bytes() for file in workspace.root.glob("memeaudit.db*"))
    assert not accounts.exist(workspace)


def test_past_its_rate_a_token_is_told_when_to_return(connect):
    hasty = connect("hasty", per_minute=2)
    # Five, since the minute may turn between them.
    refused = [answer for _ in range(5) if (answer := hasty.get("decisions")).status_code == 429]
    assert 1 <= int(refused[0].headers["retry-after"]) <= 60
    assert connect("calm").get("decisions").status_code == 200


@pytest.mark.parametrize("rate", [1, 7, 200])
def test_web_processes_share_one_allowance(workspace, owner, rate):
    secret = tokens.add(workspace, owner, "forum", per_minute=rate)
    processes, at = [tokens.RateLimit() for _ in range(3)], datetime(2030, 1, 1, 12, 0, 20, tzinfo=UTC)

    def waits(at):
        token = tokens.identify(workspace, secret).token
        return [processes[turn % 3].wait_for(workspace, token, at=at) for turn in range(rate + 20)]

    assert sorted(waits(at)) == [0] * rate + [40] * 20
    assert set(waits(at)) == {40}
    assert waits(at + timedelta(seconds=40)).count(0) == rate


@pytest.mark.parametrize("role", ["moderator", "researcher", "lead"])
def test_only_an_admin_sets_up_platforms(workspace, owner, receiver, role):
    person = add_person(workspace, "kim", role)
    key, _ = webhooks.add(workspace, owner, receiver.url)
    on_webhook = (webhooks.remove, webhooks.pause, webhooks.resume, webhooks.rotate_secret, webhooks.send_test)
    for action, *arguments in [
        (tokens.add, "forum"),
        (tokens.revoke, "forum"),
        (tokens.list_tokens,),
        (webhooks.add, receiver.url),
        (webhooks.list_webhooks,),
        (events.set_undo_seconds, 0),
        *((action, key) for action in on_webhook),
    ]:
        with pytest.raises(Forbidden):
            action(workspace, person, *arguments)
