"""The reasons for which posts were reported."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db.finding import tested
from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.reports import ReportReason

_LATEST_REPORTS, _MOST_KINDS = 2_000, 50


def reasons_of(db: Session, meme_keys: Iterable[int]) -> dict[int, list[str]]:
    """By meme, in the order in which they came."""
    reasons: dict[int, list[str]] = {}
    theirs = select(ReportReason.meme_key, ReportReason.reason).where(ReportReason.meme_key.in_(meme_keys))
    for key, reason in db.execute(theirs.order_by(ReportReason.meme_key, ReportReason.position)):
        reasons.setdefault(key, []).append(reason)
    return reasons


def common_kinds(db: Session) -> list[str]:
    """Those of the latest reports, the most frequent first. Where reporters write freely, there is no end of kinds."""
    latest = select(ReportReason).order_by(ReportReason.meme_key.desc()).limit(_LATEST_REPORTS).subquery()
    shown = select(latest.c.kind).join(Meme, Meme.key == latest.c.meme_key).where(tested(visible()))
    return [kind for kind, _ in Counter(db.scalars(shown)).most_common(_MOST_KINDS) if kind]
