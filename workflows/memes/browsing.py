"""Listing and counting the memes that pass a filter."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.cache import RefreshingCache
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.memes.viewing import MemeView, views
from memeaudit.workflows.permissions import Permission, Person
from memeaudit.workflows.rules import settings
from memeaudit.workflows.rules.visibility import seen_by
from memeaudit.workflows.workspace import Workspace

_totals = RefreshingCache(quick=0.1)


def checked(db: Session, user: Person, chosen: MemeFilter) -> MemeFilter:
    """The filter, unless it would show a person what blind mode hides."""
    if chosen.uses_judgements and settings.stored(db).hides_scores_from(user):
        raise UserError("Blind mode is on, so memes cannot be filtered by score or label.")
    return chosen


def allowed(db: Session, user: Person, chosen: MemeFilter) -> ColumnElement[bool]:
    return checked(db, user, chosen).condition()


def browse(workspace: Workspace, user: Person, chosen: MemeFilter, *, offset: int = 0, limit: int) -> list[MemeView]:
    """A page of memes, newest first."""
    with workspace.read() as db:
        keys = finding.newest(db, checked(db, user, chosen), seen_by(user), offset=offset, limit=limit)
        return views(db, user, db.scalars(select(Meme).where(Meme.key.in_(keys)).order_by(Meme.key.desc())).all())


def count(workspace: Workspace, user: Person, chosen: MemeFilter) -> int:
    """In a large workspace it may be some seconds old."""

    def counted() -> int:
        with workspace.read() as db:
            return finding.count(db, chosen, among)

    among = seen_by(user)
    with workspace.read() as db:
        checked(db, user, chosen)
    return _totals(workspace, (chosen, user.may(Permission.LEAD)), counted)
