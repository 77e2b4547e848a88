"""Erasing memes for good. What stays is the id, the verdicts and the log's note that it happened."""

import shutil
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session

from db import engine, log, text_index
from db.tables.alerts import Alert
from db.tables.base import now
from db.tables.memes import CaptionOrigin, Meme, Picture, Removal, Revision
from db.tables.pairs import CaptionKey, Conflict, Pair
from db.tables.review import Appeal, Decision, Lease
from db.tables.tags import Tag
from db.tables.versions import Embedding, Explanation, Prediction
from model.feature_cache import FeatureCache
from model.inputs import MemeInput
from workflows.background import jobs
from workflows.ingest.uploads import forget_uploads
from workflows.keeping import backup
from workflows.permissions import Permission, Person, require
from workflows.progress import OnProgress, silent
from workflows.similar import filing
from workflows.workspace import Workspace

_AT_ONCE = 100
_DELETED_WITH_THE_MEME = (Revision, Prediction, Explanation, Embedding, CaptionKey, Lease, Tag, Alert)


def _chosen(keys: Sequence[int], older_than_days: int | None) -> list[ColumnElement[bool]]:
    by_age = [] if older_than_days is None else [Meme.created_at < now() - timedelta(days=older_than_days)]
    return [or_(Meme.key.in_(keys), *by_age), Meme.removed.is_distinct_from(Removal.ERASED)]


def count(workspace: Workspace, user: Person, *, keys: Sequence[int] = (), older_than_days: int | None = None) -> int:
    require(user, Permission.ADMINISTER)
    with workspace.read() as db:
        return db.scalar(select(func.count(Meme.key)).where(*_chosen(keys, older_than_days))) or 0


def erase(
    workspace: Workspace,
    user: Person,
    *,
    keys: Sequence[int] = (),
    older_than_days: int | None = None,
    on_progress: OnProgress = silent,
) -> int:
    """Erase these memes and those that came in more than so many days ago. Returns how many that were."""
    total, done = count(workspace, user, keys=keys, older_than_days=older_than_days), 0
    some = select(Meme).where(*_chosen(keys, older_than_days)).limit(_AT_ONCE)
    with backup.files_lock(workspace.root), filing.lock(workspace):
        try:
            while done < total:
                with workspace.write() as db:
                    memes = db.scalars(some).all()
                    for meme in memes:
                        _erase(workspace, db, meme)
                        log.record(db, user.key, "meme.erased", meme_key=meme.key)
                if not memes:
                    break
                done += len(memes)
                on_progress("Erasing", done, total)
            if done:
                on_progress("Rewriting the search indexes", 0, 0)
        finally:
            purge_copies(workspace)
    return done


def purge_copies(workspace: Workspace) -> None:
    """Take erased memes out of all that was made from them. The worker does so for an erasure that was cut short."""
    erased = filing.ALL.unfiled & (Meme.removed == Removal.ERASED)
    with workspace.read() as db:
        keys = db.scalars(select(Meme.key).where(erased)).all()
    if not keys:
        return
    # Uploads, exports, what-ifs and the safety copies hold the memes too.
    shutil.rmtree(backup.safety_folder(workspace.root), ignore_errors=True)
    forget_uploads(workspace)
    jobs.forget_finished(workspace, older_than=timedelta(0))
    filing.purge(workspace, keys)
    more, first = True, True
    while more:
        with workspace.write() as db:
            more, first = text_index.purge_a_slice(db, first=first), False
    engine.drop_old_rows(workspace.engine)
    with workspace.write() as db:
        db.execute(update(Meme).where(erased).values(vector_unfiled=False))


def erase_job(context: jobs.JobContext, keys: list[int], older_than_days: int | None) -> dict[str, int]:
    workspace, user = context.workspace, context.user
    return {"erased": erase(workspace, user, keys=keys, older_than_days=older_than_days, on_progress=context.progress)}


def start(workspace: Workspace, user: Person, *, keys: Sequence[int] = (), older_than_days: int | None = None) -> int:
    require(user, Permission.ADMINISTER)
    chosen = {"keys": list(keys), "older_than_days": older_than_days}
    return jobs.submit(workspace, user, erase_job, title="Erasing", own_process=True, **chosen)


def _erase(workspace: Workspace, db: Session, meme: Meme) -> None:
    forms: list[Meme | Revision] = [meme, *db.scalars(select(Revision).where(Revision.meme_key == meme.key))]
    inputs = [MemeInput(form.caption, form.picture_sha256, post=form.post) for form in forms]
    region_files = {form.regions_sha256 for form in forms if form.regions_sha256}

    meme.removed = Removal.ERASED
    meme.vector_unfiled, meme.precedent_unfiled = True, False
    meme.caption, meme.caption_origin, meme.post, meme.extras = "", CaptionOrigin.GIVEN, "", {}
    meme.picture_sha256 = meme.picture_name = meme.regions_sha256 = meme.link = meme.caption_key = None
    for table in _DELETED_WITH_THE_MEME:
        db.execute(delete(table).where(table.meme_key == meme.key))
    for pairs in (Pair, Conflict):
        db.execute(delete(pairs).where(or_(pairs.first_key == meme.key, pairs.second_key == meme.key)))
    db.execute(update(Decision).where(Decision.meme_key == meme.key).values(note="", words=[]))
    db.execute(update(Appeal).where(Appeal.meme_key == meme.key).values(reason=""))

    # Files go before the commit: after a crash the meme is then still there to be erased again.
    for model_input in inputs:
        FeatureCache(workspace.features).forget(model_input)
        if (sha256 := model_input.picture_key) and not _used(db, "picture_sha256", sha256):
            db.execute(delete(Picture).where(Picture.sha256 == sha256))
            workspace.pictures.delete(sha256)
    for sha256 in region_files:
        if not _used(db, "regions_sha256", sha256):
            workspace.regions.delete(sha256)


def _used(db: Session, column: str, sha256: str) -> bool:
    return any(db.scalar(select(exists().where(getattr(table, column) == sha256))) for table in (Meme, Revision))
