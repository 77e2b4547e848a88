"""The outbox: all that the server sends out waits here, and is tried again by one rule until it is taken."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import ClassVar

from sqlalchemy import ColumnElement, Select, delete, exists, insert, select, update
from sqlalchemy.orm import Session

from memeaudit.db.tables.activity import Delivery
from memeaudit.db.tables.base import now
from memeaudit.workflows.errors import message_for
from memeaudit.workflows.workspace import Workspace

DEADLINE_SECONDS = 15
RETRY_SECONDS = (2, 10, 60, 300, 1800, 2 * 3600, 5 * 3600, 10 * 3600, 24 * 3600, 24 * 3600)
# An attempt whose process died is made again after this.
_CLAIM_LASTS = timedelta(seconds=4 * DEADLINE_SECONDS)
_MOST_OPEN_CALLS = 8
logger = logging.getLogger(__name__)


class Channel(ABC):
    """A way out, such as webhooks. An instance is one attempt at one delivery. The worker lists the channels."""

    name: ClassVar[str]
    open_targets: ClassVar[Select[int]]
    """The keys of the receivers that may be sent to."""
    gives_up: ClassVar[bool] = True
    """If not, the last wait is repeated for ever."""

    @staticmethod
    @abstractmethod
    def collect(workspace: Workspace, *, at: datetime | None = None) -> bool:
        """`put` what is new into the outbox. True if more is waiting."""

    @abstractmethod
    def __init__(self, workspace: Workspace, db: Session, delivery: Delivery) -> None:
        """Read all that `send` needs."""

    @abstractmethod
    def send(self) -> str | None:
        """Returns what went wrong, if anything."""

    @abstractmethod
    def record(self, db: Session, problem: str | None, at: datetime) -> None:
        """Store how the attempt went."""


def bound_for(channel: str, target: int | ColumnElement[int]) -> ColumnElement[bool]:
    return (Delivery.channel == channel) & (Delivery.target_key == target)


def put(db: Session, channel: str, target: int, subjects: Iterable[int], at: datetime) -> None:
    if rows := [{"channel": channel, "target_key": target, "subject_key": key, "due_at": at} for key in subjects]:
        db.execute(insert(Delivery), rows)


def drop(db: Session, channel: str, target: int, *among: ColumnElement[bool]) -> None:
    db.execute(delete(Delivery).where(bound_for(channel, target), *among))


def retry_now(db: Session, channel: str, target: int) -> None:
    """Also the deliveries whose attempts are used up."""
    db.execute(update(Delivery).where(bound_for(channel, target)).values(attempts=0, due_at=now()))


def within_deadline(send: Callable[[], str | None], receiver: str) -> str | None:
    """What went wrong in `send`. HTTP clients only limit each read, so a trickling answer is left to its thread."""
    problems: list[str | None] = [f"The receiver did not answer within {DEADLINE_SECONDS} seconds."]

    def attempt() -> None:
        try:
            problems.append(send())
        except Exception as error:
            logger.exception("Sending failed")
            problems.append(message_for(error) or "Sending failed. The server's log has the details.")

    if sum(thread.name == receiver for thread in threading.enumerate()) < _MOST_OPEN_CALLS:
        (call := threading.Thread(target=attempt, name=receiver, daemon=True)).start()
        call.join(DEADLINE_SECONDS)
    return problems[-1]


def due_targets(workspace: Workspace, channel: type[Channel], at: datetime) -> list[int]:
    has_due = exists().where(bound_for(channel.name, channel.open_targets.selected_columns[0]), Delivery.due_at <= at)
    with workspace.read() as db:
        return list(db.scalars(channel.open_targets.where(has_due)))


def send_next(workspace: Workspace, channel: type[Channel], target: int, *, at: datetime | None = None) -> bool:
    """Make one attempt at a receiver's most overdue delivery. False if none is due."""
    started, its = at or now(), bound_for(channel.name, target)
    due = select(Delivery).where(its, Delivery.due_at <= started, Delivery.target_key.in_(channel.open_targets))
    with workspace.write() as db:
        if (delivery := db.scalar(due.order_by(Delivery.due_at).limit(1))) is None:
            return False
        delivery.due_at, attempt = started + _CLAIM_LASTS, channel(workspace, db, delivery)

    problem = within_deadline(attempt.send, f"{channel.name} {target}")

    ended, this = at or now(), Delivery.subject_key == delivery.subject_key
    with workspace.write() as db:
        if problem:
            waits = RETRY_SECONDS[delivery.attempts :] or (() if channel.gives_up else RETRY_SECONDS[-1:])
            again = ended + timedelta(seconds=waits[0]) if waits else None
            db.execute(update(Delivery).where(its, this).values(attempts=delivery.attempts + 1, due_at=again))
        else:
            drop(db, channel.name, target, this)
        attempt.record(db, problem, ended)
    return True


class Dispatcher:
    """Gives each receiver a thread, so that a slow one holds up no other."""

    def __init__(self, workspace: Workspace, channel: type[Channel]) -> None:
        self._workspace, self._channel = workspace, channel
        self._senders: dict[int, threading.Thread] = {}

    def turn(self) -> bool:
        """True if the channel has more to collect."""
        more = self._channel.collect(self._workspace)
        self._senders = {target: sender for target, sender in self._senders.items() if sender.is_alive()}
        for target in set(due_targets(self._workspace, self._channel, now())) - set(self._senders):
            self._senders[target] = threading.Thread(target=self._drain, args=(target,), daemon=True)
            self._senders[target].start()
        return more

    def _drain(self, target: int) -> None:
        while send_next(self._workspace, self._channel, target):
            pass
