"""Which version gives second opinions."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from memeaudit.db import log, settings
from memeaudit.db.tables.second_opinions import SecondOpinion
from memeaudit.db.tables.versions import Version
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import servers, versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.workspace import Workspace

SETTING = "second_opinion"
STATE = "second_opinion_state"


def chosen(db: Session) -> Version | None:
    name = settings.get(db, SETTING).get("version")
    return versions.named(db, name) if name else None


def find(workspace: Workspace) -> Version | None:
    with workspace.read() as db:
        return chosen(db)


def problem(workspace: Workspace) -> str | None:
    """Why the worker cannot get second opinions just now."""
    with workspace.read() as db:
        return settings.get(db, STATE).get("problem")


def candidates(workspace: Workspace) -> list[str]:
    return [each.name for each in versions.list_versions(workspace) if each.is_external]


def choose(workspace: Workspace, user: Person, name: str | None) -> None:
    """None ends second opinions. Those of the version before are dropped."""
    require(user, Permission.ADMINISTER)
    with workspace.write() as db:
        if name and not versions.named(db, name).is_external:
            raise UserError(f"A second opinion comes from a Python function or a server, and {name} is neither.")
        if name != settings.get(db, SETTING).get("version"):
            settings.put(db, SETTING, {"version": name})
            db.execute(delete(SecondOpinion))
            log.record(db, user.key, "settings.changed", second_opinion=name)


def follow_policy(workspace: Workspace) -> None:
    """Have the active version and the second opinion, where they ask a server, judge by today's policy."""
    for version in {each.name: each for each in (versions.find(workspace), find(workspace)) if each}.values():
        if newer := servers.under_new_policy(workspace, version):
            if versions.find(workspace).key == version.key:
                versions.activate(workspace, workspace.owner, newer.name)
            if (second := find(workspace)) and second.key == version.key:
                choose(workspace, workspace.owner, newer.name)
