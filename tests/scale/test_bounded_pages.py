import pytest

from memeaudit.workflows.audit.study import Question, open_study
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import NotFound
from memeaudit.workflows.evaluation import measuring, thresholds
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.retrain import previews
from memeaudit.workflows.retrain.runs import TrainingRequest
from tests.support import add_meme

pytestmark = pytest.mark.databases("sqlite")


@pytest.fixture
def keys(workspace, monkeypatch):
    monkeypatch.setattr(measuring, "MOST_ON_A_PAGE", 4)
    added = [add_meme(workspace, label=n % 2, picture=(n, 0, 0)) for n in range(9)]
    backlog.score_all(workspace)
    return added


@pytest.mark.slow
def test_a_page_studies_the_newest_memes_and_says_so_and_a_report_studies_all(workspace, owner, keys, monkeypatch):
    whole = open_study(workspace, owner, Question(), whole=True)
    monkeypatch.setattr(measuring, "VERY_LARGE", 0)
    study = open_study(workspace, owner, Question())
    assert (whole.cases.keys.tolist(), study.cases.evaluated.rows) == (keys, whole.cases.evaluated.rows[-4:])
    assert [measuring.NEWEST_ONLY in each.caveats for each in (study, whole)] == [True, False]
    with pytest.raises(NotFound, match="no version"):
        measuring.evaluated(workspace, owner, "missing", study.cases.evaluated.chosen)


def test_jobs_give_the_models_page_what_it_would_work_out_itself(workspace, owner, keys):
    assert measuring.outgrows_a_page(workspace)
    asked = (
        previews.request_run(workspace, owner, TrainingRequest()),
        previews.request_evidence(workspace, owner, "starter"),
    )
    outline, evidence = (jobs.run(workspace, key) or jobs.get(workspace, key).result for key in asked)
    assert outline == previews.of_run(workspace, owner, TrainingRequest())
    wanted = thresholds.evidence(workspace, owner, "starter").rows[-4:]
    found = previews.evidence_from(workspace, "starter", evidence).rows
    assert [(row.key, row.label, row.proba) for row in found] == [(row.key, row.label, row.proba) for row in wanted]
