"""The API in the real server, with its worker."""

import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from memeaudit.workflows.pipeline import claims
from memeaudit.workflows.platforms import events, tokens, webhooks
from memeaudit.workflows.workspace import Workspace
from tests.api.receiver import Receiver, eventually
from tests.browser.server import MEMEAUDIT, free_port
from tests.forking import ForkedServer
from tests.support import RED, add_meme, png

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def served(tmp_path_factory, tiny_ensemble):
    workspace = Workspace(tmp_path_factory.mktemp("served") / "workspace", starter=tiny_ensemble)
    events.set_undo_seconds(workspace, workspace.owner, 0)
    with ForkedServer(workspace.root) as server:
        yield workspace, server.url


def test_a_receiver_that_fails_twice_gets_the_event_while_another_hangs(served, receiver):
    workspace, url = served
    headers = {"Authorization": f"Bearer {tokens.add(workspace, workspace.owner, 'shop')}"}
    meme = {"picture": base64.b64encode(png(RED)).decode(), "caption": "a caption", "reports": 1}
    with Receiver() as hanging:
        hanging.awake.clear()
        receiver.statuses = [500, 503]
        stuck, _ = webhooks.add(workspace, workspace.owner, hanging.url, source="shop")
        key, secret = webhooks.add(workspace, workspace.owner, receiver.url, source="shop")
        assert requests.post(f"{url}/api/v1/memes", json=meme | {"id": "at://a/1"}, headers=headers).status_code == 201
        eventually(lambda: hanging.requests)
        eventually(lambda: requests.get(f"{url}/api/v1/memes/at://a/1", headers=headers).json()["score"])
        eventually(lambda: webhooks.list_webhooks(workspace, workspace.owner)[1].delivered)
        for each in (stuck, key):
            webhooks.remove(workspace, workspace.owner, each)
    heard = [(event["type"], event["data"]["id"], event["data"]["number"]) for event in receiver.verified(secret)]
    assert heard == [("meme.flagged", "at://a/1", 1)] * 3


def test_the_explain_command_asks_the_running_worker_and_loads_no_torch(served):
    workspace, _ = served
    add_meme(workspace, "look vermin", source="asked", id="by-command")
    eventually(lambda: claims.living_workers(workspace))
    command = [sys.executable, "-X", "importtime", *MEMEAUDIT[1:], "explain", "by-command", "--json"]
    ended = subprocess.run([*command, "--workspace", workspace.root], capture_output=True, text=True, check=True)
    assert [each["word"] for each in json.loads(ended.stdout)["words"]] == ["look", "vermin"]
    assert " sqlalchemy\n" in ended.stderr and " torch\n" not in ended.stderr


@pytest.mark.slow
def test_schemathesis_finds_nothing(served, tmp_path):
    workspace, url = served
    secret = tokens.add(workspace, workspace.owner, "fuzz", per_minute=tokens.MOST_PER_MINUTE)
    for name in ("post-1", "explained"):
        add_meme(workspace, source="fuzz", id=name, reports=1)
    reading = {"headers": {"Authorization": f"Bearer {secret}"}}
    eventually(lambda: requests.get(f"{url}/api/v1/explanations/explained", **reading).status_code == 200)
    settings = Path(__file__).with_name("schemathesis.toml")
    command = [Path(sys.executable).with_name("schemathesis"), "--config-file", settings, "run"]
    command += [f"{url}/api/openapi.json", "--url", f"{url}/api", "-H", f"Authorization: Bearer {secret}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 7" in result.stdout


@pytest.mark.slow
def test_the_manuals_examples_run(served, tmp_path):
    workspace, url = served
    manual = (ROOT / "docs/api.md").read_text().replace("http://127.0.0.1:8501", url).replace("9000", str(free_port()))
    [receiver] = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    (tmp_path / "receiver.py").write_text(receiver)
    (tmp_path / "meme.png").write_bytes(png(RED))
    examples = "".join(re.findall(r"```sh\n(.*?)```", manual, re.DOTALL))
    # A person would wait for the receiver to start, and would end it afterwards.
    examples = re.sub(r"memeaudit webhooks test \S+", r"for _ in $(seq 30); do \g<0> && break; done", examples)
    examples = examples.replace("webhooks test 1", "webhooks test $(memeaudit webhooks list | awk 'END {print $1}')")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", f"trap 'kill $(jobs -p)' EXIT\n{examples}"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "MEMEAUDIT_WORKSPACE": str(workspace.root)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count('"outcome":"new"') == 3 and "webhook.test" in result.stdout
    document = json.loads((tmp_path / "openapi.json").read_text())
    event, meme = (json.loads(block) for block in reversed(re.findall(r"```json\n(.*?)```", manual, re.DOTALL)))
    assert meme.keys() == document["components"]["schemas"]["MemeReport"]["properties"].keys()
    assert event["data"].keys() == document["components"]["schemas"]["EventData"]["properties"].keys()


def test_the_server_starts_without_fastapi_or_the_job_engine():
    check = "import sys, memeaudit.app; sys.exit('fastapi' in sys.modules or 'dbos' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0
