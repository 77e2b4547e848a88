"""Writing many files as one folder or zip, which appears whole or not at all."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from memeaudit.formats.disk import atomic_write
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.rows import Cells
from memeaudit.formats.tables.writing import json_line


class Bundle:
    def __init__(self, folder: Path, archive: zipfile.ZipFile | None, files: ExitStack) -> None:
        self._folder = folder
        self._archive = archive
        self._files = files
        self.tables: dict[str, IO[str]] = {}

    def add_file(self, name: str, content: bytes) -> None:
        if self._archive:
            self._archive.writestr(name, content)
        else:
            self._place(name).write_bytes(content)

    def add_row(self, table: str, row: Cells) -> None:
        """Append to a file of JSON Lines."""
        if table not in self.tables:
            self.tables[table] = self._files.enter_context(self._place(table).open("w", encoding="utf-8", newline=""))
        self.tables[table].write(json_line(row) + "\n")

    def _place(self, name: str) -> Path:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


@contextmanager
def writing_bundle(path: Path) -> Iterator[Bundle]:
    """A zip if the name ends so, else a folder. A folder that holds anything is never replaced."""
    is_zip = path.suffix.lower() == ".zip"
    if not is_zip and path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} already exists. Choose a new or empty folder.")
    with atomic_write(path) as draft, ExitStack() as outer:
        archive = outer.enter_context(zipfile.ZipFile(draft, "w")) if is_zip else None
        # A zip takes one file at a time, so its tables grow beside it.
        folder = draft.with_name(draft.name + ".tables") if is_zip else draft
        folder.mkdir()
        with ExitStack() as files:
            bundle = Bundle(folder, archive, files)
            yield bundle
        if archive:
            for name in bundle.tables:
                archive.write(folder / name, name, zipfile.ZIP_DEFLATED)
