from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import update

from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.base import now
from memeaudit.db.tables.review import Decision, Lease, Served, Verdict
from memeaudit.workflows import memes
from memeaudit.workflows.errors import Forbidden, UserError
from memeaudit.workflows.evaluation.thresholds import set_threshold
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.review import cards, deciding, referrals
from memeaudit.workflows.review.queue import QueueChoice, QueueKind, QueueOrder, lease
from memeaudit.workflows.rules import settings
from memeaudit.workflows.rules.settings import ReviewSettings
from tests.support import RED, add_meme, add_person, rows, stored

OLDEST = QueueChoice(order=QueueOrder.OLDEST)


def dealt(workspace, user, choice=OLDEST, *, tab="tab", **options):
    return [meme.key for meme, _ in lease(workspace, user, tab, choice, **options).cards]


def clear(workspace, user, choice):
    """Decide every card, and return the memes in the order in which they came, with why."""
    seen = []
    while hand := lease(workspace, user, "tab", choice, held=[], done=len(seen)).cards:
        seen.append((hand[0][0].key, hand[0][1]))
        deciding.decide(workspace, user, seen[-1][0], Verdict.NOT_HATEFUL)
    return seen


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        (QueueOrder.LIKELY_HATEFUL, "bcad"),
        (QueueOrder.REPORTED, "cabd"),
        (QueueOrder.UNCERTAIN, "abcd"),
        (QueueOrder.DISAGREEMENT, "cbad"),
        (QueueOrder.OLDEST, "dcba"),
    ],
)
def test_orders(workspace, owner, order, expected):
    set_threshold(workspace, owner, None, 0.5)
    keys = {
        "d": add_meme(workspace),
        "c": add_meme(workspace, score=0.02, spread=0.3, reports=5),
        "b": add_meme(workspace, score=0.9, spread=0.2, reports=1),
        "a": add_meme(workspace, score=0.45, spread=0.1, reports=2),
    }
    if order == QueueOrder.LIKELY_HATEFUL:
        with workspace.write() as db:
            memes.get(db, owner, keys["a"]).flagged = False
    assert [key for key, _ in clear(workspace, owner, QueueChoice(order=order))] == [keys[name] for name in expected]


def test_filters(workspace, owner):
    wanted = add_meme(workspace, "100% ÉCLAIR", source="a", splits=["dev"], score=0.7)
    add_meme(workspace, "100 éclairs", source="b", splits=["train"], score=0.2)
    for chosen in ({"sources": ("a",)}, {"splits": ("dev",)}, {"lowest_score": 0.5}, {"text": "éclair 100%"}):
        assert dealt(workspace, owner, QueueChoice(filter=MemeFilter(**chosen)), held=[]) == [wanted]


def test_labelled_memes_are_a_pile_away(workspace, owner):
    labelled, waiting = add_meme(workspace, label=1), add_meme(workspace)
    assert clear(workspace, owner, OLDEST) == [(waiting, Served.RANKED)]
    assert clear(workspace, owner, QueueChoice(QueueKind.LABELLED)) == [(labelled, Served.CHOSEN)]


def test_leases_keep_people_and_tabs_apart_until_they_expire(workspace):
    ana, ben = add_person(workspace, "ana"), add_person(workspace, "ben")
    keys = [add_meme(workspace) for _ in range(6)]
    add_meme(workspace, stored(workspace, keys[0]).caption)
    hands = [dealt(workspace, ana), dealt(workspace, ben), dealt(workspace, ana, tab="second")]
    assert hands == [keys[:2], keys[2:4], keys[4:]]
    assert dealt(workspace, ana) == keys[:2]
    with workspace.write() as db:
        db.execute(update(Lease).values(expires_at=now() - timedelta(seconds=1)))
    assert dealt(workspace, ben, held=[]) == keys[:2]
    assert lease(workspace, ana, "tab", OLDEST, held=keys[:2]).gone == keys[:2]


def test_a_lease_covers_the_memes_reposts(workspace):
    first, _ = (add_meme(workspace, "posted twice") for _ in range(2))
    assert [dealt(workspace, add_person(workspace, name)) for name in ("ana", "ben")] == [[first], []]


def test_overlap_gives_a_meme_to_just_as_many_people_as_wanted(workspace, owner):
    settings.save(workspace, owner, ReviewSettings(overlap_share=1))
    ana, ben, cem = (add_person(workspace, name) for name in ("ana", "ben", "cem"))
    key = add_meme(workspace)
    assert clear(workspace, ana, OLDEST) == [(key, Served.RANKED)]
    hand = lease(workspace, ben, "tab", OLDEST)
    assert hand.cards[0][1] == Served.OVERLAP
    assert cards.build_cards(workspace, ben, hand, policy_key=1)[0].opinions is None
    assert dealt(workspace, cem) == []


def test_people_working_at_once_decide_every_meme_exactly_once(workspace):
    keys = [add_meme(workspace) for _ in range(40)]
    people = [add_person(workspace, f"person {number}") for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda person: clear(workspace, person, OLDEST), people))
    assert sorted(decision.meme_key for decision in rows(workspace, Decision)) == keys


def test_a_skipped_meme_goes_to_the_back_and_is_free_for_others(workspace, owner):
    first, *others = (add_meme(workspace) for _ in range(3))
    dealt(workspace, owner)
    deciding.skip(workspace, owner, first)
    ben = add_person(workspace, "ben")
    assert dealt(workspace, ben)[0] == first
    lease(workspace, ben, "tab", QueueChoice(filter=MemeFilter(text="nothing")))
    assert [key for key, _ in clear(workspace, owner, OLDEST)] == [*others, first]


def test_every_fifth_card_is_from_the_random_sample(workspace, owner):
    ranked = [add_meme(workspace, score=1 - number / 100) for number in range(9)]
    late, early = (
        add_meme(workspace, score=1, sampled=True, sample_probability=0.1, sample_draw=d) for d in (0.08, 0.01)
    )
    seen = clear(workspace, owner, QueueChoice())
    assert [key for key, _ in seen] == [*ranked[:4], early, *ranked[4:8], late, ranked[8]]
    assert [key for key, why in seen if why == Served.RANDOM] == [early, late]


def test_a_filter_takes_a_meme_out_of_the_sample(workspace, owner):
    key = add_meme(workspace, "cat", sampled=True, sample_probability=0.1)
    assert clear(workspace, owner, QueueChoice(filter=MemeFilter(text="cat"))) == [(key, Served.RANKED)]


def test_only_unflagged_memes_are_drawn(workspace, owner):
    settings.save(workspace, owner, ReviewSettings(sample_share=0.5))
    drawn = add_meme(workspace, "kitten love", sample_draw=0.4)
    passed_over = add_meme(workspace, "love kitten", sample_draw=0.6)
    reported = add_meme(workspace, "my kitten love", sample_draw=0.1, reports=1)
    hateful = add_meme(workspace, "vermin filth", sample_draw=0.1, picture=RED)
    backlog.score_all(workspace)
    found = [stored(workspace, key) for key in (drawn, passed_over, reported, hateful)]
    assert [(meme.flagged, meme.sampled, meme.sample_probability) for meme in found] == [
        (False, True, 0.5),
        (False, False, 0.5),
        (True, False, None),
        (True, False, None),
    ]


def test_the_leads_pile_is_for_leads(workspace, owner):
    ana, key = add_person(workspace, "ana"), add_meme(workspace, label=1)
    referrals.appeal(workspace, ana, key, "It is satire")
    with pytest.raises(Forbidden):
        dealt(workspace, ana, QueueChoice(QueueKind.FOR_LEAD))
    hand = lease(workspace, owner, "tab", QueueChoice(QueueKind.FOR_LEAD))
    assert hand.cards[0][1] == Served.APPEAL
    assert cards.build_cards(workspace, owner, hand, policy_key=1)[0].opinions.appeals == ["It is satire"]


def test_precedent_follows_decisions_and_blind_mode_hides_it(workspace, owner):
    decided, waiting = (
        add_meme(workspace, "vermin filth", picture=RED),
        add_meme(workspace, "vermin filth all", picture=RED),
    )
    backlog.score_all(workspace)
    ana = add_person(workspace, "ana")

    def card():
        return cards.build_cards(
            workspace, ana, lease(workspace, ana, "tab", QueueChoice(filter=MemeFilter(text="all"))), policy_key=1
        )[0]

    assert card().precedent == []
    decision = deciding.decide(workspace, owner, decided, Verdict.HATEFUL)
    assert [(meme.key, meme.label) for meme in card().precedent] == [(decided, 1)]

    settings.save(workspace, owner, ReviewSettings(blind_moderators=True))
    assert (card().precedent, card().meme.prediction, card().shown.blind) == ([], None, True)
    assert memes.view(workspace, ana, decided).label is None
    with pytest.raises(UserError, match="Blind"):
        memes.count(workspace, ana, MemeFilter(lowest_score=0.5))

    settings.save(workspace, owner, ReviewSettings())
    deciding.undo(workspace, owner, decision.uuid)
    assert card().precedent == []

    settings.save(workspace, owner, ReviewSettings(blind_moderators=True))
    assert deciding.decide(workspace, ana, waiting, Verdict.HATEFUL).blind
    assert memes.view(workspace, ana, waiting).prediction
