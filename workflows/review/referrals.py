"""Moving memes out of and back into review: quarantine, appeals and second looks."""

from collections.abc import Iterable
from itertools import batched

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.memes import MemeFilter, visible
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.review import Appeal
from memeaudit.formats import limits
from memeaudit.workflows import memes
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import edits, labels, visibility
from memeaudit.workflows.workspace import Workspace

_GROUPS_AT_ONCE = 200
_NEW_IN_QUARANTINE = (Meme.quarantined, ~Meme.quarantine_kept, Meme.removed.is_(None))


def quarantine(workspace: Workspace, user: Person, meme_key: int) -> None:
    """Hide a meme and all that show its picture from all but leads, and from exports and training."""
    require(user, Permission.REVIEW)
    with workspace.write() as db:
        visibility.set_quarantine(db, user, meme_key, to=True)


def count_with_same_content(workspace: Workspace, user: Person, meme_key: int) -> int:
    """How many other memes that the person sees would enter or leave quarantine with this one."""
    with workspace.read() as db:
        others = (visibility.same_content(db, meme_key), Meme.key != meme_key, visibility.seen_by(user))
        return db.scalars(select(func.count(Meme.key)).where(*others)).one()


def count_new_quarantines(workspace: Workspace, user: Person) -> int:
    """The memes in quarantine that no lead has yet kept there."""
    require(user, Permission.LEAD)
    with workspace.read() as db:
        return db.scalars(select(func.count(Meme.key)).where(*_NEW_IN_QUARANTINE)).one()


def new_quarantines(workspace: Workspace, user: Person, *, limit: int) -> list[MemeView]:
    """The oldest of those that `count_new_quarantines` counts."""
    require(user, Permission.LEAD)
    with workspace.read() as db:
        waiting = select(Meme).where(*_NEW_IN_QUARANTINE).order_by(Meme.key).limit(limit)
        return memes.views(db, user, db.scalars(waiting).all())


def is_new_quarantine(workspace: Workspace, user: Person, meme_key: int) -> bool:
    require(user, Permission.LEAD)
    with workspace.read() as db:
        return db.scalar(select(Meme.key).where(Meme.key == meme_key, *_NEW_IN_QUARANTINE)) is not None


def keep_in_quarantine(workspace: Workspace, user: Person, meme_key: int, *, revision: int | None = None) -> None:
    """Take a quarantine off the leads' work. Here and below, `revision` is the one that the person saw."""
    require(user, Permission.LEAD)
    with workspace.write() as db:
        edits.require_seen(memes.get(db, user, meme_key), revision)
        visibility.keep_quarantine(db, user, meme_key)


def release(workspace: Workspace, user: Person, meme_key: int, *, revision: int | None = None) -> None:
    require(user, Permission.LEAD)
    with workspace.write() as db:
        edits.require_seen(memes.get(db, user, meme_key), revision)
        visibility.set_quarantine(db, user, meme_key, to=False)


def appeal(workspace: Workspace, user: Person, meme_key: int, reason: str, *, revision: int | None = None) -> None:
    require(user, Permission.REVIEW)
    with workspace.write() as db:
        meme = memes.get(db, user, meme_key)
        edits.require_seen(meme, revision)
        file_appeal(db, meme, reason, user_key=user.key)


def file_appeal(db: Session, meme: Meme, reason: str, *, user_key: int) -> Appeal:
    """Send a meme to a lead. It keeps its label until the lead rules."""
    if not reason.strip():
        raise UserError("An appeal needs a reason. Say what the lead should look at.")
    if len(reason.strip()) > limits.CAPTION_CHARACTERS:
        raise UserError(f"An appeal's reason can have at most {limits.CAPTION_CHARACTERS:,} characters.")
    number = meme.round if meme.status == Status.APPEALED else labels.reopen(db, meme.repost_key)
    filed = Appeal(meme_key=meme.key, round=number, reason=reason, user_key=user_key)
    db.add(filed)
    log.record(db, user_key, "meme.appealed", meme_key=meme.key)
    labels.relabel(db, [meme.repost_key])
    return filed


def send_back(workspace: Workspace, user: Person, chosen: MemeFilter | Iterable[int]) -> int:
    """Put the settled ones among these memes into the queue again. Returns how many groups of reposts that were."""
    require(user, Permission.SEND_BACK)
    with workspace.read() as db:
        among = memes.allowed(db, user, chosen) if isinstance(chosen, MemeFilter) else Meme.key.in_(list(chosen))
        settled = select(Meme.repost_key).where(among, visible(), Meme.status == Status.SETTLED).distinct()
        groups = db.scalars(settled).all()
    for some in batched(groups, _GROUPS_AT_ONCE, strict=False):
        with workspace.write() as db:
            for repost_key in some:
                labels.reopen(db, repost_key)
            for key in db.scalars(select(Meme.key).where(Meme.repost_key.in_(some))).all():
                log.record(db, user.key, "meme.sent_back", meme_key=key)
            labels.relabel(db, some)
    return len(groups)
