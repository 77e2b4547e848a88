"""Queries on decisions. Each is about the content that was on screen, which its meme may since have lost to an edit."""

from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, and_, exists, func, select, union_all
from sqlalchemy.orm import Session, aliased

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import AboutContent, Decision, Verdict

_Later = aliased(Decision)


def standing() -> ColumnElement[bool]:
    """Decisions that are no undo and that nothing has superseded."""
    return and_(Decision.verdict != Verdict.UNDO, ~exists().where(_Later.supersedes == Decision.key))


def live() -> ColumnElement[bool]:
    """Standing decisions that are about their meme as it is now."""
    return and_(standing(), Decision.earlier_content.is_(None))


def content_of(table: type[AboutContent]) -> ColumnElement[str]:
    """The repost key of what a decision or an appeal is about. It needs a join to `Meme`."""
    return func.coalesce(table.earlier_content, Meme.repost_key)


def about(table: type[AboutContent], repost_keys: Collection[str]) -> ColumnElement[bool]:
    """The decisions or appeals whose `content_of` is among these, in a form that the indexes serve."""
    present = select(table.key).join(Meme).where(Meme.repost_key.in_(repost_keys), table.earlier_content.is_(None))
    earlier = select(table.key).where(table.earlier_content.in_(repost_keys))
    return table.key.in_(union_all(present.correlate(None), earlier.correlate(None)))


def by_uuid(db: Session, uuid: str, *conditions: ColumnElement[bool]) -> Decision | None:
    return db.scalar(select(Decision).where(Decision.uuid == uuid, *conditions))


def live_by_repost(db: Session, repost_keys: Iterable[str]) -> dict[str, list[Decision]]:
    """The standing decisions on the content of each group of reposts, oldest first."""
    query = select(content_of(Decision), Decision).join_from(Decision, Meme)
    query = query.where(about(Decision, set(repost_keys)), standing())
    found: dict[str, list[Decision]] = {}
    for repost_key, decision in db.execute(query.order_by(Decision.key)):
        found.setdefault(repost_key, []).append(decision)
    return found
