import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import memeaudit
from memeaudit.db.tables.review import Lease
from memeaudit.workflows.errors import UserError
from tests.support import RED, png, rows

CHECKOUT = Path(__file__).parents[1]


def test_frames_go_in_and_come_out(workspace, run, tmp_path):
    (tmp_path / "a.png").write_bytes(png(size=(50, 40)))
    pictures = [Image.new("RGB", (40, 40), RED), png(), tmp_path / "a.png", "missing.png", None]
    texts = ["<b>vermin</b> filth", "NA", "kitten", "lost", "no picture"]
    frame = pd.DataFrame(
        {"id": ["01235", "2", "3", "4", "5"], "img": pictures, "text": texts, "label": [None, 0, 1, 0, 0]}
    )
    opened = memeaudit.open(workspace.root)
    report = opened.add_memes(frame, source="mine")
    assert (report.new, ["missing.png" in problem.cause for problem in report.problems]) == (4, [True])

    opened.catch_up()
    assert opened.memes()[["id", "text"]].values.tolist()[:2] == [["01235", texts[0]], ["2", "NA"]]
    assert (opened.queue().id.tolist(), rows(workspace, Lease)) == (["01235"], [])
    drawn = opened.explain("01235")._repr_html_()
    assert "&lt;b&gt;vermin" in drawn and "data:image/jpeg" in drawn
    opened.decide("01235", "hateful")
    assert opened.queue().empty and opened.pairs().empty
    for name in ("memes", "predictions", "decisions"):
        run("export", name, "-o", tmp_path / "table.csv")
        assert list(getattr(opened, name)()) == list(pd.read_csv(tmp_path / "table.csv"))

    opened.add_predictions(opened.memes()[["id"]].assign(proba=[0.9, 0.1, 0.8, 0.2]), "perfect")
    assert opened.evaluate("perfect")["auroc"] == opened.compare("perfect")["candidate"]["auroc"] == 1
    with pytest.raises(UserError, match="Choose from hateful, not_hateful"):
        opened.decide("2", "hate")
    with pytest.raises(UserError, match="must be in a file"):
        opened.add_function(len, "mine")
    with pytest.raises(UserError, match="no source 'other'"):
        opened.memes(source="other")


@pytest.mark.databases("sqlite")
def test_pictures_without_ids_are_known_by_their_content(workspace):
    opened, first, second = memeaudit.open(workspace.root), png(), png(size=(50, 40))
    opened.add_memes(pd.DataFrame({"img": [first], "text": ["one"]}))
    report = opened.add_memes(pd.DataFrame({"img": [second, first], "text": ["two", "one"]}), update=True)
    assert (report.new, report.unchanged, report.changed) == (1, 1, 0)


@pytest.mark.databases("sqlite")
def test_it_loads_no_torch_and_works_beside_a_notebooks_own_model_module(workspace, tmp_path):
    (tmp_path / "model.py").write_text("mine = True")
    script = (
        "import sys; sys.path.insert(0, '');"
        "import model, memeaudit, memeaudit.model; memeaudit.open(sys.argv[1]).memes();"
        "sys.exit('torch' in sys.modules or not model.mine)"
    )
    subprocess.run([sys.executable, "-c", script, workspace.root], cwd=tmp_path, check=True)


@pytest.mark.databases("sqlite")
def test_a_workspace_is_made_only_when_asked_for(workspace, tmp_path):
    with pytest.raises(UserError, match="no workspace"):
        memeaudit.open(tmp_path / "new")
    assert memeaudit.open(tmp_path / "new", create=True).memes().empty


@pytest.mark.databases("sqlite")
@pytest.mark.slow
def test_the_notebook_and_the_manuals_example_run(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("error-analysis-workspace", "my-workspace"):
        shutil.copytree(workspace.root, name)
    cells, names = json.loads((CHECKOUT / "examples" / "error-analysis.ipynb").read_text("utf-8"))["cells"], {}
    for cell in cells:
        exec("".join(cell["source"]) if cell["cell_type"] == "code" else "", names)
    assert (names["figures"]["n"], len(names["explanations"]), len(names["pairs"])) == (20, 4, 5)

    exec(re.search(r"```python\n(.*?)```", (CHECKOUT / "docs" / "python.md").read_text("utf-8"), re.DOTALL)[1], names)
    assert names["workspace"].decisions().verdict.tolist() == ["hateful"]
