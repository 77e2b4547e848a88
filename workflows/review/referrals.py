"""Moving memes out of and back into review: quarantine, appeals and second looks."""

from collections.abc import Iterable
from itertools import islice

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from db import log
from db.memes import MemeFilter, visible
from db.tables.memes import Meme, Status
from db.tables.review import Appeal, Lease
from formats import limits
from workflows import labels, memes
from workflows.errors import Refusal
from workflows.permissions import Permission, Person, require
from workflows.workspace import Workspace

_GROUPS_AT_ONCE = 200


def quarantine(workspace: Workspace, user: Person, meme_key: int) -> None:
    """Hide a meme and its reposts from all but leads, and from exports and training."""
    require(user, Permission.REVIEW)
    _set_quarantine(workspace, user, meme_key, to=True)


def release(workspace: Workspace, user: Person, meme_key: int) -> None:
    require(user, Permission.LEAD)
    _set_quarantine(workspace, user, meme_key, to=False)


def _set_quarantine(workspace: Workspace, user: Person, meme_key: int, *, to: bool) -> None:
    group = select(Meme.repost_key).where(Meme.key == meme_key).scalar_subquery()
    with workspace.write() as db:
        for meme in db.scalars(select(Meme).where(Meme.repost_key == group, Meme.quarantined != to)).all():
            meme.quarantined = to
            db.execute(delete(Lease).where(Lease.meme_key == meme.key))
            log.record(db, user.key, "meme.quarantined" if to else "meme.released", meme_key=meme.key)


def appeal(workspace: Workspace, user: Person, meme_key: int, reason: str) -> None:
    require(user, Permission.REVIEW)
    with workspace.write() as db:
        file_appeal(db, memes.get(db, user, meme_key), reason, user_key=user.key)


def file_appeal(db: Session, meme: Meme, reason: str, *, user_key: int) -> Appeal:
    """Send a meme to a lead. It keeps its label until the lead rules."""
    if not 0 < len(reason.strip()) <= limits.CAPTION_CHARACTERS:
        raise Refusal(f"An appeal needs a reason of at most {limits.CAPTION_CHARACTERS:,} characters.")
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
    remaining = iter(groups)
    while some := list(islice(remaining, _GROUPS_AT_ONCE)):
        with workspace.write() as db:
            for repost_key in some:
                labels.reopen(db, repost_key)
            for key in db.scalars(select(Meme.key).where(Meme.repost_key.in_(some))).all():
                log.record(db, user.key, "meme.sent_back", meme_key=key)
            labels.relabel(db, some)
    return len(groups)
