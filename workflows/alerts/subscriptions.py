"""What each person wants to hear of, and making their alerts as memes are scored."""

from collections.abc import Sequence

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.alerts import Alert, Destination, Subscription
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.people import User
from memeaudit.db.tables.versions import Version
from memeaudit.model.api.contract import Ability, is_flagged
from memeaudit.model.api.inputs import Score
from memeaudit.model.external.prompts import is_answered
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.models import versions
from memeaudit.workflows.models.loading import open_model
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import settings
from memeaudit.workflows.team import accounts
from memeaudit.workflows.workspace import OWNER_KEY, Workspace

__all__ = ["Subscription"]

DEFAULT_THRESHOLD = 0.9
DEFAULT_MINUTES = 5
MOST_MINUTES = 24 * 60


def may_be_alerted(db: Session, user: Person) -> bool:
    """An alert gives a score away, which blind mode hides."""
    return user.may(Permission.REVIEW) and not settings.stored(db).hides_scores_from(user)


def person_named(workspace: Workspace, name: str) -> Person:
    """Someone with an account, or the workspace's owner."""
    with workspace.read() as db:
        user = accounts.by_name(db, name)
        if user is None or not (user.password_hash or user.key == OWNER_KEY):
            raise NotFound(f"There is no account {name!r}.")
        return Person.of(user)


def _categories_of(workspace: Workspace, version: Version) -> list[str]:
    return list(open_model(workspace, version).categories) if version.can(Ability.CATEGORY) else []


def categories(workspace: Workspace) -> list[str]:
    """Those that the active version can suggest."""
    return _categories_of(workspace, versions.find(workspace))


def of(workspace: Workspace, user: Person) -> Subscription | None:
    with workspace.read() as db:
        return db.get(Subscription, user.key)


def subscribe(
    workspace: Workspace,
    user: Person,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    chosen: Sequence[str] = (),
    minutes: int = DEFAULT_MINUTES,
) -> None:
    """Start or change a person's own subscription. No `chosen` categories means all of them."""
    require(user, Permission.REVIEW)
    versions.check_threshold(threshold)
    if not 1 <= minutes <= MOST_MINUTES:
        raise UserError(f"The time between messages must be from 1 to {MOST_MINUTES:,} minutes.")
    known, earlier = categories(workspace), of(workspace, user)
    for name in chosen:
        if name not in known and not (earlier and name in earlier.categories):
            raise UserError(f"The active version has no category {name!r}. It has: {', '.join(known) or 'none'}.")
    with workspace.write() as db:
        if not may_be_alerted(db, user):
            raise UserError("Blind mode is on, and an alert would give a meme's score away.")
        db.merge(Subscription(user_key=user.key, threshold=threshold, categories=sorted({*chosen}), minutes=minutes))
        if earlier and minutes < earlier.minutes:
            db.execute(update(Destination).where(Destination.user_key == user.key).values(due_at=now()))
        log.record(db, user.key, "alerts.subscribed", threshold=threshold, minutes=minutes)


def unsubscribe(workspace: Workspace, user: Person) -> None:
    """The person's alerts go too. Their destination stays, as only an admin could set it again."""
    with workspace.write() as db:
        if subscription := db.get(Subscription, user.key):
            db.delete(subscription)
            db.execute(delete(Alert).where(Alert.user_key == user.key))
            log.record(db, user.key, "alerts.unsubscribed")


def alert_subscribers(
    workspace: Workspace, db: Session, version: Version, scored: Sequence[tuple[Meme, Score]]
) -> None:
    """Call it in the transaction that stores the active version's scores. A decided meme alerts nobody."""
    waiting = [(meme, score) for meme, score in scored if meme.status == Status.OPEN and meme.label is None]
    waiting = [(meme, score) for meme, score in waiting if is_answered(score.unread)]
    if not waiting:
        return
    highest = max(score.proba for _, score in waiting)
    for subscription, user in db.execute(
        select(Subscription, User).join(User).where(Subscription.threshold <= highest)
    ):
        if not may_be_alerted(db, Person.of(user)):
            continue
        # Where this version knows none of a person's categories, they get every alert rather than none.
        wanted = subscription.categories and {*subscription.categories} & {*_categories_of(workspace, version)}
        theirs = (Alert.user_key == user.key, Alert.meme_key.in_([meme.key for meme, _ in waiting]))
        told = set(db.scalars(select(Alert.meme_key).where(*theirs)))
        db.add_all(
            Alert(user_key=user.key, meme_key=meme.key, score=score.proba, category=score.category)
            for meme, score in waiting
            if is_flagged(score.proba, subscription.threshold) and meme.key not in told
            if not wanted or score.category in wanted
        )
