"""Turning changes into numbered events, once the time for undo has passed.

The log only says which memes to look at. An event is made where a meme differs from its last event, so a decision
that was undone in time leaves no trace, and looking twice does no harm.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from uuid import uuid4

from sqlalchemy import ColumnElement, Select, bindparam, delete, func, or_, select, update
from sqlalchemy.orm import Session, aliased

from memeaudit.db import log, settings
from memeaudit.db.tables.activity import Delivery, LogEntry
from memeaudit.db.tables.base import now
from memeaudit.db.tables.connections import ReportedPost
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.people import Setting
from memeaudit.db.tables.platforms import Event, EventType, Restatement, Webhook
from memeaudit.db.tables.review import Decision
from memeaudit.model.external.prompts import answered_proba
from memeaudit.workflows.background import outbox
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.platforms.state import ModerationState, change_between, last_announced, state_of
from memeaudit.workflows.rules import coverage
from memeaudit.workflows.storage import ledger
from memeaudit.workflows.workspace import Workspace

CHANNEL = "webhook"
DEFAULT_UNDO_SECONDS = 15
MOST_UNDO_SECONDS = 3600
_ENTRIES_AT_ONCE = 200
NUMBERING = "event numbers"
_SETTINGS, _PROGRESS = "platforms", "announced"
# These are logged for one meme, and change all of its reposts.
_GROUP_ACTIONS = ("decision.made", "decision.undone", "meme.appealed", "repost.found", "repost.parted")

_Other = aliased(Meme)
_Earlier = aliased(Event)
_just_decided = select(Decision.meme_key).where(Decision.created_at > bindparam("cutoff")).correlate(None)
_UNSETTLED = Meme.repost_key.in_(select(_Other.repost_key).where(_Other.key.in_(_just_decided)))


def _undo_seconds(db: Session) -> int:
    return settings.get(db, _SETTINGS).get("undo_seconds", DEFAULT_UNDO_SECONDS)


def undo_seconds(workspace: Workspace) -> int:
    with workspace.read() as db:
        return _undo_seconds(db)


def set_undo_seconds(workspace: Workspace, user: Person, seconds: int) -> None:
    require(user, Permission.ADMINISTER)
    if not 0 <= seconds <= MOST_UNDO_SECONDS:
        raise UserError(f"The time for undo must be between 0 and {MOST_UNDO_SECONDS:,} seconds.")
    with workspace.write() as db:
        settings.put(db, _SETTINGS, {"undo_seconds": seconds})
        log.record(db, user.key, "platforms.undo_time_changed", seconds=seconds)


def _with_last_event(chosen: ColumnElement[bool]) -> Select[Meme, Decision, Event, bool]:
    """Memes with the decision behind their label, their last event, and whether a decision may yet be undone."""
    last_number = select(func.max(_Earlier.number)).where(_Earlier.meme_key == Meme.key).scalar_subquery()
    return (
        select(Meme, Decision, Event, _UNSETTLED)
        .select_from(Meme)
        .outerjoin(Decision, Decision.key == Meme.label_decision_key)
        .outerjoin(Event, (Event.meme_key == Meme.key) & (Event.number == last_number))
        .where(chosen)
        .order_by(Meme.key)
    )


# Built once: building it takes longer than running it.
_ONE_MEME = _with_last_event(Meme.key == bindparam("meme_key"))


def public_state(db: Session, meme_key: int) -> ModerationState:
    """How a meme stands now, except that a decision within its time for undo does not show."""
    cutoff = now() - timedelta(seconds=_undo_seconds(db))
    meme, decision, last, unsettled = db.execute(_ONE_MEME, {"meme_key": meme_key, "cutoff": cutoff}).one()
    standing = state_of(meme, decision)
    if unsettled:
        return last_announced(last).model_copy(update=standing.model_dump(include={"availability", "flagged"}))
    return standing


def _ripe_entries(db: Session, at: datetime) -> tuple[Sequence[LogEntry], datetime]:
    cutoff = at - timedelta(seconds=_undo_seconds(db))
    unread = select(LogEntry).where(LogEntry.key > settings.get(db, _PROGRESS).get("log_key", 0))
    entries = db.scalars(unread.order_by(LogEntry.key).limit(_ENTRIES_AT_ONCE)).all()
    return list(takewhile(lambda entry: entry.at <= cutoff, entries)), cutoff


def _restatements(db: Session, cutoff: datetime) -> dict[int, tuple[str, str]]:
    """By key, some memes that are due an event because of a restore."""
    # Nearly always there are none, and the join below may start from the memes.
    if db.scalar(select(Restatement.id).limit(1)) is None:
        return {}
    listed = select(Meme.key, Meme.source, Meme.id).select_from(Restatement)
    listed = listed.join(Meme, (Meme.source == Restatement.source) & (Meme.id == Restatement.id))
    found = db.execute(listed.where(~_UNSETTLED).limit(_ENTRIES_AT_ONCE), {"cutoff": cutoff})
    return {key: (source, id) for key, source, id in found}


def announce(workspace: Workspace, *, at: datetime | None = None) -> bool:
    """Make the events for the next stretch of the log, and put them in the outbox. True if more of it is waiting."""
    with workspace.read() as db:
        entries, cutoff = _ripe_entries(db, at or now())
        if not (entries or _restatements(db, cutoff)):
            return False
    with workspace.write() as db:
        # One writer at a time, so that a reader's cursor never passes an event that is yet to be committed.
        db.get(Setting, _PROGRESS, with_for_update=True)
        at = at or now()
        entries, cutoff = _ripe_entries(db, at)
        restated, floor = _restatements(db, cutoff), settings.get(db, NUMBERING).get("above", 0)
        named = {entry.meme_key for entry in entries if entry.meme_key} | set(restated)
        grouped = {entry.meme_key for entry in entries if entry.action in _GROUP_ACTIONS}
        groups = select(_Other.repost_key).where(_Other.key.in_(grouped))
        touched = or_(Meme.key.in_(named), Meme.repost_key.in_(groups))
        # An unsettled meme comes up again with the log entry of the decision that holds it back.
        made = [
            (event, last)
            for meme, decision, last, unsettled in db.execute(_with_last_event(touched), {"cutoff": cutoff}).all()
            if not unsettled and (event := _next_event(meme, decision, last, at, restate=meme.key in restated))
        ]
        highest = max(floor, db.scalar(select(func.max(Event.key))) or 0)
        for key, (event, _) in enumerate(made, highest + 1):
            event.key, event.number = key, max(event.number, floor + 1)
            db.add(event)
        db.flush()
        if (highest + len(made)) // ledger.EVENTS_UNLISTED > highest // ledger.EVENTS_UNLISTED:
            ledger.append(workspace.root, last_event=highest + len(made))
        _fill_outbox(db, made, at)
        for source, id in restated.values():
            db.execute(delete(Restatement).where(Restatement.source == source, Restatement.id == id))
        if entries:
            settings.put(db, _PROGRESS, {"log_key": entries[-1].key})
    return _ENTRIES_AT_ONCE in (len(entries), len(restated))


def _next_event(
    meme: Meme, decision: Decision | None, last: Event | None, at: datetime, *, restate: bool
) -> Event | None:
    standing = state_of(meme, decision)
    kind = change_between(last_announced(last), standing)
    if restate:
        kind = kind or change_between(ModerationState(), standing) or EventType.UNLABELLED
    elif kind is None or (meme.removed and last is None):
        return None
    # Until it is scored again, an edited meme still has the score of its old content.
    has_score = meme.scored and standing.availability == "available"
    return Event(
        uuid=uuid4().hex,
        source=meme.source,
        meme_key=meme.key,
        number=last.number + 1 if last else 1,
        type=kind,
        standing=standing.model_dump(mode="json") | {"unread": coverage.in_words(meme.unread) if has_score else None},
        score=answered_proba(meme.score, meme.unread) if has_score else None,
        created_at=at,
    )


def _fill_outbox(db: Session, made: Sequence[tuple[Event, Event | None]], at: datetime) -> None:
    for webhook in db.scalars(select(Webhook)).all():
        # What is superseded is no longer sent, so a late retry cannot bring an old label back.
        outbox.drop(db, CHANNEL, webhook.key, Delivery.subject_key.in_([last.key for _, last in made if last]))
        wanted = [event.key for event, _ in made if webhook.source in (None, event.source)]
        outbox.put(db, CHANNEL, webhook.key, wanted, at)
    if made:
        theirs = ReportedPost.meme_key.in_([event.meme_key for event, _ in made])
        db.execute(update(ReportedPost).where(theirs).values(has_new_event=True))
