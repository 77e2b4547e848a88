"""What the active version's score means for a meme: its flag, its place in the queue, and the random sample."""

from collections.abc import Iterable
from statistics import pstdev

from sqlalchemy import ColumnElement, update
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db import settings as stored_settings
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.versions import Version
from memeaudit.model.api.contract import is_flagged
from memeaudit.model.api.inputs import Score
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import coverage, settings
from memeaudit.workflows.storage.records import Records


def place(db: Session, meme: Meme, version: Version, result: Score | str) -> None:
    """`result` is the meme's score, or the reason why it has none."""
    score = result if isinstance(result, Score) else None
    meme.scored, meme.score_error = True, None if score else str(result)
    meme.score = score.proba if score else None
    meme.margin = abs(score.proba - version.threshold) if score else None
    meme.spread = pstdev(score.members) if score and score.members else None
    meme.unread = (score and score.unread) or None
    reflag(db, meme, version)
    if meme.status == Status.OPEN:
        # Each unflagged meme is drawn on its own, so its chance is known whatever the queue's order.
        share = settings.stored(db).sample_share
        in_frame = score is not None and not meme.flagged and meme.round == 0 and share > 0
        meme.sample_probability = share if in_frame else None
        meme.sampled = in_frame and meme.sample_draw < share


def reflag(db: Session, meme: Meme, version: Version) -> None:
    """A meme is flagged if it was reported, its score passes the active threshold, or part of it is unread."""
    flagged = meme.reports > 0 or (meme.score is not None and is_flagged(meme.score, version.threshold))
    flagged = flagged or coverage.needs_a_person(db, meme.unread)
    if flagged != meme.flagged:
        log.record(db, None, "meme.flagged" if flagged else "meme.unflagged", meme_key=meme.key, version=version.name)
    meme.flagged = flagged
    if flagged and meme.status == Status.OPEN:
        meme.sampled, meme.sample_probability = False, None


def place_again(db: Session, *among: ColumnElement[bool]) -> None:
    """Hand memes back to the scoring step. It uses their stored predictions where the version has made them."""
    db.execute(update(Meme).where(*among).values(scored=False, score_error=None))


def ignored_unread(workspace: Records) -> list[str]:
    with workspace.read() as db:
        return coverage.ignored(db)


def ignore_unread(workspace: Records, user: Person, kinds: Iterable[str]) -> None:
    """From now on, flag no meme merely because one of these kinds of content went unread."""
    require(user, Permission.LEAD)
    ignored = sorted(set(kinds))
    with workspace.write() as db:
        if ignored != coverage.ignored(db):
            stored_settings.put(db, coverage.SETTINGS, {"ignored": ignored})
            place_again(db, Meme.unread.is_not(None))
            log.record(db, user.key, "settings.changed", ignored_unread=ignored)
