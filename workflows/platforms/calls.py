"""What a platform asks for. Each request sees only the memes of its token's source."""

import threading
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.decisions import about, live_by_repost
from memeaudit.db.reports import reasons_of
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import CaptionOrigin, Meme, Status
from memeaudit.db.tables.platforms import Event
from memeaudit.db.tables.review import Appeal, Decision, Verdict
from memeaudit.db.tables.versions import Explanation, Prediction
from memeaudit.model.api.explanation import Attributions
from memeaudit.model.external.prompts import answered_proba
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import Forbidden, NotFound, UserError
from memeaudit.workflows.export import statement_template, statements
from memeaudit.workflows.ingest import ImportOutcome, MemeRecord, store_meme
from memeaudit.workflows.models import versions
from memeaudit.workflows.pipeline import on_demand
from memeaudit.workflows.platforms import events
from memeaudit.workflows.platforms.state import Documented, EventMessage, ModerationState, event_message
from memeaudit.workflows.platforms.tokens import Caller, TokenScope
from memeaudit.workflows.review import referrals
from memeaudit.workflows.rules import coverage, visibility
from memeaudit.workflows.workspace import Workspace

__all__ = ["Attributions", "ImportOutcome", "MemeRecord"]

# Explaining goes ahead of scoring, so a platform may have only so many waiting.
MOST_EXPLAINING = 20
_FAILURE_COUNTS_FOR = timedelta(minutes=1)

# A decoded picture may take some 300 MB.
_decoding = threading.Semaphore(2)


class ConflictError(UserError):
    pass


class MemeReport(ModerationState):
    """The content and the score are null while the meme is in quarantine."""

    source: str
    id: str
    caption: str | None = None
    """Null while it waits to be read from the picture."""
    post: str | None = None
    link: str | None = None
    reports: int | None = None
    report_reason: list[str] | None = None
    author: str | None = None
    posted_at: datetime | None = None
    score: float | None = None
    """The probability that it is hateful. Null until the worker has scored it, and if the model gave no verdict."""
    unread: str | None = None
    """What of the meme the score does not cover, in words. Such a meme is flagged for a person."""
    category: str | None = None
    """The model's suggestion of the category, should the meme be hateful. Null unless the version knows categories."""
    language: str | None = None
    """An ISO 639 code. Null until it is scored, and without text."""
    score_error: str | None = None
    """Why it could not be scored."""
    threshold: float | None = None
    version: str | None = None
    """The ensemble version that gives the score."""


class StatementOfReasons(Documented):
    source: str
    id: str
    policy: int
    """The version of the policy that the moderator saw."""
    text: str
    """Plain text for the poster, from the team's template."""
    record: statements.TransparencyRecord


class DecisionPage(Documented):
    events: list[EventMessage]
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


def submit(workspace: Workspace, caller: Caller, record: MemeRecord, *, update: bool = False) -> ImportOutcome:
    """Store a meme. Sending it again changes nothing, or adds what it lacked; only `update` replaces content."""
    caller.require(TokenScope.SUBMIT)
    with workspace.read() as db:
        if (known := _find(db, caller, record.id)) and known.removed:
            raise ConflictError(f"This meme was {known.removed}, and is not stored again.")
    with _decoding:
        arrival = store_meme(workspace, caller.person, caller.source, record, update=update)
    if arrival.outcome is ImportOutcome.CONFLICT:
        raise ConflictError(f'{arrival.cause} If the post was edited, send it with "update": true.')
    return arrival.outcome


def report(workspace: Workspace, caller: Caller, meme_id: str) -> MemeReport:
    caller.require(TokenScope.READ)
    with workspace.read() as db:
        meme = _present(_own(db, caller, meme_id))
        told = MemeReport(source=meme.source, id=meme.id, **dict(events.public_state(db, meme.key)))
        if told.availability != "available":
            return told
        told.report_reason = reasons_of(db, [meme.key]).get(meme.key, []) if meme.reports else []
        version = versions.active(db)
        prediction = db.get(Prediction, (meme.key, meme.revision, version.key))
    told.caption = None if meme.caption_origin is CaptionOrigin.PENDING else meme.caption
    told.post, told.link, told.reports = meme.post, meme.link, meme.reports
    told.author, told.posted_at = meme.author, meme.posted_at
    told.score = answered_proba(prediction.proba, prediction.unread) if prediction else None
    told.score_error = meme.score_error
    told.unread, told.language = coverage.in_words(prediction.unread if prediction else None), meme.language
    told.category = prediction.category if prediction else None
    told.threshold, told.version = version.threshold, version.name
    return told


def explanation(workspace: Workspace, caller: Caller, meme_id: str) -> dict[str, object] | None:
    """The explanation of a meme's score, or None while the worker makes it."""
    caller.require(TokenScope.READ)
    with workspace.read() as db:
        meme = _present(_own(db, caller, meme_id))
        if meme.quarantined:
            raise Forbidden("This meme is in quarantine.")
        version = versions.active(db)
        stored = db.get(Explanation, (meme.key, meme.revision, version.key))
    if stored and stored.content:
        return stored.content
    asked = jobs.recent(workspace, on_demand.explain_job, of=caller.person, limit=MOST_EXPLAINING)
    waiting = [job for job in asked if job.state in jobs.UNFINISHED]
    last = next((job for job in asked if job.arguments["meme_key"] == meme.key), None)
    if last and last.error and last.created_at > now() - _FAILURE_COUNTS_FOR:
        raise ConflictError(f"This meme's score cannot be explained. {last.error}")
    if last not in waiting and len(waiting) < MOST_EXPLAINING:
        on_demand.request(workspace, caller.person, meme.key)
    return None


def statement(workspace: Workspace, caller: Caller, meme_id: str) -> StatementOfReasons:
    """For the verdict that the platform has been told of. A newer one may still be undone."""
    caller.require(TokenScope.READ)
    with workspace.read() as db:
        meme = _present(_own(db, caller, meme_id))
        told = events.public_state(db, meme.key)
        given = (about(Decision, [meme.repost_key]), Decision.verdict == Verdict.HATEFUL)
        decision = told.decided_at and db.scalar(select(Decision).where(*given, Decision.created_at == told.decided_at))
        if not (decision and told.label_origin):
            raise NotFound("This meme has no hateful verdict, so there is no statement of reasons.")
        group = live_by_repost(db, [meme.repost_key]).get(meme.repost_key, [])
        grounds = statements.grounds_of(db, meme, decision, told.label_origin, group)
        template = statement_template.stored(db)
    text, record = statements.text_for_poster(template, grounds), statements.transparency_record(template, grounds)
    return StatementOfReasons(source=meme.source, id=meme.id, policy=grounds.policy.key, text=text, record=record)


def decisions(workspace: Workspace, caller: Caller, *, cursor: int, limit: int) -> DecisionPage:
    """The source's events after `cursor`, oldest first."""
    caller.require(TokenScope.READ)
    after = select(Event, Meme.id).join(Meme).where(Event.source == caller.source, Event.key > cursor)
    with workspace.read() as db:
        found = db.execute(after.order_by(Event.key).limit(limit + 1)).all()
    page = found[:limit]
    return DecisionPage(
        events=[event_message(event, meme_id) for event, meme_id in page],
        cursor=page[-1].Event.key if page else cursor,
        more=len(found) > limit,
    )


def appeal(workspace: Workspace, caller: Caller, meme_id: str, reason: str) -> bool:
    """Send a meme to a lead. False if this very appeal is already waiting."""
    caller.require(TokenScope.APPEAL)
    with workspace.write() as db:
        meme = _present(_own(db, caller, meme_id))
        same = (Appeal.meme_key == meme.key, Appeal.round == meme.round, Appeal.reason == reason)
        if meme.status == Status.APPEALED and db.scalar(select(Appeal.key).where(*same).limit(1)):
            return False
        referrals.file_appeal(db, meme, reason, user_key=caller.person.key)
    return True


def withdraw(workspace: Workspace, caller: Caller, meme_id: str) -> None:
    """Take a deleted post out of the queue, pages, exports and training. Its reposts keep their label."""
    caller.require(TokenScope.WITHDRAW)
    with workspace.write() as db:
        meme = _own(db, caller, meme_id)
        if visibility.withdraw(db, Meme.key == meme.key):
            log.record(db, caller.person.key, "meme.withdrawn", meme_key=meme.key)
