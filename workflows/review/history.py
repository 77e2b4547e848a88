"""Reading decisions back: a person's own, and all on one meme."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from db import decisions
from db.tables.memes import Meme
from db.tables.people import User
from db.tables.review import Appeal, Decision, Verdict
from workflows import memes
from workflows.lately import Lately
from workflows.memes import MemeView
from workflows.permissions import Person
from workflows.workspace import Workspace

_totals = Lately(quick=0.1)


@dataclass(frozen=True)
class Entry:
    """One decision. It is `live` unless it was undone or replaced."""

    uuid: str
    meme_key: int
    person: str
    verdict: Verdict
    ruling: bool
    live: bool
    at: datetime
    note: str
    groups: list[str]
    attacks: list[str]
    words: list[str]
    region: list[float] | None
    explanation_wrong: bool


@dataclass(frozen=True)
class Opinions:
    entries: list[Entry]
    appeals: list[str]


def _query(*conditions: ColumnElement[bool]) -> Select[Decision, str, bool]:
    chosen = select(Decision, User.name, decisions.live()).select_from(Decision).join(User).join(Meme)
    return chosen.where(Decision.verdict != Verdict.UNDO, *conditions)


def _entries(db: Session, query: Select[Decision, str, bool]) -> list[Entry]:
    return [
        Entry(
            uuid=decision.uuid,
            meme_key=decision.meme_key,
            person=name,
            verdict=decision.verdict,
            ruling=decision.ruling,
            live=live,
            at=decision.created_at,
            note=decision.note,
            groups=decision.groups,
            attacks=decision.attacks,
            words=decision.words,
            region=decision.region,
            explanation_wrong=decision.explanation_wrong,
        )
        for decision, name, live in db.execute(query)
    ]


def opinions(db: Session, meme: Meme, view: MemeView, *conditions: ColumnElement[bool]) -> Opinions:
    """What has been said of a meme and its reposts, unless blind mode hides it."""
    if view.blind:
        return Opinions([], [])
    in_group = Meme.repost_key == meme.repost_key
    appeals = db.scalars(select(Appeal.reason).join(Meme).where(in_group).order_by(Appeal.key))
    return Opinions(_entries(db, _query(in_group, *conditions).order_by(Decision.key)), list(appeals))


def of_meme(workspace: Workspace, user: Person, view: MemeView) -> Opinions:
    with workspace.read() as db:
        return opinions(db, memes.get(db, user, view.key), view)


def _own(user: Person, verdicts: Sequence[Verdict]) -> Select[Decision, str, bool]:
    return _query(Decision.user_key == user.key, memes.seen_by(user), Decision.verdict.in_(verdicts or list(Verdict)))


def count_own(workspace: Workspace, user: Person, verdicts: Sequence[Verdict] = ()) -> int:
    def counted() -> int:
        with workspace.read() as db:
            return db.scalar(_own(user, verdicts).with_only_columns(func.count())) or 0

    return _totals(workspace, (user.key, *verdicts), counted)


def own(
    workspace: Workspace, user: Person, verdicts: Sequence[Verdict] = (), *, offset: int = 0, limit: int
) -> list[Entry]:
    """A page of the person's decisions, newest first."""
    with workspace.read() as db:
        return _entries(db, _own(user, verdicts).order_by(Decision.key.desc()).offset(offset).limit(limit))
