"""A backup's file: a plain tar, written and read as a stream, whose last entry vouches for all before it."""

import hashlib
import io
import shutil
import tarfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO

from memeaudit.formats.disk import checksum
from memeaudit.formats.errors import InputError

_END = "end-of-backup"


def _line(name: str, sha256: str) -> bytes:
    return f"{sha256}  {name}\n".encode()


class ArchiveWriter:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self._digest = hashlib.sha256()

    def add(self, name: str, data: bytes) -> None:
        self._add(name, io.BytesIO(data), len(data), hashlib.sha256(data).hexdigest())

    def add_file(self, name: str, file: Path) -> None:
        with file.open("rb") as content:
            self._add(name, content, file.stat().st_size, checksum(file))

    def _add(self, name: str, content: IO[bytes], size: int, sha256: str) -> None:
        entry = tarfile.TarInfo(name)
        entry.size, entry.mode, entry.mtime = size, 0o600, int(time.time())
        self._tar.addfile(entry, content)
        self._tar.members.clear()  # type: ignore[attr-defined]  # It would remember every entry.
        self._digest.update(_line(name, sha256))

    def finish(self) -> None:
        self.add(_END, self._digest.hexdigest().encode())


@contextmanager
def writing(file: Path) -> Iterator[ArchiveWriter]:
    file.touch(mode=0o600)
    with tarfile.open(file, "w") as tar:
        writer = ArchiveWriter(tar)
        yield writer
        writer.finish()


def _all_entries(file: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(file) as tar:
        while entry := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            path = PureWindowsPath(entry.name)  # It knows both kinds of slash, and drives.
            if not entry.isfile() or path.anchor or ".." in path.parts or not (content := tar.extractfile(entry)):
                raise tarfile.ReadError
            yield entry.name, content


def entries(file: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """The names and contents in a verified archive."""
    return (entry for entry in _all_entries(file) if entry[0] != _END)


def extract(content: IO[bytes], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        shutil.copyfileobj(content, file)


def verify(file: Path) -> int:
    """Read it all, and return the number of its entries."""
    digest, whole, count = hashlib.sha256(), False, 0
    try:
        for name, content in _all_entries(file):
            whole = name == _END and content.read(100) == digest.hexdigest().encode()
            digest.update(_line(name, hashlib.file_digest(content, "sha256").hexdigest()))  # type: ignore[call-overload]
            count += name != _END
    except tarfile.TarError, EOFError, UnicodeError:
        whole = False
    if not whole:
        raise InputError(f"{file} is not a whole backup: it is damaged, cut short or another kind of file.")
    return count
