"""Versions by data set, as files for a paper."""

import json

import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import memeaudit
from tests.audit.scored import add_scored, add_version

LABELS, SCORES = [1, 1, 1, 0, 0, 0, 0], [0.9, 0.6, 0.2, 0.7, 0.3, 0.1, 0.4]


@pytest.mark.slow
def test_each_source_is_measured_on_its_test_split_in_every_format(workspace, run, tmp_path):
    tested = [
        (label, score, {"source": "a_b", "splits": ["test"]}) for label, score in zip(LABELS, SCORES, strict=True)
    ]
    keys = add_scored(workspace, [*tested, (1, 0.0, {"source": "a_b", "splits": ["train"]}), (1, 0.8), (0, 0.3)])
    add_version(workspace, dict.fromkeys(keys[-2:], 0.6), odd := "=50% $x^$|b")
    files = [tmp_path / f"out.{ending}" for ending in ("csv", "md", "tex", "pdf", "png", "svg")]
    found = json.loads(run("models", "results", "given", odd, "--json", *(f"--output={each}" for each in files)).stdout)
    assert [(row["version"], row["source"], row["n"]) for row in found] == [
        ("given", "a_b", 7),
        ("given", "test", 2),
        (odd, "test", 2),
    ]
    assert found[0]["macro_f1"] == pytest.approx(f1_score(LABELS, [each >= 0.5 for each in SCORES], average="macro"))
    assert found[0]["auroc"] == pytest.approx(roc_auc_score(LABELS, SCORES))
    assert found[0]["macro_f1_low"] < found[0]["macro_f1"] < found[0]["macro_f1_high"]
    assert pd.read_csv(files[0]).version.tolist()[-1] == f"'{odd}"
    assert r"| =50% \$x^\$\|b | n/a | n/a | 0.500 | 0.333 |" in files[1].read_text()
    assert r"{a\_b (test, n = 7)}" in files[2].read_text() and r"=50\% \$x" in files[2].read_text()
    assert [file.read_bytes()[:4] for file in files[3:]] == [b"%PDF", b"\x89PNG", b"<?xm"]
    assert "must end in one of .csv" in run("models", "results", "-o", tmp_path / "out.doc", exits=1).stderr
    results = memeaudit.open(workspace.root).results("given", split="train")
    assert (results.table.n.tolist(), len(results.curves().axes)) == ([1], 2)
