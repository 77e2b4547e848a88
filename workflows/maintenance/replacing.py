"""What a restore and a move share: each puts one database in another's place."""

from collections.abc import Iterable
from pathlib import Path

from sqlalchemy import URL
from sqlalchemy.exc import DatabaseError

from memeaudit.db import copying, engine
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.progress import OnProgress
from memeaudit.workflows.storage.locations import DATABASE_FILE
from memeaudit.workflows.workspace import NEEDS_UNICODE

STAGING = "restoring"
SQLITE_FILES = (DATABASE_FILE, f"{DATABASE_FILE}-wal", f"{DATABASE_FILE}-shm")


def require_unused(database: URL) -> None:
    """A process that kept the old database open would go on writing to it."""
    if engine.has_other_users(database):
        raise UserError("The workspace is in use. Stop its servers, workers and commands first.")


def require_empty(database: URL) -> None:
    try:
        with engine.opened(database) as target:
            if engine.applied_migration(target):
                raise UserError(f"The database {database.database} is not empty. Create a new one, and name that.")
            if not engine.knows_unicode(target):
                raise UserError(NEEDS_UNICODE)
    except DatabaseError as error:
        raise UserError(f"The database {database.database} cannot be reached: {error.orig}") from error


def fill(database: URL, *, source: URL, on_progress: OnProgress, replace: bool = False) -> None:
    try:
        with engine.opened(source) as reading, engine.opened(database) as writing:
            copying.copy_database(reading, writing, on_progress, replace=replace)
    except DatabaseError as error:
        cause = str(error.orig).splitlines()[0]  # The rest may quote a row.
        raise UserError(f"The database could not be copied, and {database.database} is as it was: {cause}") from error


def set_aside(root: Path, names: Iterable[str], *, folder: Path) -> Path | None:
    """Move these out of the way, and return `folder` if it holds anything."""
    for name in (name for name in names if (root / name).exists()):
        folder.mkdir(parents=True, exist_ok=True)
        (root / name).rename(folder / name)
    return folder if folder.exists() else None
