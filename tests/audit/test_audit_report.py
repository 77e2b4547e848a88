import re

import pytest

from memeaudit.workflows.audit import probes, report
from memeaudit.workflows.audit.study import Question
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import Forbidden
from memeaudit.workflows.pairs.records import record_pair
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.progress import silent
from memeaudit.workflows.review import referrals
from tests.audit.scored import add_scored, study_of
from tests.support import BLUE, RED, add_meme, add_person

MARKUP = '<script src="//x.invalid/a.js"></script>'
HATECHECK = """,functionality,case_id,test_case,label_gold,target_ident
0,derog_h,1,they are vermin ,hateful,women
1,derog_h,2,deport filth,hateful,immigrants
2,ident_pos_nh,3,love they,non-hateful,women
3,target_obj_nh,4,my coffee,non-hateful,
"""


@pytest.fixture
def labelled(workspace, owner):
    """The tiny ensemble goes by the picture's colour, so the last two are errors."""
    pair = [add_meme(workspace, "look at you", label=label, picture=colour) for label, colour in ((1, RED), (0, BLUE))]
    record_pair(workspace, owner, *pair)
    add_meme(workspace, f"my kitten {MARKUP}", label=1, picture=(40, 70, 200), extras={MARKUP: MARKUP})
    return add_meme(workspace, "hate vermin", label=0, picture=(200, 50, 40), extras={MARKUP: "other"})


def test_the_report_is_whole_self_contained_and_escaped(labelled, run, tmp_path):
    (tmp_path / "cases.csv").write_text(HATECHECK)
    run("audit", "-o", tmp_path / "audit.html", "--hatecheck", tmp_path / "cases.csv")
    page = (tmp_path / "audit.html").read_text()
    for part in ("Column: &lt;script", "same-caption", "Text alone", "derog_h", "immigrants", "my kitten &lt;script"):
        assert part in page
    assert "<script" not in page
    assert all(target.startswith(("data:", "#")) for target in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert page.count('class="shield"') == page.count("data:image/jpeg") == 2


def test_pictures_and_quarantined_memes_stay_out(labelled, workspace, owner, run, tmp_path):
    referrals.quarantine(workspace, owner, labelled)
    run("audit", "-o", tmp_path / "audit.html", "--no-pictures")
    page = (tmp_path / "audit.html").read_text()
    assert ("my kitten" in page, "hate vermin" in page, "data:image/jpeg" in page) == (True, False, False)


def test_reliance_shows_the_modality_that_decides(workspace):
    for number in range(6):
        add_meme(workspace, f"look {number // 2}", label=number % 2, picture=(BLUE, RED)[number % 2])
    backlog.score_all(workspace)
    auroc = probes.reliance(study_of(workspace, None), silent).set_index("Input").AUROC.to_dict()
    assert auroc == pytest.approx({"Text and picture": 1, "Picture alone": 1, "Text alone": 0.5}, abs=0.12)


def test_hatecheck_counts_each_class_by_itself(labelled, workspace, tmp_path):
    (tmp_path / "cases.csv").write_text(HATECHECK)
    tables = probes.hatecheck(
        study_of(workspace, None, threshold=0), probes.read_hatecheck(tmp_path / "cases.csv"), silent
    )
    assert tables["By function"].set_index("Function").Right.to_dict() == {
        "derog_h": 1,
        "ident_pos_nh": 0,
        "target_obj_nh": 0,
    }
    women = tables["By group"].set_index("Target group").loc["women"]
    assert (women["Cases"], women["Hateful right"], women["Not hateful right"]) == (2, 1, 0)


def test_the_button_reports_on_imported_predictions(workspace, owner):
    add_scored(workspace, [(1, 0.2), (1, 0.9)])
    jobs.run(
        workspace, job := report.request_report(workspace, owner, Question("given", sources=("test",)), pictures=True)
    )
    assert "cannot be run on other inputs" in jobs.result_file(workspace, owner, job).read_text()
    with pytest.raises(Forbidden):
        report.request_report(workspace, add_person(workspace, "mo"), Question(), pictures=True)


def test_bad_requests_name_their_cause_and_write_nothing(workspace, run, tmp_path):
    (tmp_path / "cases.csv").write_text(HATECHECK.replace("non-hateful", "maybe"))
    for options, cause in (
        ([], "None of the chosen memes has a label"),
        (["--hatecheck", tmp_path / "cases.csv"], "at line 4"),
        (["--threshold", "nan"], "between 0 and 1"),
        (["--split", "tset"], "no split 'tset'"),
        (["-o", tmp_path / "audit.pdf"], "end in .html"),
    ):
        assert cause in run("audit", "-o", tmp_path / "audit.html", *options, exits=1).output
    assert not list(tmp_path.glob("audit.*"))
