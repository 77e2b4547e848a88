import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import png

CHECKOUT = Path(__file__).parents[1]
SOURCE = ("db", "formats", "interfaces", "model", "pages", "workflows")


@pytest.mark.slow
def test_a_wheel_runs_the_main_job_outside_the_checkout(workspace, tmp_path):
    source = shutil.copytree(CHECKOUT, tmp_path / "source", ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache"))
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    shutil.rmtree(source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0] for name in wheel.namelist() if ".dist-info" not in name} == {"memeaudit"}
        assert {"memeaudit/.streamlit/config.toml", "memeaudit/assets/desk.js"} <= set(wheel.namelist())
        modules = {
            f"memeaudit/{file.relative_to(CHECKOUT)}" for top in SOURCE for file in (CHECKOUT / top).rglob("*.py")
        }
        assert modules <= set(wheel.namelist()), "List each package in pyproject.toml."
        wheel.extractall(tmp_path / "site")

    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    (tmp_path / "model.py").write_text("raise SystemExit('A notebook has a model.py of its own.')")

    def memeaudit(*arguments):
        command = [sys.executable, "-m", "memeaudit", "--workspace", workspace.root, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=installed, check=True, stdout=subprocess.PIPE).stdout

    (tmp_path / "a.png").write_bytes(png())
    (tmp_path / "memes.csv").write_text("id,img,text\n1,a.png,kitten\n")
    memeaudit("import", "memes.csv")
    assert [word["word"] for word in json.loads(memeaudit("explain", "1", "--json"))["words"]] == ["kitten"]
    memeaudit("export", "predictions", "-o", "scores.jsonl")
    assert 0 < json.loads((tmp_path / "scores.jsonl").read_text())["proba"] < 1
