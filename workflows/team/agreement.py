"""How far people agree: Krippendorff's alpha for verdicts, and for the answers to the policy's questions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations
from operator import ne
from typing import Any

from sqlalchemy import or_, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from memeaudit.db import decisions
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.people import User
from memeaudit.db.tables.review import Decision, Policy, Verdict
from memeaudit.workflows.rules.questions import PolicyQuestion, QuestionKind, asked_by


@dataclass(frozen=True)
class Agreement:
    """`alpha` is 1 for full agreement and 0 for chance. It is None while all verdicts are alike."""

    alpha: float | None
    memes: int


type Distance = Callable[[Any, Any], float]

# How far apart two answers are. Several choices count by their overlap (Jaccard), and ratings as an interval scale.
DISTANCES: dict[QuestionKind, Distance] = {
    QuestionKind.CHOICE: ne,
    QuestionKind.CHOICES: lambda one, other: len(one ^ other) / len(one | other),
    QuestionKind.RATING: lambda one, other: (one - other) ** 2,
}


def alpha(units: Iterable[Sequence[Hashable]], distance: Distance = ne) -> float | None:
    """Each unit holds the verdicts, or the answers, on one meme. Units with a single one say nothing."""
    totals: Counter[Hashable] = Counter()
    observed = 0.0
    for unit in units:
        if len(unit) > 1:
            counts = Counter(unit)
            totals.update(counts)
            observed += _disagreement(counts, distance) / (len(unit) - 1)
    return 1 - observed * (totals.total() - 1) / _disagreement(totals, distance) if len(totals) > 1 else None


def _disagreement(counts: Counter[Hashable], distance: Distance) -> float:
    return sum(counts[one] * counts[other] * distance(one, other) for one, other in combinations(counts, 2))


def of_team(units: Sequence[Mapping[str, Verdict]]) -> Agreement:
    return Agreement(alpha(list(unit.values()) for unit in units), len(units))


def of_person(units: Sequence[Mapping[str, Verdict]], name: str) -> Agreement:
    """The person's verdict against each colleague's on the same meme."""
    shared = [unit for unit in units if name in unit]
    against = ((unit[name], verdict) for unit in shared for other, verdict in unit.items() if other != name)
    return Agreement(alpha(against), len(shared))


def overlaps(db: Session, since: datetime) -> list[dict[str, Verdict]]:
    """The verdicts by person, for each round in which several decided a meme."""
    return [{name: row.verdict for name, row in unit.items()} for unit in _shared(db, since, Decision.verdict)]


def on_questions(db: Session, since: datetime) -> dict[str, Agreement]:
    """By title, for the present questions but those of free text. Answers to other options or scales do not count."""
    versions = {each.key: asked_by(each) for each in db.scalars(select(Policy))}
    counted = [question for question in versions[max(versions)] if question.kind in DISTANCES]
    shared = _shared(db, since, Decision.policy_key, Decision.answers) if counted else []
    found = {}
    for question in counted:
        alike = {key for key, asked in versions.items() if any(_same(question, other) for other in asked)}
        given = (
            [row.answers.get(question.title) for row in unit.values() if row.policy_key in alike] for unit in shared
        )
        units = [[frozenset(each) if isinstance(each, list) else each for each in unit if each] for unit in given]
        found[question.title] = Agreement(alpha(units, DISTANCES[question.kind]), sum(len(unit) > 1 for unit in units))
    return found


def _same(one: PolicyQuestion, other: PolicyQuestion) -> bool:
    return (one.title, one.kind, set(one.values)) == (other.title, other.kind, set(other.values))


def _shared(db: Session, since: datetime, *columns: InstrumentedAttribute[Any]) -> list[dict[str, Any]]:
    """Each person's row, for each round in which several decided a meme. Reposts count once; rulings do not."""
    given = (
        select(Meme.repost_key, Decision.round, User.name, *columns)
        .select_from(Decision)
        .join(Meme)
        .join(User)
        .where(decisions.live(), ~Decision.ruling, Decision.verdict != Verdict.ESCALATE, Decision.created_at >= since)
        .where(or_(Meme.verdicts > 1, Meme.round > 0))
        .order_by(Decision.key)
    )
    units: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
    for row in db.execute(given):
        units[row.repost_key, row.round][row.name] = row
    return [unit for unit in units.values() if len(unit) > 1]
