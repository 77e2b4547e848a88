from dataclasses import replace

import pytest

from memeaudit.db import settings
from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.new_vectors import NewVector
from memeaudit.db.tables.signals import SignalMatch
from memeaudit.model.errors import ModelError
from memeaudit.model.language.terms import folded_for_terms, term_pattern
from memeaudit.model.language.vocabulary import DEFAULT_VOCABULARY, check_vocabulary
from memeaudit.pages.parts import html
from memeaudit.workflows import memes
from memeaudit.workflows.errors import Forbidden, UserError
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.retrain import object_tags
from memeaudit.workflows.review import cards, queue
from memeaudit.workflows.signals import catalogue, drafts, matches, matching, previews
from memeaudit.workflows.signals.drafts import SignalDraft, SignalKind
from tests.signals.showing import picture_of
from tests.support import RED, add_meme, add_person, rows

TEAPOT = SignalDraft(SignalKind.PICTURE, "teapot", "a tea pot", "Our forum's <b>code</b> for a raid.")
BREW = SignalDraft(SignalKind.TERM, "brew", "cold brew, c0ld brew", "A call to harass.")


@pytest.fixture
def no_built_ins(workspace):
    with workspace.write() as db:
        settings.put(db, "signals", {"filled": True})


def matched(workspace, signal, **chosen):
    backlog.score_all(workspace)
    while matching.step(workspace):
        pass
    return list(matches.matching_memes(workspace, workspace.owner, signal.key, MemeFilter(**chosen), limit=99))


@pytest.mark.usefixtures("no_built_ins")
def test_a_description_finds_its_picture_among_old_and_new_memes(workspace, owner, monkeypatch):
    monkeypatch.setattr(matching, "MEMES_AT_ONCE", 2)
    picture = picture_of(workspace, TEAPOT.wording)
    add_meme(workspace), add_meme(workspace, picture=RED), add_meme(workspace, "a tea pot", picture=None)
    old = add_meme(workspace, picture=picture)
    backlog.score_all(workspace)
    while matching.step(workspace):
        pass

    direction = matching.matcher(workspace).directions([TEAPOT.wording])[0]
    best = previews.best_pictures(workspace, owner, {"direction": direction.tolist()})
    assert [key for key, strength in best.items() if strength >= TEAPOT.least_strength] == [old] == list(best)[:1]

    signal = catalogue.save(workspace, owner, TEAPOT)
    assert matched(workspace, signal) == [old]
    new = add_meme(workspace, picture=picture, source="chat")
    assert (matched(workspace, signal), matched(workspace, signal, sources=("chat",))) == ([new, old], [new])
    assert matches.totals(workspace, owner) == {signal.key: 2}
    assert rows(workspace, SignalMatch)[0].strength == pytest.approx(best[old], abs=0.05)
    assert not matching.step(workspace)


@pytest.mark.usefixtures("no_built_ins")
def test_the_card_names_a_match_with_its_meaning_and_place(workspace, owner):
    add_meme(workspace, picture=picture_of(workspace, TEAPOT.wording), post="Time for a COLD  BREW!")
    for draft in (TEAPOT, BREW, replace(TEAPOT, name="kitchenware", on_card=False)):
        matched(workspace, catalogue.save(workspace, owner, draft))
    [card] = cards.build_cards(workspace, owner, queue.lease(workspace, owner, "t", queue.QueueChoice()), policy_key=1)
    assert [(each.name, each.field) for each in card.signals] == [("teapot", None), ("brew", "post")]
    markup = html.render("card.html", card=card)
    assert markup.count("ma-signal-box") == 1
    assert "&lt;b&gt;code&lt;/b&gt;" in markup
    assert "brew</span> in the post. <bdi>A call to harass." in markup


@pytest.mark.usefixtures("no_built_ins")
def test_matches_follow_changes_of_the_signal_and_of_the_meme(workspace, owner):
    cold, warm = add_meme(workspace, "my c0ld brew"), add_meme(workspace, "warm brew")
    add_meme(workspace, "scold brewers")
    assert previews.newest_with_term(workspace, owner, BREW.wording) == [cold]
    signal = catalogue.save(workspace, owner, BREW)
    assert matched(workspace, signal) == [cold]
    catalogue.save(workspace, owner, replace(BREW, wording="warm brew"), key=signal.key)
    assert matched(workspace, signal) == [warm]
    memes.fix_caption(workspace, owner, warm, "tea")
    assert not rows(workspace, SignalMatch)
    memes.fix_caption(workspace, owner, cold, "a warm brew")
    assert matched(workspace, signal) == [cold]
    catalogue.remove(workspace, owner, signal.key)
    assert not rows(workspace, SignalMatch)


@pytest.mark.usefixtures("no_built_ins")
def test_nothing_of_an_erased_meme_remains(workspace, owner):
    key = add_meme(workspace, "cold brew")
    assert matched(workspace, catalogue.save(workspace, owner, BREW)) == [key]
    erasure.erase(workspace, owner, keys=[key])
    assert not rows(workspace, SignalMatch) + rows(workspace, NewVector)


@pytest.mark.usefixtures("no_built_ins")
def test_an_edit_while_the_worker_compares_is_not_lost(workspace, owner, monkeypatch):
    _, warm = add_meme(workspace, "cold brew"), add_meme(workspace, "warm brew")
    signal, compare = catalogue.save(workspace, owner, BREW), matching._matches

    def edit_meanwhile(*arguments):
        catalogue.save(workspace, owner, replace(BREW, wording="warm brew"), key=signal.key)
        return compare(*arguments)

    monkeypatch.setattr(matching, "_matches", edit_meanwhile)
    assert matched(workspace, signal) == [warm]


def test_the_built_in_list_passes_its_own_checks(workspace):
    listed = [SignalDraft.of(signal) for signal in catalogue.listed(workspace)]
    assert [draft.checked() for draft in listed] == listed
    assert {draft.name for draft in listed if draft.counts_towards_starter} == set(drafts.clear_symbols())
    assert all(draft.meaning for draft in listed if draft.on_card)
    assert check_vocabulary(object_tags.vocabulary(workspace)) == object_tags.vocabulary(workspace)


def test_a_stored_vocabulary_carries_over_and_a_removal_lasts(workspace, owner):
    with workspace.write() as db:
        settings.put(db, "object_tags", {"vocabulary": ["tea pot", "Swastika"]})
    signals = {signal.name: signal for signal in catalogue.listed(workspace)}
    assert [name for name, signal in signals.items() if not signal.on_card] == ["tea pot"]
    catalogue.remove(workspace, owner, signals["tea pot"].key)
    assert "tea pot" not in object_tags.vocabulary(workspace)
    catalogue.restore_built_in(workspace, owner)
    assert set(DEFAULT_VOCABULARY) <= {signal.name for signal in catalogue.listed(workspace)}


@pytest.mark.usefixtures("no_built_ins")
def test_what_is_refused(workspace, owner):
    signal, researcher = catalogue.save(workspace, owner, TEAPOT), add_person(workspace, "rio", "researcher")
    with pytest.raises(Forbidden):
        catalogue.save(workspace, researcher, BREW)
    with pytest.raises(Forbidden):
        catalogue.remove(workspace, researcher, signal.key)
    with pytest.raises(ModelError, match="describes people"):
        previews.request_pictures(workspace, owner, "a Muslim praying")
    for changes, cause in [
        ({"name": "TEAPOT"}, "already a signal"),
        ({"wording": " , "}, "what to look for"),
        ({"meaning": "x" * 201}, "at most 200"),
        ({"least_strength": float("nan")}, "least strength"),
    ]:
        with pytest.raises(UserError, match=cause):
            catalogue.save(workspace, owner, replace(BREW, **changes))


@pytest.mark.parametrize(
    "text", ["a Muslim praying", "Asians at a market", "an Arab in a desert", "a Jewish nose in profile", "a Black man"]
)
def test_neither_description_nor_name_may_describe_people(text):
    for field in ("wording", "name"):
        with pytest.raises(ModelError, match="describes people"):
            replace(TEAPOT, **{field: text}).checked()


@pytest.mark.parametrize(
    ("wording", "text", "found"),
    [
        ("1488", "born in 14880", False),
        ("1488", "#１４８８!", True),
        ("(((", "ask(((them)))", True),
        ("a.b", "axb", False),
        ("白左", "这些白左真是", True),
    ],
)
def test_terms_are_whole_words(wording, text, found):
    assert bool(term_pattern(wording).search(folded_for_terms(text))) == found
