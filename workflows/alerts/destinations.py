"""Where a person's alerts go outside the app. A destination makes the server call out, so only an admin sets one."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import HttpUrl, ValidationError
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from db import log, settings
from db.tables.alerts import Destination, Subscription
from db.tables.base import now
from db.tables.people import User
from workflows.alerts import sending
from workflows.alerts.subscriptions import may_be_alerted
from workflows.errors import NotFound, Refusal
from workflows.permissions import Permission, Person, require
from workflows.workspace import Workspace


@dataclass(frozen=True)
class Recipient:
    """It names the destination's service only, since the URL holds secrets."""

    person: Person
    subscription: Subscription | None
    paused: bool
    service: str | None
    failing: bool
    sent_at: datetime | None

    @property
    def state(self) -> str:
        if self.subscription is None:
            return "not subscribed"
        return "paused" if self.paused else "failing" if self.failing else "active"


def _recipients(db: Session, user_key: int | None = None) -> list[Recipient]:
    query = select(User, Subscription, Destination).select_from(User).outerjoin(Subscription).outerjoin(Destination)
    has_either = or_(Subscription.user_key.is_not(None), Destination.user_key.is_not(None))
    return [
        Recipient(
            Person.of(user),
            subscription,
            paused=not may_be_alerted(db, Person.of(user)),
            service=destination.service if destination else None,
            failing=bool(destination and destination.failures),
            sent_at=destination.sent_at if destination else None,
        )
        for user, subscription, destination in db.execute(
            query.where(has_either if user_key is None else User.key == user_key).order_by(User.name)
        ).all()
    ]


def own(workspace: Workspace, user: Person) -> Recipient:
    with workspace.read() as db:
        return _recipients(db, user.key)[0]


def list_recipients(workspace: Workspace, user: Person) -> list[Recipient]:
    """Everyone who has a subscription or a destination."""
    require(user, Permission.ADMINISTER)
    with workspace.read() as db:
        return _recipients(db)


def app_address(workspace: Workspace) -> str:
    with workspace.read() as db:
        return sending.app_address(db)


def _checked_address(address: str) -> str:
    advice = "The links need the address at which people open the app, such as https://memes.example.org."
    try:
        parsed = HttpUrl(address.strip())
    except ValidationError as error:
        raise Refusal(advice) from error
    if parsed.username or parsed.password or parsed.query or parsed.fragment:
        raise Refusal(advice)
    return str(parsed).rstrip("/")


def set_destination(workspace: Workspace, user: Person, person: Person, url: str, *, address: str | None = None) -> str:
    """Returns the service's name. `address` is the app's, for everyone's links; it is needed only once."""
    require(user, Permission.ADMINISTER)
    if (service := sending.service_at(url.strip())) is None:
        raise Refusal(
            "Apprise cannot use this URL. It takes forms such as mailtos://name:password@example.org, "
            "slack://TOKEN_A/TOKEN_B/TOKEN_C and ntfys://example.org/TOPIC."
        )
    name = str(service.service_name)
    with workspace.write() as db:
        settings.put(db, sending.SETTINGS, {"address": _checked_address(address or sending.app_address(db))})
        db.merge(
            Destination(user_key=person.key, url=url.strip(), service=name, due_at=now(), failures=0, sent_at=None)
        )
        log.record(db, user.key, "alerts.destination_set", account=person.key, service=name)
    return name


def _get(db: Session, user: Person, person: Person) -> Destination:
    require(user, Permission.ADMINISTER)
    if destination := db.get(Destination, person.key):
        return destination
    raise NotFound(f"{person.name} has no destination.")


def remove(workspace: Workspace, user: Person, person: Person) -> None:
    with workspace.write() as db:
        db.delete(_get(db, user, person))
        log.record(db, user.key, "alerts.destination_removed", account=person.key)


def send_test(workspace: Workspace, user: Person, person: Person) -> None:
    """Send one message now, and refuse if the service does not take it."""
    with workspace.read() as db:
        destination, address = _get(db, user, person), sending.app_address(db)
    if not sending.notify(destination.url, "A test of your alerts", f"They are listed at {address}/alerts"):
        raise Refusal(f"{destination.service} did not take the message. Check the URL, and that the server reaches it.")
    with workspace.write() as db:
        if (stored := db.get(Destination, person.key)) and stored.failures:
            stored.failures, stored.due_at = 0, now()
