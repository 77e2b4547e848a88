"""Reading decisions back: a person's own, and all on one meme."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from memeaudit.db import decisions
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.people import User
from memeaudit.db.tables.review import Appeal, Decision, Verdict
from memeaudit.workflows import memes
from memeaudit.workflows.cache import RefreshingCache
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules.visibility import seen_by
from memeaudit.workflows.workspace import Workspace

_totals = RefreshingCache(quick=0.1)


@dataclass(frozen=True)
class DecisionView:
    """One decision. It is `live` unless it was undone or replaced, and `outdated` while its meme has other content."""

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
    answers: dict[str, Any]
    free_texts: dict[str, str]
    outdated: bool = False


@dataclass(frozen=True)
class Opinions:
    entries: list[DecisionView]
    appeals: list[str]
    before_edits: Sequence[DecisionView] = ()


def _query(*conditions: ColumnElement[bool]) -> Select[Decision, str, bool]:
    chosen = select(Decision, User.name, decisions.standing()).select_from(Decision).join(User).join(Meme)
    return chosen.where(Decision.verdict != Verdict.UNDO, *conditions)


def _entries(db: Session, query: Select[Decision, str, bool]) -> list[DecisionView]:
    copied = [field.name for field in fields(DecisionView) if field.name not in ("person", "live", "at", "outdated")]
    return [
        DecisionView(
            person=name,
            live=live,
            at=decision.created_at,
            outdated=bool(decision.earlier_content),
            **{each: getattr(decision, each) for each in copied},
        )
        for decision, name, live in db.execute(query)
    ]


def opinions(db: Session, meme: Meme, view: MemeView, *conditions: ColumnElement[bool]) -> Opinions:
    """What has been said of a meme and its reposts, unless blind mode hides it."""
    if view.blind:
        return Opinions([], [])
    appeals = select(Appeal.reason).where(decisions.about(Appeal, [meme.repost_key])).order_by(Appeal.key)
    said = _query(decisions.about(Decision, [meme.repost_key]), *conditions).order_by(Decision.key)
    return Opinions(_entries(db, said), list(db.scalars(appeals)))


def of_meme(workspace: Workspace, user: Person, view: MemeView) -> Opinions:
    with workspace.read() as db:
        said = opinions(db, memes.get(db, user, view.key), view)
        outdated = _query(Decision.meme_key == view.key, Decision.earlier_content.is_not(None)).order_by(Decision.key)
        return said if view.blind else replace(said, before_edits=_entries(db, outdated))


def _own(user: Person, verdicts: Sequence[Verdict]) -> Select[Decision, str, bool]:
    return _query(Decision.user_key == user.key, seen_by(user), Decision.verdict.in_(verdicts or list(Verdict)))


def count_own(workspace: Workspace, user: Person, verdicts: Sequence[Verdict] = ()) -> int:
    def counted() -> int:
        with workspace.read() as db:
            return db.scalar(_own(user, verdicts).with_only_columns(func.count())) or 0

    return _totals(workspace, (user.key, *verdicts), counted)


def own(
    workspace: Workspace, user: Person, verdicts: Sequence[Verdict] = (), *, offset: int = 0, limit: int
) -> list[DecisionView]:
    """A page of the person's decisions, newest first."""
    with workspace.read() as db:
        return _entries(db, _own(user, verdicts).order_by(Decision.key.desc()).offset(offset).limit(limit))
