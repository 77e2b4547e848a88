"""Sending the outbox, signed as the Standard Webhooks specification says."""

import base64
import hmac
import json
import threading
import time
from datetime import datetime, timedelta
from functools import partial
from http import HTTPStatus
from uuid import uuid4

import requests
from sqlalchemy import delete, exists, select, update

from db import log
from db.tables.base import now
from db.tables.memes import Meme
from db.tables.platforms import Delivery, Event, Webhook
from workflows.background.threads import repeat
from workflows.platforms import events
from workflows.platforms.standing import announcement
from workflows.workspace import Workspace

SECRET_PREFIX = "whsec_"
TIMEOUT_SECONDS = 15
RETRY_SECONDS = (2, 10, 60, 300, 1800, 2 * 3600, 5 * 3600, 10 * 3600, 24 * 3600, 24 * 3600)
# An attempt whose process died is made again after this.
_CLAIM_LASTS = timedelta(seconds=4 * TIMEOUT_SECONDS)
_GONE = "The receiver answered 410, which asks us to stop."


def _signature(secret: str, signed: bytes) -> str:
    digest = hmac.digest(base64.b64decode(secret.removeprefix(SECRET_PREFIX)), signed, "sha256")
    return "v1," + base64.b64encode(digest).decode()


def _post(webhook: Webhook, message_id: str, body: str) -> str | None:
    """Returns what went wrong, if anything. The answer's body is never read."""
    timestamp = str(int(time.time()))
    secrets = [webhook.secret]
    if webhook.old_secret and webhook.old_secret_until and webhook.old_secret_until > now():
        secrets.append(webhook.old_secret)
    signed = f"{message_id}.{timestamp}.{body}".encode()
    headers = {
        "content-type": "application/json",
        "user-agent": "memeaudit",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(_signature(secret, signed) for secret in secrets),
    }
    try:
        with requests.post(
            webhook.url, body.encode(), headers=headers, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True
        ) as answer:
            status = answer.status_code
    except requests.Timeout:
        return f"The receiver did not answer within {TIMEOUT_SECONDS} seconds."
    except requests.exceptions.SSLError:
        return "No secure connection could be made. Check the receiver's certificate."
    except (OSError, ValueError):
        return "The receiver could not be reached."
    if status == HTTPStatus.GONE:
        return _GONE
    if 300 <= status < 400:
        return f"The receiver answered {status}, and redirects are not followed."
    return None if 200 <= status < 300 else f"The receiver answered {status}."


def send_test(webhook: Webhook) -> str | None:
    body = json.dumps({"type": "webhook.test", "timestamp": now().isoformat(), "data": {}})
    return _post(webhook, f"msg_{uuid4().hex}", body)


def send_next(workspace: Workspace, webhook_key: int, *, at: datetime | None = None) -> bool:
    """Make one attempt at a webhook's most overdue event. False if none is due."""
    started = at or now()
    due = (
        select(Delivery, Webhook, Event, Meme.id)
        .select_from(Delivery)
        .join(Webhook)
        .join(Event)
        .join(Meme)
        .where(Delivery.webhook_key == webhook_key, Delivery.due_at <= started, ~Webhook.paused)
    )
    with workspace.read() as db:
        found = db.execute(due.order_by(Delivery.due_at).limit(1)).first()
    if found is None:
        return False
    delivery, webhook, event, meme_id = found
    this = (Delivery.event_key == event.key, Delivery.webhook_key == webhook_key)
    with workspace.write() as db:
        claim = update(Delivery).where(*this, Delivery.due_at == delivery.due_at).values(due_at=started + _CLAIM_LASTS)
        if not db.connection().execute(claim).rowcount:
            return True  # Another worker has it, or it has been superseded.

    problem = _post(webhook, f"msg_{event.uuid}", announcement(event, meme_id).model_dump_json())

    ended = at or now()
    with workspace.write() as db:
        if problem:
            waits = RETRY_SECONDS[delivery.attempts :]
            again = ended + timedelta(seconds=waits[0]) if waits else None
            db.execute(update(Delivery).where(*this).values(attempts=delivery.attempts + 1, due_at=again))
        else:
            db.execute(delete(Delivery).where(*this))
        if stored := db.get(Webhook, webhook_key, with_for_update=True):
            stored.tried_at, stored.problem = ended, problem
            stored.delivered += problem is None
            if problem == _GONE:
                stored.paused = True
                log.record(db, None, "webhook.paused", webhook=webhook_key)
    return True


class Announcer(threading.Thread):
    """Runs in the worker. Each receiver has its own thread, so a slow one holds up neither scoring nor the others."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(name="announcer", daemon=True)
        self._workspace = workspace
        self._senders: dict[int, threading.Thread] = {}

    def run(self) -> None:
        while True:
            repeat(self._turn, pause=0.1)  # The pause lets people's writes in between.
            time.sleep(0.5)

    def _turn(self) -> bool:
        more = events.announce(self._workspace)
        has_due = exists().where(Delivery.webhook_key == Webhook.key, Delivery.due_at <= now())
        with self._workspace.read() as db:
            keys = db.scalars(select(Webhook.key).where(~Webhook.paused, has_due)).all()
        self._senders = {key: sender for key, sender in self._senders.items() if sender.is_alive()}
        for key in set(keys) - set(self._senders):
            step = partial(send_next, self._workspace, key)
            self._senders[key] = threading.Thread(target=repeat, args=(step,), daemon=True)
            self._senders[key].start()
        return more
