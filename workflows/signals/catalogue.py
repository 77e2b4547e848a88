"""The team's list of signals."""

from collections.abc import Iterable
from dataclasses import asdict

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from memeaudit.db import log, settings
from memeaudit.db.tables.signals import Signal, SignalKind, SignalMatch
from memeaudit.model.language.vocabulary import DEFAULT_VOCABULARY, MOST_TAGS
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.signals.drafts import SignalDraft, built_in
from memeaudit.workflows.workspace import Workspace

__all__ = ["Signal"]

# Of each kind. A list that release 0.1.0 had filled gains the built-in symbols, and so may start above it.
MOST_SIGNALS = MOST_TAGS


def listed(workspace: Workspace) -> list[Signal]:
    """Oldest first."""
    ensure_filled(workspace)
    with workspace.read() as db:
        return list(db.scalars(select(Signal).order_by(Signal.key)))


def ensure_filled(workspace: Workspace) -> None:
    """Once, give a workspace the built-in signals, with the object tags that it had stored in place of the usual."""
    with workspace.read() as db:
        if settings.get(db, "signals"):
            return
    with workspace.write() as db:
        if not settings.get(db, "signals"):
            _add(db, built_in(settings.get(db, "object_tags").get("vocabulary", DEFAULT_VOCABULARY)))
            settings.put(db, "signals", {"filled": True})


def save(workspace: Workspace, user: Person, draft: SignalDraft, *, key: int | None = None) -> Signal:
    """Add a signal, or change the one with `key`. The worker then compares it with every meme."""
    require(user, Permission.LEAD)
    draft = draft.checked()
    ensure_filled(workspace)
    with workspace.write() as db:
        others = db.execute(select(Signal.name, Signal.kind).where(Signal.key != key)).all()
        if any(name.casefold() == draft.name.casefold() for name, _ in others):
            raise UserError(f"There is already a signal called “{draft.name}”.")
        signal = None if key is None else _get(db, key)
        if (not signal or signal.kind != draft.kind) and sum(kind == draft.kind for _, kind in others) >= MOST_SIGNALS:
            raise UserError(f"The list can hold {MOST_SIGNALS} signals of this kind. Remove one first.")
        signal = _change(db, signal, draft) if signal else _add(db, [draft])[0]
        log.record(db, user.key, "signal.added" if key is None else "signal.changed", signal=signal.key)
        return signal


def remove(workspace: Workspace, user: Person, key: int) -> None:
    require(user, Permission.LEAD)
    with workspace.write() as db:
        db.delete(_get(db, key))
        log.record(db, user.key, "signal.removed", signal=key)


def missing_built_in(signals: Iterable[Signal]) -> list[SignalDraft]:
    names = {signal.name.casefold() for signal in signals}
    return [draft for draft in built_in(DEFAULT_VOCABULARY) if draft.name.casefold() not in names]


def restore_built_in(workspace: Workspace, user: Person) -> int:
    """Add the built-in signals that the list lacks. Returns how many."""
    require(user, Permission.LEAD)
    return len([save(workspace, user, draft) for draft in missing_built_in(listed(workspace))])


def criteria(signal: Signal | SignalDraft) -> tuple[SignalKind, str, float, bool]:
    """All that its stored matches depend on."""
    return signal.kind, signal.wording, signal.least_strength, signal.on_card


def _get(db: Session, key: int) -> Signal:
    if signal := db.get(Signal, key):
        return signal
    raise NotFound("This signal has been removed.")


def _add(db: Session, drafts: Iterable[SignalDraft]) -> list[Signal]:
    db.add_all(signals := [Signal(**asdict(draft), checked_to=0) for draft in drafts])
    db.flush()
    return signals


def _change(db: Session, signal: Signal, draft: SignalDraft) -> Signal:
    if criteria(signal) != criteria(draft):
        db.execute(delete(SignalMatch).where(SignalMatch.signal_key == signal.key))
        signal.direction, signal.checked_to = None, 0
    for name, value in asdict(draft).items():
        setattr(signal, name, value)
    return signal
