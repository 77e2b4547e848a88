"""The team's figures."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np
from sqlalchemy import BigInteger, case, cast, extract, func, select
from sqlalchemy.orm import Session

from memeaudit.db import decisions, finding
from memeaudit.db.memes import visible
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.people import User
from memeaudit.db.tables.review import Decision, Verdict
from memeaudit.workflows.cache import RefreshingCache
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules.labels import NEEDS_A_LEAD
from memeaudit.workflows.team import agreement, misses
from memeaudit.workflows.team.agreement import Agreement
from memeaudit.workflows.team.misses import Misses
from memeaudit.workflows.workspace import Workspace

_AGES = {"Under an hour": timedelta(hours=1), "Under a day": timedelta(days=1), "Under a week": timedelta(days=7)}
AGE_NAMES = [*_AGES, "Older"]
_QUARTER_HOUR = 900
_cache = RefreshingCache(quick=0.5)


@dataclass(frozen=True)
class Backlog:
    """`by_age` counts the queue by the name of its age and by whether it is flagged."""

    by_age: dict[tuple[str, bool], int]
    oldest: datetime | None
    for_lead: int


@dataclass
class Tally:
    """`scored` counts the hateful and not-hateful verdicts on memes that had a score."""

    decisions: int = 0
    scored: int = 0
    overruled: int = 0
    by_tenths_of_a_second: Counter[int] = field(default_factory=Counter)

    @property
    def median_seconds(self) -> float | None:
        times = self.by_tenths_of_a_second
        return float(np.median(np.repeat(list(times), list(times.values())))) / 10 if times else None

    @property
    def overruled_share(self) -> float | None:
        return self.overruled / self.scored if self.scored else None


@dataclass(frozen=True)
class TeamActivity:
    team: Tally
    people: dict[str, Tally]
    by_quarter_hour: Counter[tuple[datetime, Verdict]]
    agreement: Agreement
    agreement_by_person: dict[str, Agreement]
    agreement_by_question: dict[str, Agreement]
    misses: Misses | None


def backlog(workspace: Workspace, user: Person) -> Backlog:
    require(user, Permission.OVERSEE)
    return _cache(workspace, "backlog", lambda: _backlog(workspace))


def _backlog(workspace: Workspace) -> Backlog:
    age = case(*((Meme.created_at > now() - limit, name) for name, limit in _AGES.items()), else_=AGE_NAMES[-1])
    queued = (Meme.status == Status.OPEN, visible())
    with workspace.read() as db:
        counts = db.execute(
            select(age.label("age"), Meme.flagged, func.count())
            .where(finding.tested(*queued))
            .group_by("age", "flagged")
        )
        return Backlog(
            by_age={(name, flagged): number for name, flagged, number in counts},
            oldest=db.scalar(select(Meme.created_at).where(*queued).order_by(Meme.key).limit(1)),
            for_lead=db.scalar(select(func.count()).where(NEEDS_A_LEAD, visible())) or 0,
        )


def work(workspace: Workspace, user: Person, *, days: int | None) -> TeamActivity:
    """The live decisions of the last `days` days, or of all time. The estimate of misses always uses all."""
    require(user, Permission.OVERSEE)
    return _cache(workspace, days, lambda: _work(workspace, days))


def _work(workspace: Workspace, days: int | None) -> TeamActivity:
    since = now() - timedelta(days=days) if days else datetime(2000, 1, 1, tzinfo=UTC)
    with workspace.read() as db:
        team, people, by_quarter_hour = _tallies(db, since)
        units = agreement.overlaps(db, since)
        by_person = {name: agreement.of_person(units, name) for name in people}
        agreements = agreement.of_team(units), by_person, agreement.on_questions(db, since)
        return TeamActivity(team, people, by_quarter_hour, *agreements, misses.of_workspace(db))


def _tallies(db: Session, since: datetime) -> tuple[Tally, dict[str, Tally], Counter[tuple[datetime, Verdict]]]:
    made = select().select_from(Decision).where(decisions.standing(), Decision.created_at >= since)
    # Fine enough for the page to regroup into hours and days of any time zone.
    quarter = cast(extract("epoch", Decision.created_at), BigInteger) // _QUARTER_HOUR
    over_time = made.add_columns(quarter.label("quarter"), Decision.verdict, func.count()).group_by(
        "quarter", "verdict"
    )
    by_quarter_hour = Counter(
        {(datetime.fromtimestamp(at * _QUARTER_HOUR, UTC), verdict): n for at, verdict, n in db.execute(over_time)}
    )
    says_hateful = Decision.predicted_label.label("says_hateful")
    by_person = made.join(User)
    by_person = by_person.add_columns(
        User.name, Decision.verdict, says_hateful, func.round(Decision.seconds * 10).label("tenths")
    )
    by_person = by_person.add_columns(func.count()).group_by(User.name, "verdict", "says_hateful", "tenths")
    team, people = Tally(), defaultdict[str, Tally](Tally)
    for name, verdict, model_says_hateful, tenths, number in db.execute(by_person.execution_options(yield_per=5000)):
        for tally in (team, people[name]):
            tally.decisions += number
            if tenths is not None:
                tally.by_tenths_of_a_second[int(tenths)] += number
            if verdict.label is not None and model_says_hateful is not None:
                tally.scored += number
                tally.overruled += number * (verdict.label != model_says_hateful)
    return team, dict(people), by_quarter_hour
