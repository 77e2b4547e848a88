"""Carrying out verdicts, through the outbox."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.activity import Delivery
from memeaudit.db.tables.base import now
from memeaudit.db.tables.connections import Connection, ReportedPost
from memeaudit.db.tables.platforms import Event
from memeaudit.workflows.background import outbox
from memeaudit.workflows.connectors import outages, planning, registry
from memeaudit.workflows.connectors.contract import PlatformAction, PlatformUnavailable
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.platforms.state import last_announced
from memeaudit.workflows.workspace import Workspace

CHANNEL = "connector"
CARRIED_OUT = "connection.carried_out"
_AT_ONCE = 200


def request(db: Session, connection_key: int, post: ReportedPost, at: datetime) -> None:
    post.requests += 1
    if not db.get(Delivery, (CHANNEL, connection_key, post.key)):
        outbox.put(db, CHANNEL, connection_key, [post.key], at)


def _take_verdict(db: Session, post: ReportedPost, at: datetime) -> bool:
    """From the meme's last event, so only once the time for undo has passed. True if it changed."""
    last = select(Event).where(Event.meme_key == post.meme_key).order_by(Event.number.desc()).limit(1)
    state, post.has_new_event = last_announced(db.scalar(last)), False
    verdict = (state.verdict, state.groups, state.decided_at)
    # A label is not lifted because its meme was withdrawn here.
    if state.availability in ("withdrawn", "erased") or verdict == (post.verdict, post.groups, post.decided_at):
        return False
    post.verdict, post.groups, post.decided_at = verdict
    post.changed_at = at
    return True


class ConnectorChannel(outbox.Channel):
    """A delivery is a reported post, until the platform agrees with its verdict. In a trial they all wait."""

    name = CHANNEL
    open_targets = select(Connection.key).where(outages.IS_UP, ~Connection.trial)
    gives_up = False

    @staticmethod
    def collect(workspace: Workspace, *, at: datetime | None = None) -> bool:
        waiting = select(ReportedPost, Connection.key).join(Connection, Connection.source == ReportedPost.source)
        waiting = waiting.where(ReportedPost.has_new_event).limit(_AT_ONCE)
        with workspace.read() as db:
            if not db.execute(waiting).first():
                return False
        with workspace.write() as db:
            at, found = at or now(), db.execute(waiting).all()
            for post, connection_key in found:
                if _take_verdict(db, post, at):
                    request(db, connection_key, post, at)
        return len(found) == _AT_ONCE

    def __init__(self, workspace: Workspace, db: Session, delivery: Delivery) -> None:
        self._workspace, self._connection = workspace, db.get_one(Connection, delivery.target_key)
        self._post = db.get(ReportedPost, delivery.subject_key)  # None once its meme is erased.
        self._done = PlatformAction()
        self._outage: PlatformUnavailable | None = None

    def send(self) -> str | None:
        if self._post is None:
            return None
        try:
            connector = registry.connector_of(self._workspace, self._connection)
            case = connector.case(self._post.address)
            if action := planning.plan(self._connection, self._post, case):
                connector.carry_out(case, action, version=self._post.version)
            self._done = action
        except PlatformUnavailable as error:
            self._outage = error
            return str(error)
        except UserError as error:
            return str(error)
        return None

    def record(self, db: Session, problem: str | None, at: datetime) -> None:
        if (connection := db.get(Connection, self._connection.key)) is None:
            return
        if self._outage:
            outages.note(connection, self._outage, at)
        elif problem:
            connection.problem, connection.problem_at = problem, at
        if self._post is None or (post := db.get(ReportedPost, self._post.key)) is None:
            return
        post.sending_problem = problem
        if not problem and post.requests != self._post.requests:
            request(db, connection.key, post, at)
        if not problem and (done := self._done):
            report = "closed" if done.close else "reopened" if done.reopen else None
            detail = {"added": list(done.add), "removed": list(done.remove), "report": report}
            log.record(db, connection.user_key, CARRIED_OUT, meme_key=post.meme_key, **detail)
