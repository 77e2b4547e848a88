"""Writes that a kill, or a second process, cannot leave half done."""

import json
import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}.draft")  # Named so that an erasure finds it.
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: object, *, indent: int | None = None) -> None:
    write_atomically(path, (json.dumps(content, indent=indent) + "\n").encode())
