import time

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memeaudit.db import finding
from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.workflows import cache, memes
from memeaudit.workflows.review import queue
from memeaudit.workflows.review.queue import QueueChoice, QueueOrder
from tests.support import add_meme, rows

CAPTIONS = ['say "cheese" NOT now', "Привет 100% мир", "猫が好きです 🐈", "a_b vaccine", "CHEESE is ok"]
WORDS = [
    "chees",
    '"cheese"',
    "NOT",
    "привет",
    "0%",
    "00%",
    "猫が好",
    "🐈",
    "a_b",
    "a%b",
    "ok",
    "*",
    "m3",
    "id-12",
    "x\0y",
]


def some(values):
    return st.lists(st.sampled_from(values), max_size=2, unique=True).map(tuple)


def test_the_indexes_find_what_a_reading_of_every_meme_finds(workspace, owner, monkeypatch):
    monkeypatch.setattr(finding, "_FIRST_LOOK", 2)
    monkeypatch.setattr(finding, "FEW", 10)
    for n in range(24):
        facts = {"source": "ab"[n % 2], "label": (0, 1, None)[n % 3], "splits": ("train", "test")[: n % 4]}
        add_meme(workspace, f"{CAPTIONS[n % 5]} {n}", id=f"id-{n}", picture=None, score=n / 24, **facts)
    memes.fix_caption(workspace, owner, 1, "now a vaccine")

    filters = st.builds(
        MemeFilter,
        sources=some("abc"),
        splits=some(["train", "test"]),
        text=some(WORDS).map(" ".join),
        lowest_score=st.sampled_from([0.0, 0.5, 0.95]),
        labels=some([0, 1, None]),
        statuses=some([Status.OPEN, Status.SETTLED]),
    )

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(filters | some(WORDS).map(lambda words: MemeFilter(text=" ".join(words))))
    def check(chosen):
        wanted = sorted((meme.key for meme in rows(workspace, Meme, chosen.condition())), reverse=True)
        assert [meme.key for meme in memes.browse(workspace, owner, chosen, offset=1, limit=9)] == wanted[1:10]
        assert memes.count(workspace, owner, chosen) == len(wanted)

    check()
    found = {word: memes.count(workspace, owner, MemeFilter(text=word)) for word in ("chees", "ПРИВЕТ", "🐈", "vaccin")}
    assert found == {"chees": 8, "ПРИВЕТ": 5, "🐈": 5, "vaccin": 6}


def test_a_used_up_shortlist_does_not_end_the_queue(workspace, owner, monkeypatch):
    monkeypatch.setattr(queue, "SHORTLIST", 2)
    keys = [add_meme(workspace, picture=None, source="ab"[n % 2]) for n in range(32)]
    hand = queue.lease(workspace, owner, "tab", QueueChoice(order=QueueOrder.OLDEST, filter=MemeFilter(sources=("b",))))
    assert [meme.key for meme, _ in hand.cards] == keys[1:8:2]


def test_a_slow_answer_is_reused_and_then_renewed_behind_the_askers_back(workspace, monkeypatch):
    remember, answers = cache.RefreshingCache(quick=0), iter(range(1000))
    assert [remember(workspace, "total", answers.__next__) for _ in range(2)] == [0, 1]
    monkeypatch.setattr(cache, "SMALL_WORKSPACE", -1)
    monkeypatch.setattr(cache, "REUSE", 1e12)
    assert [remember(workspace, "total", answers.__next__) for _ in range(2)] == [2, 2]
    monkeypatch.setattr(cache, "REUSE", 0)
    assert remember(workspace, "total", answers.__next__) == 2
    assert any(time.sleep(0.01) or remember(workspace, "total", answers.__next__) > 2 for _ in range(500))
