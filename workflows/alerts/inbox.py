"""A person's alerts in the app."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, func, select, update
from sqlalchemy.orm import Session

from db.memes import visible
from db.tables.alerts import Alert, Subscription
from db.tables.memes import Meme, Status
from workflows.alerts.subscriptions import may_be_alerted
from workflows.permissions import Person
from workflows.workspace import Workspace

NEWEST = 500


@dataclass(frozen=True)
class Summary:
    """Of several alerts. `newest` is the key of the last."""

    count: int = 0
    newest: int = 0
    highest: float = 0.0
    since: datetime | None = None


@dataclass(frozen=True)
class Line:
    key: int
    meme_key: int
    at: datetime
    score: float
    category: str | None
    new: bool
    waiting: bool
    """Whether the meme is still in the queue."""


def _is_new() -> ColumnElement[bool]:
    return and_(~Alert.seen, visible(), Meme.status == Status.OPEN)


def summarise(db: Session, user: Person, *among: ColumnElement[bool]) -> Summary:
    """The alerts that are news: not yet read, and about a meme that still waits."""
    figures = select(func.count(), func.max(Alert.key), func.max(Alert.score), func.min(Alert.created_at))
    found = db.execute(figures.join_from(Alert, Meme).where(Alert.user_key == user.key, _is_new(), *among)).one()
    return Summary(*found) if found[0] else Summary()


def _subscription(db: Session, user: Person) -> Subscription | None:
    subscription = db.get(Subscription, user.key)
    return subscription if subscription and may_be_alerted(db, user) else None


def news(workspace: Workspace, user: Person) -> Summary | None:
    """None for a person who gets no alerts."""
    with workspace.read() as db:
        return summarise(db, user) if _subscription(db, user) else None


def digests(workspace: Workspace, user: Person) -> list[list[Line]]:
    """The NEWEST alerts in bursts, the latest first. Each spans the person's minutes, and is ordered by score."""
    query = select(Alert, _is_new(), Meme.status == Status.OPEN).join(Meme).where(Alert.user_key == user.key, visible())
    with workspace.read() as db:
        if (subscription := _subscription(db, user)) is None:
            return []
        rows = db.execute(query.order_by(Alert.key.desc()).limit(NEWEST)).all()
    bursts: list[list[Line]] = []
    for alert, new, waiting in reversed(rows):
        if not bursts or alert.created_at - bursts[-1][0].at > timedelta(minutes=subscription.minutes):
            bursts.append([])
        bursts[-1].append(Line(alert.key, alert.meme_key, alert.created_at, alert.score, alert.category, new, waiting))
    return [sorted(burst, key=lambda line: -line.score) for burst in reversed(bursts)]


def mark_read(workspace: Workspace, user: Person, *, up_to: int) -> None:
    """`up_to` is the key of the newest alert that was shown, so one that has come since stays new."""
    with workspace.write() as db:
        db.execute(update(Alert).where(Alert.user_key == user.key, ~Alert.seen, Alert.key <= up_to).values(seen=True))
