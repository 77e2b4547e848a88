"""Reading what the signals have found."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.memes import MemeFilter, visible
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.signals import Signal, SignalMatch
from memeaudit.workflows import memes
from memeaudit.workflows.cache import RefreshingCache
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.workspace import Workspace

_totals = RefreshingCache(quick=0.1)


@dataclass(frozen=True)
class FoundSignal:
    """A term has the `field` that holds it. Something in the picture has a `box`, once the worker has found it."""

    name: str
    meaning: str
    field: str | None
    box: list[float] | None


def for_cards(db: Session, meme_keys: Sequence[int]) -> dict[int, list[FoundSignal]]:
    """By meme: what is in the picture, the strongest first, and then the terms."""
    columns = (Signal.name, Signal.meaning, SignalMatch.field, SignalMatch.box)
    query = (
        select(SignalMatch.meme_key, *columns).join(Signal).where(SignalMatch.meme_key.in_(meme_keys), Signal.on_card)
    )
    found: dict[int, list[FoundSignal]] = {}
    for key, name, meaning, field, box in db.execute(query.order_by(SignalMatch.strength.desc(), Signal.key)):
        found.setdefault(key, []).append(FoundSignal(name, meaning, field, box))
    return found


def totals(workspace: Workspace, user: Person) -> dict[int, int]:
    """How many memes match each signal. In a large workspace it may be some seconds old."""

    def counted() -> dict[int, int]:
        query = select(SignalMatch.signal_key, func.count()).join(Meme, Meme.key == SignalMatch.meme_key)
        with workspace.read() as db:
            return dict(db.execute(query.where(finding.tested(visible())).group_by(SignalMatch.signal_key)).all())

    require(user, Permission.LEAD)
    return _totals(workspace, "totals", counted)


def matching_memes(
    workspace: Workspace, user: Person, signal_key: int, chosen: MemeFilter, *, offset: int = 0, limit: int
) -> dict[int, float]:
    """A page of memes' keys with their strengths: the strongest first, and among equals the newest."""
    with workspace.read() as db:
        query = _matching(db, user, signal_key, chosen).add_columns(SignalMatch.meme_key, SignalMatch.strength)
        query = query.order_by(SignalMatch.strength.desc(), SignalMatch.meme_key.desc())
        return dict(db.execute(query.offset(offset).limit(limit)).all())


def count(workspace: Workspace, user: Person, signal_key: int, chosen: MemeFilter) -> int:
    with workspace.read() as db:
        return db.scalar(_matching(db, user, signal_key, chosen).add_columns(func.count())) or 0


def _matching(db: Session, user: Person, signal_key: int, chosen: MemeFilter) -> Select[()]:
    require(user, Permission.LEAD)
    query = select().select_from(SignalMatch).join(Meme, Meme.key == SignalMatch.meme_key)
    return query.where(SignalMatch.signal_key == signal_key, finding.tested(visible(), memes.allowed(db, user, chosen)))
