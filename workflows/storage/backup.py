"""One file that holds a workspace as it stood at one moment. It is the same for every database and picture store."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from filelock import FileLock
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DatabaseError

from memeaudit.db import copying, engine
from memeaudit.db.tables.base import now
from memeaudit.formats import archives
from memeaudit.formats.disk import atomic_write, changed_since_sealing, files_in, flush
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.storage.locations import DATABASE_FILE
from memeaudit.workflows.storage.store import ContentStore

ABOUT_FILE = "about.json"
COPY_FILE = "copy"
FORMAT = 1
_REGIONS = "SELECT regions_sha256 FROM {} WHERE regions_sha256 IS NOT NULL"
_HASHES = {
    "pictures": "SELECT sha256 FROM pictures",
    "regions": f"{_REGIONS.format('memes')} UNION {_REGIONS.format('revisions')}",
}


class BackupSource(Protocol):
    """What a backup reads of a workspace, which backs itself up before a migration."""

    root: Path
    ensembles: Path
    engine: Engine
    stores: dict[str, ContentStore]

    @property
    def identity(self) -> str: ...


@dataclass
class BackupReport:
    """`damaged` names the files that are missing or damaged in the workspace, and so in its backup."""

    memes: int
    pictures: int = 0
    damaged: list[str] = field(default_factory=list)


def safety_folder(root: Path) -> Path:
    """Holds what a migration, a move or a restore replaced."""
    return root / "backups"


def safety_path(root: Path, before: str) -> Path:
    return safety_folder(root) / f"{now():%Y-%m-%d-%H%M%S-%f}-before-{before}"


def copy_mark(root: Path) -> str:
    """Empty, unless the workspace was restored beside its original."""
    return (root / COPY_FILE).read_text() if (root / COPY_FILE).exists() else ""


def files_lock(root: Path) -> FileLock:
    """Held by erasure and by a backup, which must find every file that its view of the database names."""
    return FileLock(root / "files.lock")


def stored_files(
    db: Connection, kind: str, store: ContentStore, stage: str, on_progress: OnProgress
) -> Iterator[tuple[str, bytes | None]]:
    """The hash and content of each of the database's `pictures` or `regions`. None where missing or damaged."""
    total = db.scalars(text(f"SELECT count(*) FROM ({_HASHES[kind]}) AS hashes")).one()
    for done, sha256 in enumerate(db.scalars(text(_HASHES[kind]).execution_options(yield_per=1000)), 1):
        yield sha256, store.get_sound(sha256)
        on_progress(f"{stage} {kind}", done, total)


def back_up(
    workspace: BackupSource, file: Path, *, pictures: bool = True, on_progress: OnProgress = silent
) -> BackupReport:
    if file.exists():
        raise UserError(f"{file} already exists. Choose another name.")
    with files_lock(workspace.root), atomic_write(file) as draft, archives.writing(draft) as archive:
        copy = draft.with_name(f"{draft.name}.db")
        try:
            copying.copy_to_file(workspace.engine, copy, on_progress)
        except DatabaseError as error:
            raise UserError(f"The database cannot be copied, so there is no backup: {error.orig}") from error
        with engine.opened(engine.sqlite_url(copy)) as frozen:
            about = {"format": FORMAT, "migration": engine.applied_migration(frozen), "identity": workspace.identity}
            about |= {"folder": str(workspace.root), "copy": copy_mark(workspace.root)}
            archive.add(ABOUT_FILE, json.dumps(about | {"pictures": pictures, "made_at": now().isoformat()}).encode())
            with engine.writer(frozen).begin() as db:
                db.execute(text("DELETE FROM jobs"))  # A restore must not start them again.
                written = _add_files(workspace, db, archive, pictures, on_progress)
        archive.add_file(DATABASE_FILE, copy)
    flush([file.resolve()], under=file.resolve().parent)
    return written


def _add_files(
    workspace: BackupSource, db: Connection, archive: archives.ArchiveWriter, pictures: bool, on_progress: OnProgress
) -> BackupReport:
    written = BackupReport(db.scalars(text("SELECT count(*) FROM memes WHERE removed IS NULL")).one())
    for name in db.scalars(text("SELECT folder FROM versions WHERE folder IS NOT NULL")):
        written.damaged += [f"ensembles/{name}/{each}" for each in changed_since_sealing(workspace.ensembles / name)]
        for file in files_in(workspace.ensembles / name):
            archive.add_file(file.relative_to(workspace.root).as_posix(), file)
    for kind, store in workspace.stores.items() if pictures else ():
        for sha256, data in stored_files(db, kind, store, "Copying", on_progress):
            if data is None:
                written.damaged.append(f"{kind}/{sha256}")
            else:
                archive.add(f"{kind}/{sha256}", data)
                written.pictures += kind == "pictures"
    return written
