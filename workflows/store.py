"""Files kept by the hash of their content."""

import hashlib
import uuid
from pathlib import Path

from workflows.errors import NotFound


class ContentStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, sha256: str) -> Path:
        return self._folder / sha256[:2] / sha256

    def put(self, data: bytes) -> str:
        """Store `data` whole or not at all, and return its hash."""
        sha256 = hashlib.sha256(data).hexdigest()
        target = self.path(sha256)
        if not target.exists() or target.stat().st_size != len(data):
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = target.with_suffix(f".{uuid.uuid4().hex}")
            partial.write_bytes(data)
            partial.replace(target)
        return sha256

    def get(self, sha256: str) -> bytes:
        try:
            return self.path(sha256).read_bytes()
        except FileNotFoundError:
            raise NotFound("This meme's file is missing from the workspace. Import the meme again.") from None

    def delete(self, sha256: str) -> None:
        self.path(sha256).unlink(missing_ok=True)
