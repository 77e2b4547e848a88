"""Keeping platforms in step across a restore, which forgets events that they have already taken."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection, delete, exists, func, insert, inspect, or_, select
from sqlalchemy.orm import Session

from memeaudit.db import settings
from memeaudit.db.tables.activity import Delivery
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.people import Setting
from memeaudit.db.tables.platforms import Event, Restatement, Token, Webhook
from memeaudit.workflows.platforms.events import CHANNEL, NUMBERING
from memeaudit.workflows.storage import ledger

# About three times as many memes as a workspace can take in.
_MOST_EVENTS_A_SECOND = 100
_HIGHEST_CURSOR = 2**31 - 1


@dataclass(frozen=True)
class Announced:
    """By source and id, the last event of each meme, and the memes of which platforms were yet to be told."""

    last_events: dict[tuple[str, str], str]
    untold: set[tuple[str, str]]
    highest: int

    @classmethod
    def read(cls, db: Connection) -> Announced:
        last = select(Meme.source, Meme.id, Event.uuid).join(Event).order_by(Event.key)
        unsent = (
            select(Event.meme_key).join(Delivery, Delivery.subject_key == Event.key).where(Delivery.channel == CHANNEL)
        )
        untold = set()
        if inspect(db).has_table(Restatement.__tablename__):  # Release 0.1.0 has neither table.
            untold = {*db.execute(select(Restatement.source, Restatement.id))}
            untold |= {*db.execute(select(Meme.source, Meme.id).where(Meme.key.in_(unsent)))}
        floor = (db.scalar(select(Setting.value).where(Setting.name == NUMBERING)) or {}).get("above", 0)
        highest = max(floor, db.scalar(select(func.max(Event.key))) or 0)
        return cls({(source, id): uuid for source, id, uuid in db.execute(last)}, untold, highest)


def _surely_above(root: Path, highest: int, made_at: datetime) -> int:
    """Above every event that a lost database can have held, given the highest at the time of its backup."""
    since = int(max(0, (now() - made_at).total_seconds()) * _MOST_EVENTS_A_SECOND)
    guess = highest + min(since, (_HIGHEST_CURSOR - highest) // 4)
    return max(guess, ledger.read(root).last_event) + ledger.EVENTS_UNLISTED


def after_restore(db: Session, root: Path, newer: Announced | None, *, made_at: datetime) -> None:
    """Number later events above all earlier ones, and list the memes about which a platform may now be wrong."""
    own = Announced.read(db.connection())
    floor = max(own.highest, newer.highest) if newer else _surely_above(root, own.highest, made_at)
    settings.put(db, NUMBERING, {"above": floor})
    ledger.append(root, last_event=floor)
    if newer:
        names = newer.untold | {name for name, _ in own.last_events.items() ^ newer.last_events.items()}
    else:
        heard = (
            Meme.source.in_(select(Token.source).union(select(Event.source))),
            exists().where(or_(Webhook.source.is_(None), Webhook.source == Meme.source)),
        )
        names = {*db.execute(select(Meme.source, Meme.id).where(or_(*heard)))}
    db.execute(delete(Restatement))
    if rows := [{"source": source, "id": id} for source, id in names | own.untold]:
        db.execute(insert(Restatement), rows)
    # What waited at the time of the backup may have been superseded since.
    db.execute(delete(Delivery).where(Delivery.channel == CHANNEL))
