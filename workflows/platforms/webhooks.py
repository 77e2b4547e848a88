"""Setting up webhooks, which only an admin may do."""

import base64
import secrets
from dataclasses import dataclass
from datetime import timedelta

from pydantic import HttpUrl, ValidationError
from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from db import log
from db.tables.base import now
from db.tables.platforms import Delivery, Webhook
from workflows.errors import NotFound, Refusal
from workflows.ingest.storing import source_name
from workflows.permissions import Permission, Person, require
from workflows.platforms import sending
from workflows.workspace import Workspace

OLD_SECRET_LASTS = timedelta(days=1)
# A receiver that is down for long leaves an outbox that is slow to count.
COUNTED_UP_TO = 10_000


@dataclass(frozen=True)
class WebhookView:
    key: int
    url: str
    source: str | None
    paused: bool
    delivered: int
    waiting: int
    failed: int
    problem: str | None

    @property
    def state(self) -> str:
        return "paused" if self.paused else "failing" if self.problem or self.failed else "active"


def _new_secret() -> str:
    return sending.SECRET_PREFIX + base64.b64encode(secrets.token_bytes(33)).decode()


def _checked(url: str) -> HttpUrl:
    try:
        address = HttpUrl(url.strip())
    except ValidationError as error:
        raise Refusal("A webhook needs a web address that starts with https:// or http://.") from error
    if address.username or address.password:
        raise Refusal("Leave the name and password out of the address. The signature tells the receiver who sends.")
    return address


def _get(db: Session, user: Person, key: int) -> Webhook:
    require(user, Permission.ADMINISTER)
    if 0 < key < 2**31 and (webhook := db.get(Webhook, key)):
        return webhook
    raise NotFound(f"There is no webhook {key}.")


def add(workspace: Workspace, user: Person, url: str, *, source: str | None = None) -> tuple[int, str]:
    """Send all later events, or those of one source, to `url`. Returns the webhook's key and its signing secret."""
    require(user, Permission.ADMINISTER)
    address = _checked(url)
    webhook = Webhook(url=str(address), source=source_name(source) if source else None, secret=_new_secret())
    with workspace.write() as db:
        if same := db.scalar(select(Webhook).where(Webhook.url == webhook.url, Webhook.source == webhook.source)):
            raise Refusal(f"Webhook {same.key} already sends these events to that address.")
        db.add(webhook)
        db.flush()
        # The rest of an address often holds a secret.
        log.record(db, user.key, "webhook.added", webhook=webhook.key, host=address.host, source=webhook.source)
    return webhook.key, webhook.secret


def _count(db: Session, webhook: Webhook, condition: ColumnElement[bool]) -> int:
    some = select(Delivery.due_at).where(Delivery.webhook_key == webhook.key, condition).limit(COUNTED_UP_TO)
    return db.scalar(select(func.count()).select_from(some.subquery())) or 0


def count_in_words(count: int) -> str:
    return f"{count:,}{'+' if count == COUNTED_UP_TO else ''}"


def list_webhooks(workspace: Workspace, user: Person) -> list[WebhookView]:
    require(user, Permission.ADMINISTER)
    with workspace.read() as db:
        return [
            WebhookView(
                key=webhook.key,
                url=webhook.url,
                source=webhook.source,
                paused=webhook.paused,
                delivered=webhook.delivered,
                waiting=_count(db, webhook, Delivery.due_at.is_not(None)),
                failed=_count(db, webhook, Delivery.due_at.is_(None)),
                problem=webhook.problem,
            )
            for webhook in db.scalars(select(Webhook).order_by(Webhook.key)).all()
        ]


def remove(workspace: Workspace, user: Person, key: int) -> None:
    with workspace.write() as db:
        db.delete(_get(db, user, key))
        log.record(db, user.key, "webhook.removed", webhook=key)


def pause(workspace: Workspace, user: Person, key: int) -> None:
    """Events wait in the outbox until `resume`."""
    with workspace.write() as db:
        _get(db, user, key).paused = True
        log.record(db, user.key, "webhook.paused", webhook=key)


def resume(workspace: Workspace, user: Person, key: int) -> None:
    """Send all that waits now, including the events whose attempts were used up."""
    with workspace.write() as db:
        _get(db, user, key).paused = False
        db.execute(update(Delivery).where(Delivery.webhook_key == key).values(attempts=0, due_at=now()))
        log.record(db, user.key, "webhook.resumed", webhook=key)


def rotate_secret(workspace: Workspace, user: Person, key: int) -> str:
    """Returns a new secret. The old one signs beside it for a while, so that the receiver can change over."""
    with workspace.write() as db:
        webhook = _get(db, user, key)
        webhook.old_secret, webhook.old_secret_until = webhook.secret, now() + OLD_SECRET_LASTS
        webhook.secret = _new_secret()
        log.record(db, user.key, "webhook.secret_rotated", webhook=key)
        return webhook.secret


def send_test(workspace: Workspace, user: Person, key: int) -> None:
    """Send one signed `webhook.test` message now, and refuse with the cause if the receiver does not take it."""
    with workspace.read() as db:
        webhook = _get(db, user, key)
    if problem := sending.send_test(webhook):
        raise Refusal(problem)
