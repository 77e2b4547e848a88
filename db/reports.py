"""The reasons for which posts were reported."""

from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db.tables.reports import ReportReason


def reasons_of(db: Session, meme_keys: Iterable[int]) -> dict[int, list[str]]:
    """By meme, in the order in which they came."""
    reasons: dict[int, list[str]] = {}
    theirs = select(ReportReason.meme_key, ReportReason.reason).where(ReportReason.meme_key.in_(meme_keys))
    for key, reason in db.execute(theirs.order_by(ReportReason.meme_key, ReportReason.position)):
        reasons.setdefault(key, []).append(reason)
    return reasons
