"""Files kept by the hash of their content."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path

from memeaudit.formats.disk import flush
from memeaudit.formats.limits import MEGABYTE
from memeaudit.model.storage.files import write_atomically
from memeaudit.workflows.errors import NotFound

_BYTES_AT_ONCE = 32 * MEGABYTE


def hash_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class ContentStore(ABC):
    def put(self, data: bytes) -> str:
        """Store `data` whole or not at all, and return its hash. Once this returns, a power cut cannot lose it."""
        sha256 = hash_of(data)
        self._write({sha256: data})
        return sha256

    def put_all(self, contents: Iterable[bytes]) -> None:
        """As `put` for each, with far fewer waits."""
        files: dict[str, bytes] = {}
        size = 0
        for data in contents:
            files[hash_of(data)] = data
            size += len(data)
            if size > _BYTES_AT_ONCE:
                self._write(files)
                files, size = {}, 0
        if files:
            self._write(files)

    def get(self, sha256: str) -> bytes:
        if (data := self._read(sha256)) is None:
            raise NotFound("This meme's file is missing from the workspace. Import the meme again.")
        return data

    def get_sound(self, sha256: str) -> bytes | None:
        """None if the file is missing or damaged."""
        data = self._read(sha256)
        return data if data is not None and hash_of(data) == sha256 else None

    @abstractmethod
    def delete(self, sha256: str) -> None: ...

    @abstractmethod
    def _read(self, sha256: str) -> bytes | None: ...

    @abstractmethod
    def _write(self, files: Mapping[str, bytes]) -> None: ...


class FolderStore(ContentStore):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, sha256: str) -> Path:
        return self.folder / sha256[:2] / sha256

    def holds_files(self) -> bool:
        return any(self.folder.glob("*/*"))

    def delete(self, sha256: str) -> None:
        for file in self.path(sha256).parent.glob(f"{sha256}*"):  # With any draft that a killed process left.
            file.unlink(missing_ok=True)

    def _read(self, sha256: str) -> bytes | None:
        try:
            return self.path(sha256).read_bytes()
        except FileNotFoundError:
            return None

    def _write(self, files: Mapping[str, bytes]) -> None:
        targets = [self.path(sha256) for sha256 in files]
        for target, data in zip(targets, files.values(), strict=True):
            if self._read(target.name) != data:
                write_atomically(target, data)
        # Also those that were there: a killed process may have written them and not flushed them.
        flush(targets, under=self.folder.parent)
