"""Exports that a person asks for in the app, written by the worker."""

from dataclasses import asdict
from datetime import date
from typing import Any

from sqlalchemy import select

from memeaudit.db.tables.people import User
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.export.kinds import checked_kind, export
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.permissions import Permission, Person
from memeaudit.workflows.workspace import Workspace

_DAYS = ("since", "until")


def people_to_choose(workspace: Workspace, user: Person) -> list[str]:
    if not user.may(Permission.OVERSEE):
        return [user.name]
    with workspace.read() as db:
        return list(db.scalars(select(User.name).order_by(User.name)))


def start_export(workspace: Workspace, user: Person, what: str, suffix: str, selection: ExportOptions) -> int:
    """Returns the job's key."""
    kind = checked_kind(user, what, selection)
    if not suffix or suffix not in kind.writers:
        raise UserError(f"{kind.title} cannot be downloaded in this format.")
    chosen = asdict(selection)
    chosen |= {day: chosen[day] and chosen[day].isoformat() for day in _DAYS}
    return jobs.submit(
        workspace, user, run_export, title=kind.title, own_process=True, what=what, suffix=suffix, chosen=chosen
    )


def run_export(job: jobs.JobContext, what: str, suffix: str, chosen: dict[str, Any]) -> dict[str, Any]:
    for day in _DAYS:
        chosen[day] = chosen[day] and date.fromisoformat(chosen[day])
    selection = ExportOptions(**chosen)
    path = job.folder / f"{what}{suffix}"
    exported = export(job.workspace, job.user, what, path, selection, on_progress=job.progress)
    return asdict(exported) | {"file": path.name, "bytes": path.stat().st_size}
