"""Queries on decisions."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, and_, exists, select
from sqlalchemy.orm import Session, aliased

from db.tables.memes import Meme
from db.tables.review import Decision, Verdict

_Later = aliased(Decision)


def live() -> ColumnElement[bool]:
    """Decisions that are no undo and that nothing has superseded."""
    return and_(Decision.verdict != Verdict.UNDO, ~exists().where(_Later.supersedes == Decision.key))


def by_uuid(db: Session, uuid: str, *conditions: ColumnElement[bool]) -> Decision | None:
    return db.scalar(select(Decision).where(Decision.uuid == uuid, *conditions))


def live_by_repost(db: Session, repost_keys: Iterable[str]) -> dict[str, list[Decision]]:
    """The live decisions on each group of reposts, oldest first."""
    query = select(Meme.repost_key, Decision).join(Meme).where(Meme.repost_key.in_(repost_keys), live())
    found: dict[str, list[Decision]] = {}
    for repost_key, decision in db.execute(query.order_by(Decision.key)):
        found.setdefault(repost_key, []).append(decision)
    return found
