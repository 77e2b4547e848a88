"""Once the encoders are cached, nothing tries to reach another machine, and no library keeps an id of this one."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Explanation
from memeaudit.workflows.pipeline import on_demand
from tests.faults.offline_run import PORT, wait_for
from tests.faults.test_interruptions import REVISION, name_encoders_as_on_the_hub
from tests.services import find_program
from tests.support import add_meme, rows

CHECKOUT = Path(__file__).parents[2]
ISOLATED = ["unshare", "--map-root-user", "--net"]
# Nothing else is passed on, so no proxy or offline switch of this machine can hide an attempt.
PASSED_ON = ("PATH", "PYTHONPATH", "LANG", "OMP_NUM_THREADS")


def bare_environment(**more):
    return {name: os.environ[name] for name in PASSED_ON if name in os.environ} | {k: str(v) for k, v in more.items()}


def addresses(trace):
    """Each port and address that was connected or sent to, and any resolver that was asked through a local socket."""
    text = trace.read_text()
    return {*re.findall(r'sin6?_port=htons\((\d+)\).*?"(.*?)"', text), *re.findall(r"/run/systemd/resolve", text)}


@pytest.mark.parametrize("imports", ["memeaudit, huggingface_hub.constants", "huggingface_hub.constants, memeaudit"])
def test_importing_the_package_switches_telemetry_off(imports, tmp_path):
    look = "print(os.environ['ORT_DISABLE_TELEMETRY'], huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY)"
    command = [sys.executable, "-c", f"import os, {imports}; {look}"]
    assert subprocess.check_output(command, env=bare_environment(), cwd=tmp_path, text=True) == "1 True\n"


@pytest.mark.databases("sqlite")
@pytest.mark.slow
def test_import_scoring_with_ocr_and_serving_try_no_outside_address(workspace, owner, tmp_path):
    for program in ("unshare", "ip", "strace"):
        find_program(program, "/usr/sbin")
    if subprocess.run([*ISOLATED, "strace", "-o", os.devnull, "true"], capture_output=True).returncode:
        pytest.skip("No network namespace can be made and traced here.")
    for name, folder in name_encoders_as_on_the_hub(workspace.ensembles / "starter").items():
        shutil.copytree(folder, tmp_path / f"hf/hub/models--{name.replace('/', '--')}/snapshots/{REVISION}")
    for folder in ("first", "home"):
        (tmp_path / folder).mkdir()
    shutil.copy(CHECKOUT / "assets/demo/img/10001.jpg", tmp_path / "first")
    own = bare_environment(HOME=tmp_path / "home", HF_HOME=tmp_path / "hf", MEMEAUDIT_WORKSPACE=workspace.root)
    (tmp_path / "environment.json").write_text(json.dumps(own))

    command = [*ISOLATED, sys.executable, "-m", "tests.faults.offline_run", tmp_path]
    more = {"PATH": "/usr/sbin", "PYTHONPATH": CHECKOUT}
    finding = {name: f"{os.environ.get(name, '')}:{folder}".lstrip(":") for name, folder in more.items()}
    with subprocess.Popen(command, env=os.environ | finding) as inside:
        try:
            wait_for(lambda: inside.poll() is not None or (tmp_path / "serve.trace").exists())
            [read] = rows(workspace, Meme)
            assert (bool(read.caption), read.score is None) == (True, False)
            on_demand.request(workspace, owner, key := add_meme(workspace))
            wait_for(lambda: inside.poll() is not None or rows(workspace, Explanation, Explanation.meme_key == key))
        finally:
            (tmp_path / "worker-is-done").touch()
    assert inside.returncode == 0

    tried = {trace.stem: addresses(trace) for trace in tmp_path.glob("*.trace")}
    # The probe calls the app, which shows that an attempt is noted.
    assert tried == {"probe": {(str(PORT), "127.0.0.1")}} | {
        name: set() for name in ("library", "import", "score", "serve")
    }
    asked = json.loads((tmp_path / "asked.json").read_text())
    assert {url.split("/")[2] for url in asked if url.startswith("http")} == {f"127.0.0.1:{PORT}"}
    left = [file for file in (tmp_path / "home").rglob("*") if file.is_file()]
    assert [file for file in left if not file.match("matplotlib/fontlist-*")] == []
