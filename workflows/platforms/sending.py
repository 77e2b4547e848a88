"""Sending events to webhooks, signed as the Standard Webhooks specification says."""

import base64
import hmac
import json
import time
from datetime import datetime
from functools import partial
from http import HTTPStatus
from uuid import uuid4

import requests
from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.activity import Delivery
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.platforms import Event, Webhook
from memeaudit.workflows.background import outbox
from memeaudit.workflows.platforms import events
from memeaudit.workflows.platforms.state import event_message
from memeaudit.workflows.storage.encryption import KEY_FILE, SecretBox
from memeaudit.workflows.workspace import Workspace

SECRET_PREFIX = "whsec_"
WITHOUT_KEY = (
    f"Its address and secret were encrypted with a key that is missing here. Put the old {KEY_FILE} into the "
    "workspace, or add the webhook again with the same address and source, and give the receiver the new secret."
)
_GONE = "The receiver answered 410, which asks us to stop."


def _signature(secret: str, signed: bytes) -> str:
    digest = hmac.digest(base64.b64decode(secret.removeprefix(SECRET_PREFIX)), signed, "sha256")
    return "v1," + base64.b64encode(digest).decode()


def _post(box: SecretBox, webhook: Webhook, message_id: str, body: str) -> str | None:
    """Returns what went wrong, if anything. The answer's body is never read."""
    if not box.opens(webhook.secret):
        return WITHOUT_KEY
    timestamp = str(int(time.time()))
    secrets = [box.decrypt(webhook.secret)]
    if webhook.old_secret and webhook.old_secret_until and webhook.old_secret_until > now():
        secrets.append(box.decrypt(webhook.old_secret))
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
            box.decrypt(webhook.url),
            body.encode(),
            headers=headers,
            timeout=outbox.DEADLINE_SECONDS,
            allow_redirects=False,
            stream=True,
        ) as answer:
            status = answer.status_code
    except requests.Timeout:
        return f"The receiver did not answer within {outbox.DEADLINE_SECONDS} seconds."
    except requests.exceptions.SSLError:
        return "No secure connection could be made. Check the receiver's certificate."
    except OSError, ValueError:
        return "The receiver could not be reached."
    if status == HTTPStatus.GONE:
        return _GONE
    if 300 <= status < 400:
        return f"The receiver answered {status}, and redirects are not followed."
    return None if 200 <= status < 300 else f"The receiver answered {status}."


def send_test(box: SecretBox, webhook: Webhook) -> str | None:
    body = json.dumps({"type": "webhook.test", "timestamp": now().isoformat(), "data": {}})
    return outbox.within_deadline(
        partial(_post, box, webhook, f"msg_{uuid4().hex}", body), f"webhook test {webhook.key}"
    )


class WebhookChannel(outbox.Channel):
    """A delivery is a meme's latest event, until this webhook has taken it."""

    name = events.CHANNEL
    open_targets = select(Webhook.key).where(~Webhook.paused)
    collect = staticmethod(events.announce)

    def __init__(self, workspace: Workspace, db: Session, delivery: Delivery) -> None:
        self._box = workspace.secrets
        self._webhook, self._event = db.get_one(Webhook, delivery.target_key), db.get_one(Event, delivery.subject_key)
        self._message = event_message(self._event, db.get_one(Meme, self._event.meme_key).id)

    def send(self) -> str | None:
        return _post(self._box, self._webhook, f"msg_{self._event.uuid}", self._message.model_dump_json())

    def record(self, db: Session, problem: str | None, at: datetime) -> None:
        if webhook := db.get(Webhook, self._webhook.key):
            webhook.tried_at, webhook.problem = at, problem
            webhook.delivered += problem is None
            if problem == _GONE:
                webhook.paused = True
                log.record(db, None, "webhook.paused", webhook=webhook.key)
