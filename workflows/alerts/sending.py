"""Sending alerts through Apprise. A message holds figures and a link, and nothing that came with a meme."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from memeaudit.db import settings
from memeaudit.db.tables.activity import Delivery
from memeaudit.db.tables.alerts import Alert, Destination, Subscription
from memeaudit.db.tables.base import now
from memeaudit.db.tables.people import User
from memeaudit.workflows.alerts.inbox import AlertSummary, summarise
from memeaudit.workflows.alerts.subscriptions import may_be_alerted
from memeaudit.workflows.background import outbox
from memeaudit.workflows.errors import require_extra
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

SETTINGS = CHANNEL = "alerts"
# The first alert waits this long, so that a burst starts with a digest.
GATHER = timedelta(seconds=10)


def _library() -> Any:
    require_extra("apprise", "alerts", "Sending alerts outside the app")
    import apprise

    return apprise


def service_at(url: str) -> Any:
    """None if Apprise cannot use the URL. It makes no request."""
    apprise = _library()
    asset = apprise.AppriseAsset(app_id="memeaudit", app_desc="memeaudit", http_redirects=False)
    return apprise.Apprise.instantiate(url, asset=asset)


def notify(url: str, title: str, body: str) -> str | None:
    """Returns what went wrong, if anything."""
    service = service_at(url)
    taken = service is not None and _library().Apprise(service).notify(body, title, body_format="text")
    return None if taken else "The service did not take the message."


def app_address(db: Session) -> str:
    return str(settings.get(db, SETTINGS).get("address", ""))


def _message(db: Session, subscription: Subscription, unsent: AlertSummary) -> tuple[str, str]:
    if unsent.count > 1:
        title = f"{unsent.count:,} memes passed your threshold"
        return title, f"The highest score is {unsent.highest:.2f}. See them at {app_address(db)}/alerts"
    alert = db.get_one(Alert, unsent.newest)
    # A category can come from an imported file, so it leaves the app only if the person chose it.
    kind = f", in the category {alert.category}" if alert.category in subscription.categories else ""
    link = f"{app_address(db)}/meme?key={alert.meme_key}"
    return "A meme passed your threshold", f"Its score is {alert.score:.2f}{kind}. See it at {link}"


def _unsent(db: Session, user_key: int) -> AlertSummary:
    person = Person.of(db.get_one(User, user_key))
    return summarise(db, person, ~Alert.sent) if may_be_alerted(db, person) else AlertSummary()


class AlertChannel(outbox.Channel):
    """A person has at most one delivery. Each attempt tells them of all that they have not yet been sent."""

    name = CHANNEL
    open_targets = (
        select(Destination.user_key)
        .join(Subscription, Subscription.user_key == Destination.user_key)
        .where(~Destination.paused)
    )

    @staticmethod
    def collect(workspace: Workspace, *, at: datetime | None = None) -> bool:
        at = at or now()
        under_way = exists().where(
            outbox.bound_for(CHANNEL, Destination.user_key.expression), Delivery.due_at.is_not(None)
        )
        due = AlertChannel.open_targets.where(Destination.due_at <= at, ~under_way)
        with workspace.read() as db:
            ripe = [key for key in db.scalars(due).all() if (_unsent(db, key).since or at) <= at - GATHER]
        if ripe:
            with workspace.write() as db:
                for key in db.scalars(due.where(Destination.user_key.in_(ripe))).all():
                    outbox.drop(db, CHANNEL, key)  # One whose attempts are used up.
                    outbox.put(db, CHANNEL, key, [key], at)
        return False

    def __init__(self, workspace: Workspace, db: Session, delivery: Delivery) -> None:
        self._box = workspace.secrets
        self._url = db.get_one(Destination, delivery.target_key).url
        self._subscription = db.get_one(Subscription, delivery.target_key)
        self._unsent = _unsent(db, delivery.target_key)
        self._message = _message(db, self._subscription, self._unsent) if self._unsent.count else None

    def send(self) -> str | None:
        return notify(self._box.decrypt(self._url), *self._message) if self._message else None

    def record(self, db: Session, problem: str | None, at: datetime) -> None:
        user_key = self._subscription.user_key
        same = update(Destination).where(Destination.user_key == user_key, Destination.url == self._url)
        if problem:
            db.execute(same.values(failures=Destination.failures + 1))
        elif self._message:
            db.execute(same.values(due_at=at + timedelta(minutes=self._subscription.minutes), failures=0, sent_at=at))
            told = (Alert.user_key == user_key, ~Alert.sent, Alert.key <= self._unsent.newest)
            db.execute(update(Alert).where(*told).values(sent=True))
