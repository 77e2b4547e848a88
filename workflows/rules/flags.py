"""What the active version's score means for a meme: its flag, its place in the queue, and the random sample."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import batched
from statistics import pstdev
from typing import Any

from sqlalchemy import ColumnElement, Row, select, update
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import flag_modified

from memeaudit.db import bulk, log
from memeaudit.db import settings as stored_settings
from memeaudit.db.memes import ACTIVE_VERSION
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.versions import Version
from memeaudit.model.api.contract import is_flagged
from memeaudit.model.api.inputs import Score
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import coverage, settings
from memeaudit.workflows.storage.records import Records

REFLAGGED_AT_ONCE = 5_000
# The scores that a threshold has passed over, and whose memes are yet to be flagged anew.
_PASSED_OVER = "passed over"
_ACTIONS = {True: "meme.flagged", False: "meme.unflagged"}
# All that the two rules below read.
_CAUSES: tuple[Any, ...] = (Meme.reports, Meme.score, Meme.unread, Meme.round, Meme.sample_draw)
_CAUSES += (Meme.known_meme_key, Meme.hash_list_key)
type _Causes = Meme | Row[*tuple[Any, ...]]


def _deserves_flag(db: Session, meme: _Causes, threshold: float) -> bool:
    """A meme is flagged if it was reported, its score passes the threshold, part of it is unread, or it is known."""
    passes = meme.score is not None and is_flagged(meme.score, threshold)
    matched = bool(meme.known_meme_key or meme.hash_list_key)
    return meme.reports > 0 or passes or matched or coverage.needs_a_person(db, meme.unread)


def _draw(meme: _Causes, share: float, *, flagged: bool) -> tuple[float | None, bool]:
    """An open meme's chance to be in the sample, and whether it is. Each is drawn on its own, so it is known."""
    in_frame = meme.score is not None and not flagged and meme.round == 0 and share > 0
    return (share, meme.sample_draw < share) if in_frame else (None, False)


def place(db: Session, meme: Meme, version: Version, result: Score | str) -> None:
    """`result` is the meme's score, or the reason why it has none. Read `version` in this transaction."""
    score = result if isinstance(result, Score) else None
    meme.scored, meme.score_error = True, None if score else str(result)
    meme.score = score.proba if score else None
    meme.spread = pstdev(score.members) if score and score.members else None
    meme.unread = (score and score.unread) or None
    reflag(db, meme, version)
    if meme.status == Status.OPEN:
        meme.sample_probability, meme.sampled = _draw(meme, settings.stored(db).sample_share, flagged=meme.flagged)
    for name in ("flagged", "sampled", "sample_probability"):
        flag_modified(meme, name)  # Memes with the same columns to write share one statement.


def reflag(db: Session, meme: Meme, version: Version) -> None:
    flagged = _deserves_flag(db, meme, version.threshold)
    if flagged != meme.flagged:
        log.record(db, None, _ACTIONS[flagged], meme_key=meme.key, version=version.name)
    meme.flagged = flagged
    if flagged and meme.status == Status.OPEN:
        meme.sampled, meme.sample_probability = False, None


def set_matches(db: Session, meme: Meme, known_meme_key: int | None, hash_list_key: int | None) -> None:
    """Record which known meme this one copies and which hash list it is on. Neither touches its label."""
    if (meme.known_meme_key, meme.hash_list_key) == (known_meme_key, hash_list_key):
        return
    meme.known_meme_key, meme.hash_list_key, was_flagged = known_meme_key, hash_list_key, meme.flagged
    reflag(db, meme, db.scalars(ACTIVE_VERSION).one())
    if was_flagged and meme.status == Status.OPEN:
        meme.sample_probability, meme.sampled = _draw(meme, settings.stored(db).sample_share, flagged=meme.flagged)


def move_threshold(db: Session, version: Version, to: float) -> None:
    """Only the memes between the two thresholds can change. Call `follow_threshold` after the transaction."""
    if version.key == db.scalars(ACTIVE_VERSION).one().key:
        ends = [version.threshold, to, *stored_settings.get(db, _PASSED_OVER).values()]
        stored_settings.put(db, _PASSED_OVER, {"lowest": min(ends), "highest": max(ends)})
    version.threshold = to


def follow_threshold(workspace: Records) -> None:
    """Flag those memes anew, in slices that let people's writes in between. The worker ends what a kill has left."""
    with workspace.read() as db:
        remains = bool(stored_settings.get(db, _PASSED_OVER))
    while remains:
        with workspace.write() as db:
            remains = _reflag_the_highest(db)


def _reflag_the_highest(db: Session) -> bool:
    if not (band := stored_settings.get(db, _PASSED_OVER)):
        return False
    bulk.widen_cache(db)
    version, share = db.scalars(ACTIVE_VERSION).one(), settings.stored(db).sample_share
    scores = select(Meme.score).where(Meme.score.between(band["lowest"], band["highest"])).order_by(Meme.score.desc())
    cut = db.scalar(scores.offset(REFLAGGED_AT_ONCE).limit(1))
    in_slice = Meme.score.between(band["lowest"] if cut is None else cut, band["highest"])
    # A meme that waits for its score may still hold another version's. Scoring will place it.
    placed = select(Meme.key, Meme.flagged, Meme.status, *_CAUSES).where(in_slice, Meme.scored.is_(True))
    changes = defaultdict(list)
    for meme in db.execute(placed).all():
        if (flagged := _deserves_flag(db, meme, version.threshold)) != meme.flagged:
            changes[flagged, _draw(meme, share, flagged=flagged) if meme.status == Status.OPEN else ()].append(meme.key)
    for (flagged, draw), keys in changes.items():
        columns = dict(zip(("sample_probability", "sampled"), draw, strict=False), flagged=flagged)
        for some in batched(keys, REFLAGGED_AT_ONCE, strict=False):
            db.connection().execute(update(Meme).where(Meme.key.in_(some)).values(columns))
            log.record_for_each(db, _ACTIONS[flagged], Meme.key.in_(some), version=version.name)
    stored_settings.put(db, _PASSED_OVER, {} if cut is None else band | {"highest": math.nextafter(cut, -1)})
    return cut is not None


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
