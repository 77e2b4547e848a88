"""Changing what `backups/` holds. Each entry may be the only copy of something, so none is ever deleted."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from memeaudit.db import engine, sqlite
from memeaudit.formats import archives
from memeaudit.formats.disk import atomic_write, files_in
from memeaudit.formats.errors import InputError
from memeaudit.workflows.storage.backup import ABOUT_FILE, safety_folder
from memeaudit.workflows.storage.locations import DATABASE_FILE

FolderEdit = Callable[[Path], bool]
"""Gets a folder that is laid out as a workspace, or as a part of one. True if it changed anything."""


def edit_each(root: Path, edit: FolderEdit) -> list[Path]:
    """Returns the entries that are damaged, or could not be written."""
    failed = []
    for entry in sorted(safety_folder(root).glob("*")):
        if entry.name.startswith(".partial-"):
            shutil.rmtree(entry, ignore_errors=True)  # A killed process left it.
            continue
        try:
            edit(entry) if entry.is_dir() else _edit_archive(entry, edit)
        except OSError, SQLAlchemyError, InputError:
            failed.append(entry)
    return failed


def edit_database(folder: Path, edit: Callable[[Connection], object]) -> bool:
    """If `edit` returns something true, nothing of the rows' old form stays in the file."""
    if not (folder / DATABASE_FILE).exists():
        return False
    with engine.opened(engine.sqlite_url(folder / DATABASE_FILE)) as copy:
        with engine.writer(copy).begin() as db:
            changed = bool(edit(db))
        if changed:
            sqlite.rewrite(copy)
    return changed


def _edit_archive(file: Path, edit: FolderEdit) -> None:
    archives.verify(file)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=file.parent) as scratch:
        folder = Path(scratch)
        for name, content in archives.entries(file):
            archives.extract(content, folder / name)
        if edit(folder):
            with atomic_write(file) as draft, archives.writing(draft) as archive:
                for each in sorted(files_in(folder), key=lambda each: each.name != ABOUT_FILE):
                    archive.add_file(each.relative_to(folder).as_posix(), each)
