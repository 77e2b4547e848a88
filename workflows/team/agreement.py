"""How far people agree: Krippendorff's alpha for nominal verdicts."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from memeaudit.db import decisions
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.people import User
from memeaudit.db.tables.review import Decision, Verdict


@dataclass(frozen=True)
class Agreement:
    """`alpha` is 1 for full agreement and 0 for chance. It is None while all verdicts are alike."""

    alpha: float | None
    memes: int


def alpha(units: Iterable[Sequence[Hashable]]) -> float | None:
    """Each unit holds the verdicts on one meme. Units with a single verdict say nothing."""
    totals: Counter[Hashable] = Counter()
    observed = 0.0
    for unit in units:
        if len(unit) > 1:
            counts = Counter(unit)
            totals += counts
            observed += _unlike_pairs(counts) / (len(unit) - 1)
    return 1 - observed * (totals.total() - 1) / _unlike_pairs(totals) if len(totals) > 1 else None


def _unlike_pairs(counts: Counter[Hashable]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())


def of_team(units: Sequence[Mapping[str, Verdict]]) -> Agreement:
    return Agreement(alpha(list(unit.values()) for unit in units), len(units))


def of_person(units: Sequence[Mapping[str, Verdict]], name: str) -> Agreement:
    """The person's verdict against each colleague's on the same meme."""
    shared = [unit for unit in units if name in unit]
    against = ((unit[name], verdict) for unit in shared for other, verdict in unit.items() if other != name)
    return Agreement(alpha(against), len(shared))


def overlaps(db: Session, since: datetime) -> list[dict[str, Verdict]]:
    """The verdicts by person, for each round in which several decided a meme. Reposts count once; rulings do not."""
    given = (
        select(Meme.repost_key, Decision.round, User.name, Decision.verdict)
        .select_from(Decision)
        .join(Meme)
        .join(User)
        .where(decisions.live(), ~Decision.ruling, Decision.verdict != Verdict.ESCALATE, Decision.created_at >= since)
        .where(or_(Meme.verdicts > 1, Meme.round > 0))
        .order_by(Decision.key)
    )
    units: dict[tuple[str, int], dict[str, Verdict]] = defaultdict(dict)
    for group, number, name, verdict in db.execute(given):
        units[group, number][name] = verdict
    return [unit for unit in units.values() if len(unit) > 1]
