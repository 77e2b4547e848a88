from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.ingest import import_path
from tests.data.files import write
from tests.support import rows

TABLE = """Meme ID;text;Annotator ID;label;country
1;first;ann;hateful;de
2;tied;ann;yes;de
1;first;bo;0;us
2;tied;bo;no;us
1;first;cy;1;us
3;unclear;ann;1;de
3;unclear;bo;perhaps;us
4;twice;ann;1;de
4;twice;ann;0;de
5;alone;bo;0;us
6;one text;ann;1;de
6;another;bo;0;us
"""


def test_a_row_for_each_annotator_becomes_one_meme_with_votes(workspace, owner, tmp_path):
    report = import_path(workspace, owner, write(tmp_path, {"votes.csv": TABLE}) / "votes.csv")
    memes = {meme.id: meme for meme in rows(workspace, Meme)}
    assert {name: meme.label for name, meme in memes.items()} == {"1": 1, "2": None, "5": 0}
    assert memes["1"].extras == {
        "votes": {"ann": 1, "bo": 0, "cy": 1},
        "country": {"ann": "de", "bo": "us", "cy": "us"},
    }
    causes = [problem.cause for problem in report.problems]
    assert len(causes) == 6 and 'line 8: The label "perhaps"' in causes[0] and "another label than before" in causes[3]
    assert "differ in the column text" in causes[5]
