import csv
import json

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from memeaudit.db.tables.review import Decision, Served, Verdict
from memeaudit.pages.parts import html
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.review import history
from memeaudit.workflows.review.deciding import Details, Shown, decide
from memeaudit.workflows.rules import policy, questions
from memeaudit.workflows.rules.questions import PolicyQuestion, QuestionKind, Required
from memeaudit.workflows.team import agreement, dashboard
from memeaudit.workflows.team.agreement import Agreement
from tests.support import add_meme, add_person, rows

H, N = Verdict.HATEFUL, Verdict.NOT_HATEFUL
IRONY = PolicyQuestion("Irony?", QuestionKind.CHOICE, ["yes", "no"])
WHERE = PolicyQuestion("Where?", QuestionKind.CHOICES, ["text", "picture"])
SEVERITY = PolicyQuestion("How bad?", QuestionKind.RATING, required=Required.IF_HATEFUL)
WHY = PolicyQuestion("Why?", QuestionKind.TEXT)


def ask(workspace, *asked):
    """Returns what a card under the new version says was on screen."""
    version = policy.publish(workspace, workspace.owner, "No attacks.", groups=[], attacks=[], questions=asked)
    return Shown(1, None, version.key, False, Served.RANKED)


@pytest.mark.parametrize(
    ("asked", "complaint"),
    [
        ([WHY, PolicyQuestion(" ", QuestionKind.TEXT)], "Question 2 has no wording"),
        ([WHY, PolicyQuestion(" why? ", QuestionKind.RATING)], "asked twice"),
        ([PolicyQuestion("Sure?", QuestionKind.CHOICE, ["yes", " yes", ""])], "needs 2 to 9 options"),
        ([PolicyQuestion("Sure?", QuestionKind.RATING, highest=10)], "between 2 and 9"),
        ([WHY] * 13, "at most 12"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(asked, complaint):
    with pytest.raises(UserError, match=complaint):
        questions.tidied(asked)


def test_answers_must_fit_the_version_that_was_on_screen(workspace, owner):
    key = add_meme(workspace)
    first = ask(workspace, IRONY, WHERE, SEVERITY, WHY)
    assert ask(workspace, IRONY, WHERE, SEVERITY, WHY) == first
    second = ask(workspace, WHY)
    wrong = [{"Irony?": each} for each in ("maybe", ["yes"], None)] + [{"Why?": "text"}, {"Who?": "me"}]
    wrong += [{"How bad?": each} for each in (0, 6, "3", True, 3.0)]
    wrong += [{"Where?": each} for each in ("text", [], ["text", "text"], ["text", {}])]
    for details in [*(Details(answers=each) for each in wrong), Details(free_texts={"Irony?": "yes"})]:
        with pytest.raises(UserError, match="ersion 2 of the policy"):
            decide(workspace, owner, key, N, shown=first, details=details)
    with pytest.raises(UserError, match="needs an answer to “How bad"):
        decide(workspace, owner, key, H, shown=first)
    rated = Details(answers={"How bad?": 5})
    with pytest.raises(UserError, match="Version 3 of the policy does not ask"):
        decide(workspace, owner, key, H, shown=second, details=rated)
    assert rows(workspace, Decision) == []
    assert decide(workspace, owner, key, H, shown=first, details=rated).answers == rated.answers


def test_answers_are_exported_and_stay_text(workspace, owner, run, tmp_path):
    text, answers = "=1+1 <b>", {"Irony?": "no", "Where?": ["text", "picture"], "How bad?": 3}
    shown = ask(workspace, IRONY, WHERE, SEVERITY, WHY)
    decide(
        workspace,
        owner,
        add_meme(workspace),
        H,
        shown=shown,
        details=Details(answers=answers, free_texts={"Why?": text}),
    )
    assert "=1+1 &lt;b&gt;" in html.part("opinion", history.own(workspace, owner, limit=1)[0])
    shown = ask(workspace, PolicyQuestion("How bad?", QuestionKind.CHOICE, ["mild", "grave"]))
    decide(workspace, owner, add_meme(workspace), N, shown=shown, details=Details(answers={"How bad?": "mild"}))
    for name in ("d.jsonl", "d.csv", "d.parquet"):
        run("export", "decisions", "-o", tmp_path / name)
    one, two = map(json.loads, (tmp_path / "d.jsonl").read_text().splitlines())
    assert {title: one[f"answer: {title}"] for title in (*answers, "Why?")} == answers | {"Why?": text}
    assert (two["answer: How bad?"], two["answer: Why?"]) == ("mild", None)
    assert next(csv.DictReader((tmp_path / "d.csv").read_text().splitlines()))["answer: Why?"] == f"'{text}"


@given(st.lists(st.lists(st.integers(1, 5), min_size=3, max_size=3), min_size=2, max_size=8))
def test_alpha_on_ratings_equals_the_reference_library(units):
    ours = agreement.alpha(units, agreement.DISTANCES[QuestionKind.RATING])
    assume(ours is not None)
    assert ours == pytest.approx(krippendorff.alpha(np.array(units).T, level_of_measurement="interval"))


def test_agreement_counts_answers_to_the_same_question(workspace, owner):
    people = add_person(workspace, "ana"), add_person(workspace, "ben")

    def answer(shown, *given):
        key = add_meme(workspace)
        for person, answers in zip(people, given, strict=True):
            decide(workspace, person, key, N, shown=shown, details=Details(answers=answers))

    answer(ask(workspace, PolicyQuestion("How bad?", QuestionKind.RATING, highest=9)), {"How bad?": 1}, {"How bad?": 9})
    shown = ask(workspace, IRONY, WHERE, SEVERITY, WHY)
    answer(shown, {"How bad?": 1, "Where?": ["text"], "Irony?": "no"}, {"How bad?": 1, "Where?": ["text", "picture"]})
    answer(shown, {"How bad?": 4, "Where?": ["picture"]}, {"How bad?": 4, "Where?": ["picture"]})
    # "Where?": the shared memes' distances add up to 0.5, and those of all six pairs to 3.5.
    assert dashboard.work(workspace, owner, days=1).agreement_by_question == {
        "Irony?": Agreement(None, 0),
        "Where?": Agreement(pytest.approx(1 - 3 * 0.5 / 3.5), 2),
        "How bad?": Agreement(1.0, 2),
    }
