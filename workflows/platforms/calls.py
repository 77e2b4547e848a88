"""What a platform asks for. Each request sees only the memes of its token's source."""

import threading
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from db import log
from db.tables.base import now
from db.tables.memes import CaptionOrigin, Meme, Removal, Status
from db.tables.platforms import Event
from db.tables.review import Appeal, Lease
from db.tables.versions import Explanation, Prediction
from model.explanation import Explanation as Attributions
from workflows import explaining, versions
from workflows.background import jobs
from workflows.errors import Forbidden, NotFound, Refusal
from workflows.ingest import MemeRecord, Outcome, store_meme
from workflows.platforms import events
from workflows.platforms.standing import Announcement, Documented, Standing, announcement
from workflows.platforms.tokens import Caller, Scope
from workflows.review import referrals
from workflows.workspace import Workspace

__all__ = ["Attributions", "MemeRecord", "Outcome"]

# Explaining goes ahead of scoring, so a platform may have only so many waiting.
MOST_EXPLAINING = 20
_FAILURE_COUNTS_FOR = timedelta(minutes=1)

# A decoded picture may take some 300 MB.
_decoding = threading.Semaphore(2)


class Conflict(Refusal):
    pass


class MemeReport(Standing):
    """The content and the score are null while the meme is in quarantine."""

    source: str
    id: str
    caption: str | None = None
    """Null while it waits to be read from the picture."""
    post: str | None = None
    link: str | None = None
    reports: int | None = None
    score: float | None = None
    """The probability that it is hateful. Null until the worker has scored it."""
    score_error: str | None = None
    """Why it could not be scored."""
    threshold: float | None = None
    version: str | None = None
    """The ensemble version that gives the score."""


class DecisionPage(Documented):
    events: list[Announcement]
    cursor: int
    """Send this with the next request, also when `events` is empty."""
    more: bool


def _find(db: Session, caller: Caller, meme_id: str) -> Meme | None:
    return db.scalar(select(Meme).where(Meme.source == caller.source, Meme.id == meme_id))


def _own(db: Session, caller: Caller, meme_id: str) -> Meme:
    if meme := _find(db, caller, meme_id):
        return meme
    raise NotFound("This token's source has no meme with that id.")


def _present(meme: Meme) -> Meme:
    if meme.removed:
        raise NotFound(f"This meme was {meme.removed}.")
    return meme


def submit(workspace: Workspace, caller: Caller, record: MemeRecord, *, update: bool = False) -> Outcome:
    """Store a meme. Sending it again changes nothing, or adds what it lacked; only `update` replaces content."""
    caller.require(Scope.SUBMIT)
    with workspace.read() as db:
        if (known := _find(db, caller, record.id)) and known.removed:
            raise Conflict(f"This meme was {known.removed}, and is not stored again.")
    with _decoding:
        arrival = store_meme(workspace, caller.person, caller.source, record, update=update)
    if arrival.outcome is Outcome.CONFLICT:
        raise Conflict(f'{arrival.cause} If the post was edited, send it with "update": true.')
    return arrival.outcome


def report(workspace: Workspace, caller: Caller, meme_id: str) -> MemeReport:
    caller.require(Scope.READ)
    with workspace.read() as db:
        meme = _present(_own(db, caller, meme_id))
        told = MemeReport(source=meme.source, id=meme.id, **dict(events.public_standing(db, meme.key)))
        if told.availability != "available":
            return told
        version = versions.active(db)
        prediction = db.get(Prediction, (meme.key, meme.revision, version.key))
    told.caption = None if meme.caption_origin is CaptionOrigin.PENDING else meme.caption
    told.post, told.link, told.reports = meme.post, meme.link, meme.reports
    told.score, told.score_error = prediction.proba if prediction else None, meme.score_error
    told.threshold, told.version = version.threshold, version.name
    return told


def explanation(workspace: Workspace, caller: Caller, meme_id: str) -> dict[str, object] | None:
    """The explanation of a meme's score, or None while the worker makes it."""
    caller.require(Scope.READ)
    with workspace.read() as db:
        meme = _present(_own(db, caller, meme_id))
        if meme.quarantined:
            raise Forbidden("This meme is in quarantine.")
        version = versions.active(db)
        stored = db.get(Explanation, (meme.key, meme.revision, version.key))
    if stored and stored.content:
        return stored.content
    asked = jobs.recent(workspace, explaining.explain_job, of=caller.person, limit=MOST_EXPLAINING)
    waiting = [job for job in asked if job.state in jobs.UNFINISHED]
    last = next((job for job in asked if job.arguments["meme_key"] == meme.key), None)
    if last and last.error and last.created_at > now() - _FAILURE_COUNTS_FOR:
        raise Conflict(f"This meme's score cannot be explained. {last.error}")
    if last not in waiting and len(waiting) < MOST_EXPLAINING:
        explaining.request(workspace, caller.person, meme.key)
    return None


def decisions(workspace: Workspace, caller: Caller, *, cursor: int, limit: int) -> DecisionPage:
    """The source's events after `cursor`, oldest first."""
    caller.require(Scope.READ)
    after = select(Event, Meme.id).join(Meme).where(Event.source == caller.source, Event.key > cursor)
    with workspace.read() as db:
        found = db.execute(after.order_by(Event.key).limit(limit + 1)).all()
    page = found[:limit]
    return DecisionPage(
        events=[announcement(event, meme_id) for event, meme_id in page],
        cursor=page[-1].Event.key if page else cursor,
        more=len(found) > limit,
    )


def appeal(workspace: Workspace, caller: Caller, meme_id: str, reason: str) -> bool:
    """Send a meme to a lead. False if this very appeal is already waiting."""
    caller.require(Scope.APPEAL)
    with workspace.write() as db:
        meme = _present(_own(db, caller, meme_id))
        same = (Appeal.meme_key == meme.key, Appeal.round == meme.round, Appeal.reason == reason)
        if meme.status == Status.APPEALED and db.scalar(select(Appeal.key).where(*same).limit(1)):
            return False
        referrals.file_appeal(db, meme, reason, user_key=caller.person.key)
    return True


def withdraw(workspace: Workspace, caller: Caller, meme_id: str) -> None:
    """Take a deleted post out of the queue, pages, exports and training. Its reposts keep their label."""
    caller.require(Scope.WITHDRAW)
    with workspace.write() as db:
        meme = _own(db, caller, meme_id)
        if not meme.removed:
            meme.removed = Removal.WITHDRAWN
            db.execute(delete(Lease).where(Lease.meme_key == meme.key))
            log.record(db, caller.person.key, "meme.withdrawn", meme_key=meme.key)
