import json

import pytest

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Prediction
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.ingest.predictions import import_predictions
from memeaudit.workflows.pipeline import backlog, on_demand
from tests.data.files import write
from tests.support import add_meme, rows, stored


def probas(workspace):
    ids = {meme.key: meme.id for meme in rows(workspace, Meme)}
    return {ids[each.meme_key]: each.proba for each in rows(workspace, Prediction)}


def test_rows_are_joined_by_id_and_the_rest_reported(workspace, run, tmp_path):
    for id in ("01235", "007", "07", "cat.png", "8", "08"):
        add_meme(workspace, id=id)
    table = "Scores of our model\nID;Probability\ncat;0,3\n1235,0;０，９\n7;0,5\n08;25%\nabsent;0,1\n8;1,7\n"
    result = run("import-predictions", write(tmp_path, {"p.csv": table}) / "p.csv", "--json", exits=1)
    report = json.loads(result.stdout)
    assert probas(workspace) == {"cat.png": 0.3, "01235": 0.9, "08": 0.25}
    assert (report["unmatched"], report["ambiguous"]) == (["absent"], ["7"])
    assert 'line 8: The score "1,7" is not a probability' in result.stderr


def test_the_versions_name_is_checked_like_any_other(workspace, owner, tmp_path):
    add_meme(workspace, id="a")
    file = write(tmp_path, {"p.csv": "id,proba\na,0.5\n"}) / "p.csv"
    with pytest.raises(UserError, match="printable characters"):
        import_predictions(workspace, owner, file, name="two\nlines")


def test_folds_are_averaged_on_logits_whatever_their_order(workspace, owner, tmp_path):
    add_meme(workspace, id="00001"), add_meme(workspace, id="00002")
    files = {
        "meme_fold_0_test_seen_preds.csv": "id,proba,label\n1,0.5,0\n2,0.2,0\n",
        "meme_fold_1_test_seen_preds.csv": "id,proba,label\n2,0.8,1\n1,0.9,1\n",
        "meme_fold_1_dev_01_preds.csv": "id,proba,label,gt\n-1,0.8,1,1\n",
        "meme_fold_1_metrics.json": "{}",
    }
    report = import_predictions(workspace, owner, write(tmp_path / "folds", files))
    assert probas(workspace) == pytest.approx({"00001": 0.75, "00002": 0.5})
    assert ([each.members for each in rows(workspace, Prediction)], report.without_id) == ([[0.5, 0.9], [0.2, 0.8]], 1)


def test_such_a_version_orders_the_queue_and_explains_nothing(workspace, owner, run, tmp_path):
    low, high = add_meme(workspace, id="a"), add_meme(workspace, id="b")
    on_demand.explain(workspace, owner, high)
    path = write(tmp_path, {"p.csv": "id,proba,label\na,0.1,0\nb,0.3,1\n"}) / "p.csv"
    assert "threshold 0.200" in run("import-predictions", path, "--name", "theirs", "--activate").stdout
    backlog.score_all(workspace)
    assert [(stored(workspace, key).score, stored(workspace, key).flagged) for key in (low, high)] == [
        (0.1, False),
        (0.3, True),
    ]
    with pytest.raises(UserError, match="another model"):
        on_demand.explain(workspace, owner, high)


def test_an_id_in_two_sources_needs_the_source(workspace, owner, tmp_path):
    add_meme(workspace, id="1", source="a")
    wanted = add_meme(workspace, id="1", source="b")
    path = write(tmp_path, {"p.csv": "id,proba\n1,0.4\n"}) / "p.csv"
    with pytest.raises(UserError, match="Name the source"):
        import_predictions(workspace, owner, path)
    import_predictions(workspace, owner, path, source="b")
    assert [each.meme_key for each in rows(workspace, Prediction)] == [wanted]


def test_words_and_other_columns_are_kept_and_more_can_be_added(workspace, run, tmp_path):
    last = [add_meme(workspace, id=name) for name in "abc"][-1]
    files = {
        "1.csv": "id,label,Reason,Prompt\na,Hateful,a slur,p1\nb,not hateful,,p1\n",
        "2.csv": "id,proba\nb,0.4\nc,0.7\n",
    }
    write(tmp_path, files)
    run("import-predictions", tmp_path / "1.csv", "--name", "theirs", "--activate")
    backlog.score_all(workspace)
    assert (
        "b keeps its score 0" in run("import-predictions", tmp_path / "2.csv", "--name=theirs", "--add", exits=1).stderr
    )
    assert "its own scores" in run("import-predictions", tmp_path / "2.csv", "--name=starter", "--add", exits=1).stderr
    backlog.score_all(workspace)
    assert stored(workspace, last).score == 0.7
    run("export", "predictions", "-o", tmp_path / "out.json")
    exported = [(row["proba"], row["reason"], row["Prompt"]) for row in json.loads((tmp_path / "out.json").read_text())]
    assert exported == [(1, "a slur", "p1"), (0, None, "p1"), (0.7, None, None)]


def test_a_true_label_never_stands_in_for_a_score(workspace, run, tmp_path):
    add_meme(workspace, id="a"), add_meme(workspace, id="b")
    write(tmp_path, {"p.csv": "id,label,p\na,1,0.2\n", "p.jsonl": '{"id":"a","label":1}\n{"id":"b","proba":0.3}\n'})
    assert "call it proba" in run("import-predictions", tmp_path / "p.csv", exits=1).stderr
    run("import-predictions", tmp_path / "p.jsonl", exits=1)
    assert probas(workspace) == {"b": 0.3}
