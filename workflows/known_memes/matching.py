"""The worker's part: a known meme looks for its copies, and an undecided one for its original and in the hash lists.

All looking is done outside the write lock. A meme keeps its `copy_check` until its result is stored, so a kill loses
nothing, and a result is dropped if its meme has changed meanwhile.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from filelock import FileLock
from sqlalchemy import delete, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from memeaudit.db import bulk, finding
from memeaudit.db.tables.known_memes import CopyKey, HashList
from memeaudit.db.tables.memes import CopyCheck, Meme, Picture
from memeaudit.workflows.errors import TransientError
from memeaudit.workflows.known_memes import hash_lists, lookup
from memeaudit.workflows.known_memes.comparing import CopyDetector
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.rules import flags, known_memes
from memeaudit.workflows.rules.known_memes import is_known, is_undecided
from memeaudit.workflows.workspace import Workspace

SLICE = 8
# The search ends after so many different memes that are no copy, and pauses after so many that are.
MOST_MISSES, MOST_HITS = 6, 12

logger = logging.getLogger(__name__)


@dataclass
class _Search:
    """For a known meme, `found` are its copies. For an undecided one, it holds the original."""

    meme: Meme
    keys: set[int] = field(default_factory=set)
    found: list[Meme] = field(default_factory=list)
    missed: list[Meme] = field(default_factory=list)
    hash_list_key: int | None = None


def step(workspace: Workspace) -> bool:
    """Do one slice of the work. False if there was none."""
    # One at a time, or a verdict and a copy that come together could each miss the other.
    with FileLock(workspace.root / "known-memes.lock"):
        swept = hash_lists.sweep(workspace)
        with workspace.read() as db:
            due = _due(db)
        if not due:
            return swept
        detector = CopyDetector(workspace)
        searches = [_search(workspace, detector, meme) for meme in due]
        with workspace.write() as db:
            present = db.scalars(select(Picture.sha256).where(Picture.sha256.in_(detector.new_hashes)))
            db.add_all([detector.new_hashes[sha256] for sha256 in present])
            _store(db, searches)
    return True


def catch_up(workspace: Workspace, *, on_progress: OnProgress = silent) -> None:
    while step(workspace):
        on_progress("Looking for copies of known memes", 0, 0)


def _due(db: Session) -> Sequence[Meme]:
    """The memes of one slice do not see each other, so a known one goes alone."""
    first = select(Meme).order_by(Meme.copy_check, Meme.key).limit(SLICE)
    # Until it is indexed, nobody knows whether its picture is safe to open.
    ready = finding.tested(Meme.indexed | Meme.picture_sha256.is_(None))
    due = db.scalars(first.where(Meme.copy_check < CopyCheck.ONCE_READ, ready)).all()
    if not due:
        read = finding.tested(Meme.scored.is_(True))
        due = db.scalars(first.where(Meme.copy_check == CopyCheck.ONCE_READ, ready, read)).all()
    return due[:1] if due and is_known(due[0]) else [meme for meme in due if not is_known(meme)]


def _search(workspace: Workspace, detector: CopyDetector, meme: Meme) -> _Search:
    search = _Search(meme)
    if not (is_known(meme) or is_undecided(meme)):
        return search
    try:
        hashes = detector.hashes(meme)
        search.keys = lookup.index_keys(meme, hashes)
        with workspace.read() as db:
            others = lookup.candidates(db, meme, hashes, known=not is_known(meme))
            if is_undecided(meme) and meme.known_meme_key:  # The lookup may find it only from the other side.
                others = [*db.scalars(select(Meme).filter_by(key=meme.known_meme_key)), *others]
            search.hash_list_key = hash_lists.first_match(workspace, db, hashes.pdq) if is_undecided(meme) else None
        if is_known(meme):
            _compare(search, list(filter(is_undecided, others)), partial(detector.is_copy, of=meme), MOST_HITS)
        else:
            _compare(search, list(filter(is_known, others)), lambda known: detector.is_copy(meme, of=known), 1)
    except OSError, SQLAlchemyError, TransientError:
        raise
    except Exception:  # One odd picture must not hold up all others.
        logger.exception("A meme could not be compared with the known ones")
    return search


def _compare(search: _Search, others: list[Meme], matches: Callable[[Meme], bool], most_hits: int) -> None:
    for other in others:
        (search.found if matches(other) else search.missed).append(other)
        hits, misses = (
            {(each.picture_sha256, each.caption_key) for each in some} for some in (search.found, search.missed)
        )
        if len(hits) == most_hits or len(misses) == MOST_MISSES:
            break


def _store(db: Session, searches: Sequence[_Search]) -> None:
    involved = [each.key for search in searches for each in (search.meme, *search.found, *search.missed)]
    now = {meme.key: meme for meme in db.scalars(select(Meme).where(Meme.key.in_(involved)))}
    lists = {None, *db.scalars(select(HashList.key))}

    def unchanged(read: Meme) -> bool:
        stored = now[read.key]
        return read.revision == stored.revision and known_memes.standing(read) == known_memes.standing(stored)

    done = [each for each in searches if all(map(unchanged, (each.meme, *each.found))) and each.hash_list_key in lists]
    unfiled, rows = [search.meme.key for search in done], []
    for search in done:
        meme, original = now[search.meme.key], None
        meme.copy_check = None
        if is_known(meme):
            for copy in (now[each.key] for each in search.found):
                flags.set_matches(db, copy, meme.key, copy.hash_list_key)
                unfiled.append(copy.key)
            # The copies that it found leave the index, which may uncover more.
            meme.copy_check = CopyCheck.URGENT if search.found else None
            doubtful = [each for each in search.missed if now[each.key].copy_check is None]
        else:
            original = search.found[0] if search.found else None
            doubtful = [search.meme] if search.missed and not original else []
        if is_undecided(meme):
            flags.set_matches(db, meme, original.key if original else None, search.hash_list_key)
        else:
            _drop_stale_matches(db, meme, lists)
        for each in doubtful:
            if not each.scored:  # Scoring reads its print, which may settle the doubt.
                now[each.key].copy_check = CopyCheck.ONCE_READ
        if not original:
            rows += [(is_known(meme), key, meme.key) for key in search.keys]
    db.execute(delete(CopyKey).where(CopyKey.meme_key.in_(unfiled)))
    bulk.insert_rows(db, (CopyKey.known, CopyKey.key, CopyKey.meme_key), rows)
    known_memes.check_again(db, Meme.known_meme_key.in_([each.meme.key for each in done if not is_known(each.meme)]))


def _drop_stale_matches(db: Session, meme: Meme, lists: set[int | None]) -> None:
    """A decided meme keeps its flag for as long as the cause stands."""
    original = db.get(Meme, meme.known_meme_key) if meme.known_meme_key else None
    known_key = original.key if original and is_known(original) else None
    flags.set_matches(db, meme, known_key, meme.hash_list_key if meme.hash_list_key in lists else None)
