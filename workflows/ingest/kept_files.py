"""The files that refused rows came with, so that the rows find their pictures when they are handed back."""

import json
import re
from datetime import timedelta
from pathlib import Path

from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

KEPT_FOR = timedelta(days=7)
_MARK = "has-refused-rows.json"


def keep_files(workspace: Workspace, user: Person, token: str, path: Path) -> None:
    """Note where the files are. They are forgotten with the uploads, and an erasure forgets those at once."""
    folder = workspace.jobs / f"upload-{token}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).write_text(json.dumps({"path": str(path.resolve()), "user": user.key}))
    if upload := _upload_around(workspace, path):
        (upload / _MARK).touch()


def find_files(workspace: Workspace, user: Person, token: str) -> Path | None:
    """An upload is open to whoever was given its rows. A folder on the server is only open to who imported it."""
    note = workspace.jobs / f"upload-{token}" / _MARK
    if not (re.fullmatch("[0-9a-f]{32}", token) and note.is_file()):
        return None
    kept = json.loads(note.read_text())
    path = Path(kept["path"])
    return path if path.exists() and (kept["user"] == user.key or _upload_around(workspace, path)) else None


def is_kept(upload: Path) -> bool:
    return (upload / _MARK).is_file()


def _upload_around(workspace: Workspace, path: Path) -> Path | None:
    jobs = workspace.jobs.resolve()
    return next((folder for folder in path.resolve().parents if folder.parent == jobs), None)
