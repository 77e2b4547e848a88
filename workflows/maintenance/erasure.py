"""Erasing memes for good. What stays is the id, the verdicts and the log's note that it happened."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Integer, bindparam, func, or_, select, union, update
from sqlalchemy.orm import Session, aliased

from memeaudit.db import albums, erasing, log
from memeaudit.db.tables import all_tables
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme, Removal
from memeaudit.workflows.background import jobs
from memeaudit.workflows.maintenance import purging
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.similar import vector_store
from memeaudit.workflows.storage import backup, ledger
from memeaudit.workflows.workspace import Workspace

_AT_ONCE = 100


def _chosen(keys: Sequence[int], older_than_days: int | None) -> list[ColumnElement[bool]]:
    by_age = [] if older_than_days is None else [Meme.created_at < now() - timedelta(days=older_than_days)]
    # Written out, as a statement can bind only so many values.
    listed = bindparam(None, list(keys), Integer, expanding=True, literal_execute=True)
    return [or_(Meme.key.in_(listed), *by_age), Meme.removed.is_distinct_from(Removal.ERASED)]


def count(workspace: Workspace, user: Person, *, keys: Sequence[int] = (), older_than_days: int | None = None) -> int:
    require(user, Permission.ADMINISTER)
    with workspace.read() as db:
        return db.scalar(select(func.count(Meme.key)).where(*_chosen(keys, older_than_days))) or 0


def reposts(
    workspace: Workspace, user: Person, *, keys: Sequence[int] = (), older_than_days: int | None = None
) -> dict[int, str]:
    """By key, the names of the memes that would go on showing the same picture or the same content."""
    require(user, Permission.ADMINISTER)
    chosen, other = _chosen(keys, older_than_days), aliased(Meme)
    files = select(Meme.picture_sha256).where(*chosen).correlate(None)
    parts = albums.pictures_in(files)
    shown: CompoundSelect[Any] = union(files, parts, albums.holding(files), albums.holding(parts))
    alike = (other.repost_key.in_(select(Meme.repost_key).where(*chosen)), other.picture_sha256.in_(shown))
    staying = (other.key.not_in(select(Meme.key).where(*chosen)), other.removed.is_distinct_from(Removal.ERASED))
    with workspace.read() as db:
        found = db.execute(select(other.key, other.source, other.id).where(or_(*alike), *staying).order_by(other.key))
        return {key: f"{source}:{id}" for key, source, id in found}


def erase(
    workspace: Workspace,
    user: Person,
    *,
    keys: Sequence[int] = (),
    older_than_days: int | None = None,
    on_progress: OnProgress = silent,
) -> int:
    """Erase these memes and those that came in more than so many days ago. Returns how many that were.

    Afterwards `purging.leftovers` names what could not be finished.
    """
    total, done = count(workspace, user, keys=keys, older_than_days=older_than_days), 0
    some = select(Meme).where(*_chosen(keys, older_than_days)).limit(_AT_ONCE)
    with backup.files_lock(workspace.root), vector_store.lock(workspace):
        try:
            while done < total:
                with workspace.write() as db:
                    if memes := db.scalars(some).all():
                        _erase(workspace, db, user, memes)
                if not memes:
                    break
                done += len(memes)
                on_progress("Erasing", done, total)
            if done:
                on_progress("Rewriting the search indexes", 0, 0)
        finally:
            purging.purge_copies(workspace)
    return done


def purge_copies(workspace: Workspace) -> None:
    """Finish any erasure that was cut short or held up."""
    with vector_store.lock(workspace):
        purging.purge_copies(workspace)


def erase_job(context: jobs.JobContext, keys: list[int], older_than_days: int | None) -> dict[str, int]:
    workspace, user = context.workspace, context.user
    return {"erased": erase(workspace, user, keys=keys, older_than_days=older_than_days, on_progress=context.progress)}


def start(workspace: Workspace, user: Person, *, keys: Sequence[int] = (), older_than_days: int | None = None) -> int:
    require(user, Permission.ADMINISTER)
    chosen = {"keys": list(keys), "older_than_days": older_than_days}
    return jobs.submit(workspace, user, erase_job, title="Erasing", own_process=True, **chosen)


def _erase(workspace: Workspace, db: Session, user: Person, memes: Sequence[Meme]) -> None:
    keys = [meme.key for meme in memes]
    freed = erasing.erase_rows(db.connection(), all_tables().tables, keys, purging.emptied_columns())
    db.execute(update(Meme).where(Meme.key.in_(keys)).values(vector_unfiled=True, precedent_unfiled=False))
    for key in keys:
        log.record(db, user.key, "meme.erased", meme_key=key)
    # Files go before the commit: after a crash the meme is then still there to be erased again.
    fingerprints = [each.fingerprint for each in purging.inputs_of(freed)]
    ledger.append(workspace.root, erased=[(meme.source, meme.id) for meme in memes], fingerprints=fingerprints)
    purging.delete_files(workspace, freed)
