"""Where a person's alerts go outside the app. A destination makes the server call out, so only an admin sets one."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial

from pydantic import HttpUrl, ValidationError
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from memeaudit.db import log, settings
from memeaudit.db.tables.alerts import Destination, Subscription
from memeaudit.db.tables.base import now
from memeaudit.db.tables.people import User
from memeaudit.workflows.alerts import sending
from memeaudit.workflows.alerts.subscriptions import may_be_alerted
from memeaudit.workflows.background import outbox
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.storage.encryption import KEY_FILE, SecretBox
from memeaudit.workflows.workspace import Workspace

WITHOUT_KEY = (
    f"The destination was encrypted with a key that is missing here. Put the old {KEY_FILE} into the workspace, "
    "or set the destination again."
)


@dataclass(frozen=True)
class Recipient:
    """It names the destination's service only, since the URL holds secrets."""

    person: Person
    subscription: Subscription | None
    paused: bool
    service: str | None
    failing: bool
    sent_at: datetime | None
    stopped: str | None = None
    """Why nothing is sent to the destination, and what starts it again."""

    @property
    def state(self) -> str:
        if self.subscription is None:
            return "not subscribed"
        return "paused" if self.paused or self.stopped else "failing" if self.failing else "active"


def _why_stopped(box: SecretBox, destination: Destination) -> str | None:
    if not box.opens(destination.url):
        return WITHOUT_KEY
    return "A restore paused the destination. Send it a test to start it again." if destination.paused else None


def _recipients(box: SecretBox, db: Session, user_key: int | None = None) -> list[Recipient]:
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
            stopped=_why_stopped(box, destination) if destination else None,
        )
        for user, subscription, destination in db.execute(
            query.where(has_either if user_key is None else User.key == user_key).order_by(User.name)
        ).all()
    ]


def own(workspace: Workspace, user: Person) -> Recipient:
    with workspace.read() as db:
        return _recipients(workspace.secrets, db, user.key)[0]


def list_recipients(workspace: Workspace, user: Person) -> list[Recipient]:
    """Everyone who has a subscription or a destination."""
    require(user, Permission.ADMINISTER)
    with workspace.read() as db:
        return _recipients(workspace.secrets, db)


def to_do(workspace: Workspace) -> list[str]:
    """After a restore, a sentence for each destination that gets nothing."""
    stopped = (each for each in list_recipients(workspace, workspace.owner) if each.stopped)
    return [f"The alerts of {each.person.name} do not go by {each.service}. {each.stopped}" for each in stopped]


def app_address(workspace: Workspace) -> str:
    with workspace.read() as db:
        return sending.app_address(db)


def _checked_address(address: str) -> str:
    advice = "The links need the address at which people open the app, such as https://memes.example.org."
    try:
        parsed = HttpUrl(address.strip())
    except ValidationError as error:
        raise UserError(advice) from error
    if parsed.username or parsed.password or parsed.query or parsed.fragment:
        raise UserError(advice)
    return str(parsed).rstrip("/")


def set_destination(workspace: Workspace, user: Person, person: Person, url: str, *, address: str | None = None) -> str:
    """Returns the service's name. `address` is the app's, for everyone's links; it is needed only once."""
    require(user, Permission.ADMINISTER)
    if (service := sending.service_at(url.strip())) is None:
        raise UserError(
            "Apprise cannot use this URL. It takes forms such as mailtos://name:password@example.org, "
            "slack://TOKEN_A/TOKEN_B/TOKEN_C and ntfys://example.org/TOPIC."
        )
    name = str(service.service_name)
    with workspace.write() as db:
        settings.put(db, sending.SETTINGS, {"address": _checked_address(address or sending.app_address(db))})
        afresh = {"due_at": now(), "failures": 0, "sent_at": None, "paused": False}
        db.merge(Destination(user_key=person.key, url=workspace.secrets.encrypt(url.strip()), service=name, **afresh))
        outbox.drop(db, sending.CHANNEL, person.key)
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
        outbox.drop(db, sending.CHANNEL, person.key)
        log.record(db, user.key, "alerts.destination_removed", account=person.key)


def send_test(workspace: Workspace, user: Person, person: Person) -> None:
    """Send one message now, and refuse if the service does not take it."""
    with workspace.read() as db:
        destination, address = _get(db, user, person), sending.app_address(db)
    if not workspace.secrets.opens(destination.url):
        raise UserError(WITHOUT_KEY)
    sending.service_at(url := workspace.secrets.decrypt(destination.url))  # It says so if Apprise is not installed.
    send = partial(sending.notify, url, "A test of your alerts", f"They are listed at {address}/alerts")
    if outbox.within_deadline(send, f"alerts test {person.key}"):
        raise UserError(
            f"{destination.service} did not take the message. Check the URL, and that the server reaches it."
        )
    with workspace.write() as db:
        if (stored := db.get(Destination, person.key)) and (stored.failures or stored.paused):
            stored.failures, stored.paused, stored.due_at = 0, False, now()
            outbox.drop(db, sending.CHANNEL, person.key)  # What waits for a retry is collected afresh.
