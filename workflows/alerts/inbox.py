"""A person's alerts in the app."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from memeaudit.db import decisions
from memeaudit.db.memes import visible
from memeaudit.db.tables.alerts import Alert, Subscription
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.review import Decision
from memeaudit.workflows.alerts.subscriptions import may_be_alerted
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

NEWEST = 500


@dataclass(frozen=True)
class AlertSummary:
    """Of several alerts. `newest` is the key of the last."""

    count: int = 0
    newest: int = 0
    highest: float = 0.0
    since: datetime | None = None


@dataclass(frozen=True)
class AlertView:
    key: int
    meme_key: int
    at: datetime
    score: float
    category: str | None
    new: bool
    waiting: bool
    """Whether the meme is still in this person's queue."""


def _is_waiting() -> ColumnElement[bool]:
    """A meme that needs a second opinion stays open, but not for the person who gave the first."""
    repost = aliased(Meme)
    decided = exists().where(
        repost.repost_key == Meme.repost_key,
        Decision.meme_key == repost.key,
        # "+ 0" keeps SQLite from scanning all of the person's decisions for each alert.
        Decision.user_key + 0 == Alert.user_key,
        Decision.round == Meme.round,
        decisions.live(),
    )
    return and_(Meme.status == Status.OPEN, ~decided)


def _is_new() -> ColumnElement[bool]:
    return and_(~Alert.seen, visible(), _is_waiting())


def summarise(db: Session, user: Person, *among: ColumnElement[bool]) -> AlertSummary:
    """The alerts that are news: not yet read, and about a meme that still waits."""
    figures = select(func.count(), func.max(Alert.key), func.max(Alert.score), func.min(Alert.created_at))
    found = db.execute(figures.join_from(Alert, Meme).where(Alert.user_key == user.key, _is_new(), *among)).one()
    return AlertSummary(*found) if found[0] else AlertSummary()


def _subscription(db: Session, user: Person) -> Subscription | None:
    subscription = db.get(Subscription, user.key)
    return subscription if subscription and may_be_alerted(db, user) else None


def news(workspace: Workspace, user: Person) -> AlertSummary | None:
    """None for a person who gets no alerts."""
    with workspace.read() as db:
        return summarise(db, user) if _subscription(db, user) else None


def digests(workspace: Workspace, user: Person) -> list[list[AlertView]]:
    """The NEWEST alerts in bursts, the latest first. Each spans the person's minutes, and is ordered by score."""
    query = select(Alert, _is_new(), _is_waiting()).join(Meme).where(Alert.user_key == user.key, visible())
    with workspace.read() as db:
        if (subscription := _subscription(db, user)) is None:
            return []
        rows = db.execute(query.order_by(Alert.key.desc()).limit(NEWEST)).all()
    bursts: list[list[AlertView]] = []
    for alert, new, waiting in reversed(rows):
        if not bursts or alert.created_at - bursts[-1][0].at > timedelta(minutes=subscription.minutes):
            bursts.append([])
        bursts[-1].append(
            AlertView(alert.key, alert.meme_key, alert.created_at, alert.score, alert.category, new, waiting)
        )
    return [sorted(burst, key=lambda line: -line.score) for burst in reversed(bursts)]


def mark_read(workspace: Workspace, user: Person, *, up_to: int) -> None:
    """`up_to` is the key of the newest alert that was shown, so one that has come since stays new."""
    with workspace.write() as db:
        db.execute(update(Alert).where(Alert.user_key == user.key, ~Alert.seen, Alert.key <= up_to).values(seen=True))
