"""Getting files onto the disk, whole and safe from a power cut, and telling later whether they have changed."""

import ctypes
import hashlib
import os
import stat
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memeaudit.formats.errors import InputError

CHECKSUMS_FILE = "SHA256SUMS"
_FEW = 16


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # There fsync only hands the data to the drive. Some file systems, such as SMB, can do no more.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def make_private(folder: Path, *, may_close: bool) -> bool:
    """Create a folder that only its owner can enter, or close an open one. False if it stays open to everyone."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.name != "posix":
        return True
    mode = folder.stat().st_mode
    # The setgid bit marks a folder that is shared with its group on purpose, and the sticky bit one such as /tmp.
    closed = mode & ~(0o007 if mode & stat.S_ISGID else 0o077)
    if closed != mode and may_close and not mode & stat.S_ISVTX:
        with suppress(PermissionError):
            folder.chmod(closed)
    return not folder.stat().st_mode & 0o007


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Give a place to write a file or folder, which is moved to `path` once it is complete."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent, ignore_cleanup_errors=True) as staging:
            draft = Path(staging, path.name)
            yield draft
            if draft.is_file():
                with draft.open("r+b") as file:
                    _sync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error


def flush(files: Collection[Path], *, under: Path) -> None:
    """Wait until the disk has these files, and their names in each folder up to and including `under`."""
    if len(files) > _FEW and sys.platform == "linux":
        _flush_file_system(under)  # One wait for the disk, where each file would take its own.
        return
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(under)}
    for path in [*files, *folders] if os.name == "posix" else files:
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _flush_file_system(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(folder))
    finally:
        os.close(descriptor)


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def seal(folder: Path) -> None:
    """Record the checksums of a finished folder's files, as `sha256sum` does, and flush them."""
    files = [file for file in files_in(folder) if file.name != CHECKSUMS_FILE]
    lines = (f"{checksum(file)}  {file.relative_to(folder).as_posix()}\n" for file in files)
    (folder / CHECKSUMS_FILE).write_text("".join(lines), "utf-8")
    flush([*files, folder / CHECKSUMS_FILE], under=folder.parent)


def reseal(file: Path, *, under: Path) -> None:
    """Record one file's new checksum in each sealed folder around it. Damage to other files still shows."""
    flush([file], under=under)
    for sums in (folder / CHECKSUMS_FILE for folder in file.parents if folder.is_relative_to(under)):
        if sums.exists():
            ending, lines = f"  {file.relative_to(sums.parent).as_posix()}", sums.read_text("utf-8").splitlines()
            with atomic_write(sums) as draft:
                renewed = (checksum(file) + ending if line.endswith(ending) else line for line in lines)
                draft.write_text("".join(f"{line}\n" for line in renewed), "utf-8")


def changed_since_sealing(folder: Path) -> list[str]:
    """The names of a sealed folder's files that are missing or different."""
    try:
        lines = (folder / CHECKSUMS_FILE).read_text("utf-8").splitlines()
        sealed = {name: sha256 for sha256, name in (line.split("  ", 1) for line in lines)}
    except FileNotFoundError, ValueError:
        sealed = {}
    if not sealed:
        return [CHECKSUMS_FILE]
    return [name for name in sealed if not (folder / name).is_file() or checksum(folder / name) != sealed[name]]
