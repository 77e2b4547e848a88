from memeaudit.workflows.review.deciding import Details, Verdict, decide, undo
from memeaudit.workflows.review.taken_back import details_by_meme
from tests.support import add_meme, add_person


def test_a_note_returns_only_to_its_writer_and_only_until_they_decide_again(workspace, owner):
    key = add_meme(workspace)
    undo(workspace, owner, decide(workspace, owner, key, Verdict.HATEFUL, details=Details(note="A slur")).uuid)
    assert details_by_meme(workspace, owner, [key])[key]["note"] == "A slur"
    assert details_by_meme(workspace, add_person(workspace, "ana"), [key]) == {}
    decide(workspace, owner, key, Verdict.NOT_HATEFUL)
    assert details_by_meme(workspace, owner, [key]) == {}
