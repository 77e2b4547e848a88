"""Versions: finding, adding and activating them."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.memes import ACTIVE_VERSION
from memeaudit.db.tables.versions import Activation, Version, VersionKind
from memeaudit.model.api.contract import Ability
from memeaudit.model.storage.manifest import EncoderSpec, read_manifest
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import flags
from memeaudit.workflows.workspace import Workspace

__all__ = ["Version", "VersionKind"]

LONGEST_NAME = 60
# The folder inside `ensembles` from which a run resumes.
UNFINISHED = "unfinished"
_LACKS = {
    Ability.SCORES: "holds pretrained weights with no classifier, so it cannot score. Use: memeaudit train --base {}",
    Ability.NEW_INPUTS: "holds only another model's predictions: it cannot score or explain.",
    Ability.PIXELS: "reads region features, not pictures, so it needs memes that have them.",
    Ability.RETRAINING: "has no weights here, so nothing can be built on it.",
}


def require_ability(version: Version, *needs: Ability) -> Version:
    for ability in (Ability.SCORES, *needs):
        if not version.can(ability):
            raise UserError(f"Version {version.name} {_LACKS[ability].format(version.name)}")
    return version


def active(db: Session) -> Version:
    return db.scalars(ACTIVE_VERSION).one()


def named(db: Session, name: str | None) -> Version:
    """The version of that name, or the active one for None."""
    if name is None:
        return active(db)
    if version := db.scalar(select(Version).where(Version.name == name)):
        return version
    raise NotFound(f"There is no version {name!r}. The versions are: {', '.join(db.scalars(select(Version.name)))}.")


def find(workspace: Workspace, name: str | None = None) -> Version:
    with workspace.read() as db:
        return named(db, name)


def list_versions(workspace: Workspace) -> list[Version]:
    with workspace.read() as db:
        return list(db.scalars(select(Version).order_by(Version.key.desc())))


def names_with(workspace: Workspace, *abilities: Ability, active_too: bool = True) -> list[str]:
    """Newest first."""
    left_out = None if active_too else find(workspace).key
    return [each.name for each in list_versions(workspace) if each.key != left_out and all(map(each.can, abilities))]


def folder_of(workspace: Workspace, version: Version) -> Path:
    if version.folder is None:
        raise UserError(f"Version {version.name} {_LACKS[Ability.RETRAINING]}")
    return workspace.ensembles / version.folder


def training_lock(workspace: Workspace) -> FileLock:
    """Held by the one run that may write under `UNFINISHED`."""
    return FileLock(workspace.root / "training.lock")


def first_encoders(workspace: Workspace) -> dict[str, EncoderSpec]:
    """By slot, those of the starter that the workspace began with. They serve whichever version is active."""
    with workspace.read() as db:
        first = db.scalars(select(Version).order_by(Version.key).limit(1)).one()
    return {spec.kind: spec for spec in read_manifest(folder_of(workspace, first)).encoders}


def check_name(db: Session, name: str | None) -> None:
    """`add` calls it. So may whoever has long work to do first."""
    if name is None:
        return
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable() and name == name.strip()):
        raise UserError(f"A version's name has 1 to {LONGEST_NAME} printable characters, and no space at either end.")
    if db.scalar(select(Version.key).where(Version.name == name)):
        raise UserError(f"There is already a version {name!r}. Choose another name.")


def add(
    db: Session,
    user: Person,
    kind: VersionKind,
    *,
    folder: str | None,
    threshold: float,
    abilities: Collection[Ability],
    name: str | None = None,
    about: dict[str, Any] | None = None,
) -> Version:
    """`folder` is inside `ensembles`. Versions without a name are v1, v2 and so on."""
    check_name(db, name)
    taken = set(db.scalars(select(Version.name)))
    name = name or next(f"v{number}" for number in range(1, len(taken) + 2) if f"v{number}" not in taken)
    version = Version(
        name=name, kind=kind, folder=folder, threshold=threshold, abilities=sorted(abilities), about=about or {}
    )
    db.add(version)
    db.flush()
    log.record(db, user.key, "version.added", version=name, kind=kind)
    return version


def activate(workspace: Workspace, user: Person, name: str) -> Version:
    """Score with this version from now on. The worker rescores undecided memes first."""
    require(user, Permission.TRAIN)
    with workspace.write() as db:
        version = require_ability(named(db, name))
        if version.key != active(db).key:
            db.add(Activation(version_key=version.key))
            _switch_over(db, user)
        return version


def way_back(workspace: Workspace) -> Version | None:
    """The version that was active before this one."""
    with workspace.read() as db:
        return db.scalar(select(Version).join(Activation).order_by(Activation.key.desc()).offset(1).limit(1))


def roll_back(workspace: Workspace, user: Person) -> Version:
    """Undo the last activation. Doing it again goes further back."""
    require(user, Permission.TRAIN)
    with workspace.write() as db:
        last, *earlier = db.scalars(select(Activation).order_by(Activation.key.desc()).limit(2))
        if not earlier:
            raise UserError("No other version was active before this one, so there is nothing to roll back to.")
        db.delete(last)
        return _switch_over(db, user, rollback=True)


def _switch_over(db: Session, user: Person, **detail: Any) -> Version:
    version = active(db)
    flags.place_again(db)
    log.record(db, user.key, "version.activated", version=version.name, **detail)
    return version


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError("The threshold must lie between 0 and 1.")
