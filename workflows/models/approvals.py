"""An admin's leave to run some code, or to send memes to some server.

It is a file that no backup holds, and it lapses with every restore. So no database can grant one.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from sqlalchemy import func, select

from memeaudit.db.tables.activity import LogEntry
from memeaudit.formats.disk import atomic_write
from memeaudit.workflows.workspace import Workspace

Terms = dict[str, Any]


def grant(workspace: Workspace, subject: object, terms: Terms) -> None:
    with atomic_write(_file(workspace, subject)) as draft:
        draft.touch(mode=0o600)
        draft.write_text(json.dumps({"since": _last_restore(workspace), "terms": terms}))


def withdraw(workspace: Workspace, subject: object) -> None:
    _file(workspace, subject).unlink(missing_ok=True)


def terms_of(workspace: Workspace, subject: object, *, lapsed_too: bool = False) -> Terms | None:
    try:
        granted = json.loads(_file(workspace, subject).read_text())
    except FileNotFoundError, ValueError:
        return None
    return granted["terms"] if lapsed_too or granted["since"] == _last_restore(workspace) else None


def _file(workspace: Workspace, subject: object) -> Path:
    return workspace.root / "approvals" / hashlib.sha256(json.dumps(subject, sort_keys=True).encode()).hexdigest()


def _last_restore(workspace: Workspace) -> str:
    with workspace.read() as db:
        last = select(func.max(LogEntry.key)).where(LogEntry.action == "workspace.restored").scalar_subquery()
        return str(db.scalar(select(LogEntry.at).where(LogEntry.key == last)))
