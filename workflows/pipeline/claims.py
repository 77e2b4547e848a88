"""Sharing bulk work among workers. A claim only saves effort: work that is done twice does no harm."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from uuid import uuid4

from filelock import FileLock, Timeout
from sqlalchemy import ColumnElement, Select, delete, exists, select, update
from sqlalchemy.orm import Session

from memeaudit.db.tables.claims import Claim, Work
from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.workspace import Workspace

# Once in company, when any meme or a restart may be the cause, and twice alone.
MOST_CRASHES = 3
HOPELESS = select(Claim, Meme).join(Meme).where(Claim.crashes >= MOST_CRASHES)


def _lock(workspace: Workspace, worker: str) -> FileLock:
    """Held while a worker lives. The system frees it when the process dies."""
    return FileLock(workspace.root / "workers" / worker, timeout=0)


@contextmanager
def enrolled(workspace: Workspace) -> Iterator[str]:
    """Count as a worker while the block runs. Gives the worker's name."""
    worker = uuid4().hex
    with _lock(workspace, worker).acquire(timeout=10):
        yield worker


def is_alive(workspace: Workspace, worker: str) -> bool:
    try:
        with _lock(workspace, worker):
            (workspace.root / "workers" / worker).unlink(missing_ok=True)
    except Timeout:
        return True
    return False


def living_workers(workspace: Workspace) -> int:
    return sum(is_alive(workspace, file.name) for file in workspace.root.glob("workers/*"))


def free_abandoned(workspace: Workspace) -> None:
    """Give the memes that dead workers held back to the others."""
    with workspace.read() as db:
        holders = db.scalars(select(Claim.worker).distinct()).all()
    if dead := [worker for worker in holders if worker and not is_alive(workspace, worker)]:
        with workspace.write() as db:
            db.execute(update(Claim).where(Claim.worker.in_(dead)).values(worker=None, crashes=Claim.crashes + 1))


def any_suspects(workspace: Workspace) -> bool:
    """Whether a worker has died while a model ran on some meme."""
    with workspace.read() as db:
        return bool(db.scalar(select(exists().where(Claim.worker.is_(None), Claim.work != Work.INDEX))))


def free_for(worker: str | None, work: Work) -> ColumnElement[bool]:
    return ~exists().where(Claim.work == work, Claim.meme_key == Meme.key, Claim.worker != worker)


@contextmanager
def taken(workspace: Workspace, worker: str | None, work: Work, *queries: Select[Meme]) -> Iterator[Sequence[Meme]]:
    """The memes of the first query that finds any, kept from other workers while the block runs.

    A command, whose `worker` is None, must finish whatever became of the workers, so it neither heeds nor makes claims.
    """
    if worker:
        queries = tuple(query.where(free_for(worker, work)) for query in queries)

    untried = list(queries)

    def find(db: Session) -> Sequence[Meme]:
        """The second look, under the lock, starts with the query at which the first ended."""
        while untried:
            if found := db.scalars(untried[0]).all():
                return found
            del untried[0]
        return []

    with workspace.read() as db:
        memes = find(db)
    if not (worker and memes):
        yield memes
        return
    release = delete(Claim).where(Claim.work == work, Claim.worker == worker)
    with workspace.write() as db:
        db.execute(release)  # Left over if the database was away at the last release.
        memes = find(db)
        abandoned = select(Claim).where(Claim.work == work, Claim.meme_key.in_([meme.key for meme in memes]))
        if suspect := db.scalars(abandoned.order_by(Claim.meme_key)).first():
            # Alone, so that another crash is this meme's doing.
            suspect.worker, memes = worker, [db.get_one(Meme, suspect.meme_key)]
        else:
            db.add_all(Claim(work=work, meme_key=meme.key, worker=worker) for meme in memes)
    try:
        yield memes
    finally:
        with workspace.write() as db:
            db.execute(release)
