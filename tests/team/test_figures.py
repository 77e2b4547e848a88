import json
import random
from pathlib import Path

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from memeaudit.db.tables.review import Served, Verdict
from memeaudit.workflows.errors import Forbidden
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.review.deciding import Shown, decide, undo
from memeaudit.workflows.rules import policy, settings
from memeaudit.workflows.team import activity, agreement, dashboard, misses
from tests.support import RED, add_meme, add_person

MULTI3HATE = Path(__file__).parents[3] / "shared/data/multi3hate/memes.jsonl"
H, N = Verdict.HATEFUL, Verdict.NOT_HATEFUL


def reference_alpha(units):
    table = np.array([[np.nan if value is None else value for value in unit] for unit in units]).T
    return krippendorff.alpha(table, level_of_measurement="nominal")


@given(st.lists(st.lists(st.sampled_from([None, 0, 1, 2]), min_size=4, max_size=4), min_size=2, max_size=12))
def test_alpha_equals_the_reference_library(units):
    ours = agreement.alpha([value for value in unit if value is not None] for unit in units)
    assume(ours is not None)
    assert ours == pytest.approx(reference_alpha(units))


@pytest.mark.skipif(not MULTI3HATE.exists(), reason="needs Multi3Hate")
@pytest.mark.databases("sqlite")
def test_agreement_on_the_five_labels_of_multi3hate(workspace, owner):
    countries = ["us", "de", "mx", "cn", "in"]
    units = [[json.loads(line)[f"label_{name}"] for name in countries] for line in MULTI3HATE.read_text().splitlines()]
    people = [add_person(workspace, name) for name in countries]
    settings.save(workspace, owner, settings.ReviewSettings(overlap_share=1, overlap_people=5))
    for unit in units:
        key = add_meme(workspace)
        for person, label in zip(people, unit, strict=True):
            decide(workspace, person, key, H if label else N)
    work = dashboard.work(workspace, owner, days=None)
    assert (work.agreement.memes, work.agreement.alpha) == (109, pytest.approx(reference_alpha(units)))
    us_against_each = [[unit[0], other] for unit in units for other in unit[1:]]
    assert work.agreement_by_person["us"].alpha == pytest.approx(reference_alpha(us_against_each))


def test_reposts_count_once_in_agreement_and_rulings_not_at_all(workspace, owner):
    ana, ben = add_person(workspace, "ana"), add_person(workspace, "ben")
    first, repost, other = add_meme(workspace, "same"), add_meme(workspace, "same"), add_meme(workspace)
    for person, key, verdict in [(ana, first, H), (ben, repost, H), (ana, other, N), (ben, other, N)]:
        decide(workspace, person, key, verdict)
    decide(workspace, owner, other, H, ruling=True)
    assert dashboard.work(workspace, owner, days=1).agreement == agreement.Agreement(1.0, 2)


def test_the_interval_for_misses_covers_the_truth():
    chance = random.Random(0)
    memes = [(int(chance.random() < 0.2), 0.05) for _ in range(1500)]
    memes += [(int(chance.random() < 0.05), 0.3) for _ in range(1500)]
    truth = sum(label for label, _ in memes) / len(memes)
    estimates = [misses.estimate([meme for meme in memes if chance.random() < meme[1]], 3000) for _ in range(300)]
    assert np.mean([each.share for each in estimates]) == pytest.approx(truth, abs=0.005)
    assert np.mean([each.low <= truth <= each.high for each in estimates]) > 0.88


def test_only_memes_drawn_at_random_count_as_misses(workspace, owner, monkeypatch):
    keys = [add_meme(workspace, sample_probability=0.25, sampled=number < 3) for number in range(12)]
    decide(workspace, owner, keys[5], H)
    assert dashboard.work(workspace, owner, days=1).misses is None
    for key, verdict in zip(keys, [H, N, Verdict.CANNOT_JUDGE], strict=False):
        decide(workspace, owner, key, verdict, shown=Shown(1, None, 1, False, Served.RANDOM))
    assert dashboard.work(workspace, owner, days=1).misses is None, "Two draws are too few."
    monkeypatch.setattr(misses, "FEWEST_CHECKED", 2)
    found = dashboard.work(workspace, owner, days=1).misses
    assert (found.share, found.checked, found.unflagged) == (0.5, 2, 12)


def test_the_dashboard_counts_live_decisions_against_the_score_on_screen(workspace, owner):
    keys = [add_meme(workspace, f"vermin filth {word}", picture=RED) for word in ("the", "all", "you", "my")]
    backlog.score_all(workspace)
    decide(workspace, owner, keys[0], H, seconds=2)
    decide(workspace, owner, keys[1], N, seconds=4)
    undo(workspace, owner, decide(workspace, owner, keys[2], N, seconds=90).uuid)
    team = dashboard.work(workspace, owner, days=1).team
    assert (team.decisions, team.overruled_share, team.median_seconds) == (2, 0.5, 3)
    assert dashboard.backlog(workspace, owner).by_age == {("Under an hour", True): 2}
    with pytest.raises(Forbidden):
        dashboard.work(workspace, add_person(workspace, "rio", "researcher"), days=1)


def test_a_decision_records_the_policy_and_the_log_finds_both(workspace, owner):
    published = policy.publish(workspace, owner, "No attacks.", groups=["caste", " caste ", ""], attacks=[])
    assert (published.key, published.groups) == (2, ["caste"])
    assert policy.publish(workspace, owner, "No attacks.", groups=["caste"], attacks=[]).key == 2
    assert decide(workspace, add_person(workspace, "Ana"), add_meme(workspace, id="50%"), H).policy_key == 2
    assert [line.action for line in activity.search(workspace, owner, words="ana 50%", limit=9)] == ["decision.made"]
    assert [line.detail for line in activity.search(workspace, owner, action="policy.published", limit=9)] == [
        {"policy": 2}
    ]
