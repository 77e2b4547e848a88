"""Sending alerts through Apprise. A message holds figures and a link, and nothing that came with a meme."""

import time
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from db import settings
from db.tables.alerts import Alert, Destination, Subscription
from db.tables.base import now
from db.tables.people import User
from workflows.alerts.inbox import Summary, summarise
from workflows.alerts.subscriptions import may_be_alerted
from workflows.background.threads import repeat
from workflows.extras import require_extra
from workflows.permissions import Person
from workflows.workspace import Workspace

SETTINGS = "alerts"
# The first alert waits this long, so that a burst starts with a digest.
GATHER = timedelta(seconds=10)
# The last is repeated. Each is far longer than Apprise waits for an answer.
RETRY_MINUTES = (1, 2, 5, 15, 60)


def _library() -> Any:
    require_extra("apprise", "alerts", "Sending alerts outside the app")
    import apprise

    return apprise


def service_at(url: str) -> Any:
    """None if Apprise cannot use the URL. It makes no request."""
    apprise = _library()
    asset = apprise.AppriseAsset(app_id="memeaudit", app_desc="memeaudit", http_redirects=False)
    return apprise.Apprise.instantiate(url, asset=asset)


def notify(url: str, title: str, body: str) -> bool:
    """Whether the service took the message."""
    service = service_at(url)
    return service is not None and bool(_library().Apprise(service).notify(body, title, body_format="text"))


def app_address(db: Session) -> str:
    return str(settings.get(db, SETTINGS).get("address", ""))


def _message(db: Session, subscription: Subscription, unsent: Summary) -> tuple[str, str]:
    if unsent.count > 1:
        title = f"{unsent.count:,} memes passed your threshold"
        return title, f"The highest score is {unsent.highest:.2f}. See them at {app_address(db)}/alerts"
    alert = db.get_one(Alert, unsent.newest)
    # A category can come from an imported file, so it leaves the app only if the person chose it.
    kind = f", in the category {alert.category}" if alert.category in subscription.categories else ""
    link = f"{app_address(db)}/meme?key={alert.meme_key}"
    return "A meme passed your threshold", f"Its score is {alert.score:.2f}{kind}. See it at {link}"


def send_due(workspace: Workspace, *, at: datetime | None = None) -> None:
    """Give each person who is due a message one, for all that they have not yet been sent."""
    at = at or now()
    due = select(Destination, Subscription, User).select_from(Destination).join(User).join(Subscription)
    with workspace.read() as db:
        messages = [
            (destination, subscription, unsent, _message(db, subscription, unsent))
            for destination, subscription, user in db.execute(due.where(Destination.due_at <= at)).all()
            if may_be_alerted(db, Person.of(user))
            and (unsent := summarise(db, Person.of(user), ~Alert.sent)).since
            and unsent.since <= at - GATHER
        ]
    for destination, subscription, unsent, message in messages:
        # It counts as failed until it is taken, which also covers a process that dies in between.
        retry = at + timedelta(minutes=RETRY_MINUTES[min(destination.failures, len(RETRY_MINUTES) - 1)])
        same = update(Destination).where(
            Destination.user_key == destination.user_key, Destination.url == destination.url
        )
        with workspace.write() as db:
            claim = same.where(Destination.due_at == destination.due_at)
            claimed = db.connection().execute(claim.values(due_at=retry, failures=destination.failures + 1)).rowcount
        if claimed and notify(destination.url, *message):
            with workspace.write() as db:
                db.execute(same.values(due_at=at + timedelta(minutes=subscription.minutes), failures=0, sent_at=at))
                told = (Alert.user_key == destination.user_key, ~Alert.sent, Alert.key <= unsent.newest)
                db.execute(update(Alert).where(*told).values(sent=True))


def keep_sending(workspace: Workspace) -> None:
    """Runs in a thread of the worker, so that a slow service holds up no scoring."""
    while True:
        repeat(partial(send_due, workspace))
        time.sleep(2)
