"""Setting up webhooks, which only an admin may do."""

import base64
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import HttpUrl, ValidationError
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.activity import Delivery
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Source
from memeaudit.db.tables.platforms import Token, Webhook
from memeaudit.workflows.background import outbox
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.platforms import sending
from memeaudit.workflows.platforms.events import CHANNEL
from memeaudit.workflows.rules.identity import source_name
from memeaudit.workflows.storage.encryption import SecretBox, origin_of, visible_part
from memeaudit.workflows.workspace import Workspace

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
    tried_at: datetime | None

    @property
    def state(self) -> str:
        return "paused" if self.paused else "failing" if self.problem or self.failed else "active"


def _new_secret() -> str:
    return sending.SECRET_PREFIX + base64.b64encode(secrets.token_bytes(33)).decode()


def _checked(url: str) -> HttpUrl:
    try:
        address = HttpUrl(url.strip())
    except ValidationError as error:
        raise UserError("A webhook needs a web address that starts with https:// or http://.") from error
    if address.username or address.password:
        raise UserError("Leave the name and password out of the address. The signature tells the receiver who sends.")
    return address


def _get(db: Session, user: Person, key: int) -> Webhook:
    require(user, Permission.ADMINISTER)
    if 0 < key < 2**31 and (webhook := db.get(Webhook, key)):
        return webhook
    raise NotFound(f"There is no webhook {key}.")


def add(workspace: Workspace, user: Person, url: str, *, source: str | None = None) -> tuple[int, str]:
    """Send all later events, or those of one source, to `url`. Returns the webhook's key and its signing secret."""
    require(user, Permission.ADMINISTER)
    address, box, secret = _checked(url), workspace.secrets, _new_secret()
    source, origin = source_name(source) if source else None, origin_of(str(address))
    with workspace.write() as db:
        _require_known(db, source)
        others = db.scalars(select(Webhook).where(Webhook.source == source).order_by(Webhook.key)).all()
        if same := next((each for each in others if _address(box, each) == str(address) and box.opens(each.url)), None):
            raise UserError(f"Webhook {same.key} already sends these events to that address.")
        # One whose key is lost is set up again, so that the events that wait for it are still sent.
        lost = (each for each in others if not box.opens(each.url) and visible_part(each.url) == origin)
        db.add(webhook := next(lost, None) or Webhook(source=source))
        webhook.url, webhook.secret = box.encrypt(str(address), visible=origin), box.encrypt(secret)
        webhook.old_secret, webhook.paused, webhook.problem = None, False, None
        db.flush()
        outbox.retry_now(db, CHANNEL, webhook.key)
        log.record(db, user.key, "webhook.added", webhook=webhook.key, host=address.host, source=webhook.source)
    return webhook.key, secret


def _sources(db: Session) -> list[str]:
    return sorted(db.scalars(select(Source.name).union(select(Token.source))))


def known_sources(workspace: Workspace) -> list[str]:
    """Those that hold memes or have a token."""
    with workspace.read() as db:
        return _sources(db)


def _require_known(db: Session, source: str | None) -> None:
    if source and source not in (known := _sources(db)):
        choice = f"The sources are: {', '.join(known)}. " if known else ""
        raise NotFound(f"There is no source {source!r}. {choice}For a new platform, add its token first.")


def _address(box: SecretBox, webhook: Webhook) -> str:
    return box.decrypt(webhook.url) if box.opens(webhook.url) else visible_part(webhook.url)


def _problem(box: SecretBox, webhook: Webhook, sources: list[str]) -> str | None:
    if not box.opens(webhook.secret):
        return sending.WITHOUT_KEY
    if webhook.source and webhook.source not in sources:  # Release 0.1.0 took any name.
        return f"There is no source {webhook.source!r}, so it gets no events."
    return None if webhook.problem == sending.WITHOUT_KEY else webhook.problem


def _usable(workspace: Workspace, webhook: Webhook) -> Webhook:
    if not workspace.secrets.opens(webhook.secret):
        raise UserError(sending.WITHOUT_KEY)
    return webhook


def to_do(workspace: Workspace) -> list[str]:
    """After a restore, a sentence for each webhook that does not send."""
    return [
        f"Webhook {each.key}, to {origin_of(each.url)}, does not send. "
        + (
            each.problem
            if each.problem == sending.WITHOUT_KEY
            else f"To start it: memeaudit webhooks resume {each.key}"
        )
        for each in list_webhooks(workspace, workspace.owner)
        if each.paused or each.problem == sending.WITHOUT_KEY
    ]


def _count(db: Session, webhook: Webhook, condition: ColumnElement[bool]) -> int:
    some = select(Delivery.due_at).where(outbox.bound_for(CHANNEL, webhook.key), condition).limit(COUNTED_UP_TO)
    return db.scalar(select(func.count()).select_from(some.subquery())) or 0


def count_in_words(count: int) -> str:
    return f"{count:,}{'+' if count == COUNTED_UP_TO else ''}"


def list_webhooks(workspace: Workspace, user: Person) -> list[WebhookView]:
    require(user, Permission.ADMINISTER)
    with workspace.read() as db:
        return [
            WebhookView(
                key=webhook.key,
                url=_address(workspace.secrets, webhook),
                source=webhook.source,
                paused=webhook.paused,
                delivered=webhook.delivered,
                waiting=_count(db, webhook, Delivery.due_at.is_not(None)),
                failed=_count(db, webhook, Delivery.due_at.is_(None)),
                problem=_problem(workspace.secrets, webhook, _sources(db)),
                tried_at=webhook.tried_at,
            )
            for webhook in db.scalars(select(Webhook).order_by(Webhook.key)).all()
        ]


def remove(workspace: Workspace, user: Person, key: int) -> None:
    with workspace.write() as db:
        db.delete(_get(db, user, key))
        outbox.drop(db, CHANNEL, key)
        log.record(db, user.key, "webhook.removed", webhook=key)


def pause(workspace: Workspace, user: Person, key: int) -> None:
    """Events wait in the outbox until `resume`."""
    with workspace.write() as db:
        _get(db, user, key).paused = True
        log.record(db, user.key, "webhook.paused", webhook=key)


def resume(workspace: Workspace, user: Person, key: int) -> None:
    """Send all that waits now, including the events whose attempts were used up."""
    with workspace.write() as db:
        _usable(workspace, _get(db, user, key)).paused = False
        outbox.retry_now(db, CHANNEL, key)
        log.record(db, user.key, "webhook.resumed", webhook=key)


def rotate_secret(workspace: Workspace, user: Person, key: int) -> str:
    """Returns a new secret. The old one signs beside it for a while, so that the receiver can change over."""
    with workspace.write() as db:
        webhook, secret = _usable(workspace, _get(db, user, key)), _new_secret()
        webhook.old_secret, webhook.old_secret_until = webhook.secret, now() + OLD_SECRET_LASTS
        webhook.secret = workspace.secrets.encrypt(secret)
        log.record(db, user.key, "webhook.secret_rotated", webhook=key)
        return secret


def send_test(workspace: Workspace, user: Person, key: int) -> None:
    """Send one signed `webhook.test` message now, and refuse with the cause if the receiver does not take it."""
    with workspace.read() as db:
        webhook = _get(db, user, key)
    if problem := sending.send_test(workspace.secrets, webhook):
        raise UserError(problem)
