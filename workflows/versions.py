"""Ensemble versions: finding, adding and activating them."""

from pathlib import Path
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from db import log
from db.tables.memes import Meme
from db.tables.versions import Activation, Version, VersionKind
from model.manifest import read_manifest
from workflows.errors import NotFound, Refusal
from workflows.permissions import Permission, Person, require
from workflows.workspace import Workspace

__all__ = ["Version", "VersionKind"]


def active(db: Session) -> Version:
    return db.scalars(select(Version).join(Activation).order_by(Activation.key.desc()).limit(1)).one()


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


def folder_of(workspace: Workspace, version: Version) -> Path:
    if version.folder is None:
        raise Refusal(f"Version {version.name} holds only another model's predictions: it cannot score or explain.")
    return workspace.ensembles / version.folder


def add(
    db: Session,
    user: Person,
    kind: VersionKind,
    *,
    folder: str | None,
    threshold: float,
    name: str | None = None,
    about: dict[str, Any] | None = None,
) -> Version:
    """Register a finished folder inside `ensembles`. Versions without a name are v1, v2 and so on."""
    taken = set(db.scalars(select(Version.name)))
    if name in taken:
        raise Refusal(f"There is already a version {name!r}. Choose another name.")
    name = name or next(f"v{number}" for number in range(1, len(taken) + 2) if f"v{number}" not in taken)
    version = Version(name=name, kind=kind, folder=folder, threshold=threshold, about=about or {})
    db.add(version)
    db.flush()
    log.record(db, user.key, "version.added", version=name, kind=kind)
    return version


def able_to_score(workspace: Workspace, version: Version) -> Version:
    if read_manifest(folder_of(workspace, version)).start_only:
        raise Refusal(
            f"Version {version.name} holds pretrained weights with no classifier, so it cannot score. "
            f"Train with it as the base: memeaudit train --base {version.name}"
        )
    return version


def activate(workspace: Workspace, user: Person, name: str) -> Version:
    """Score with this version from now on. The worker rescores undecided memes first."""
    require(user, Permission.TRAIN)
    with workspace.write() as db:
        version = named(db, name)
        if version.folder:
            able_to_score(workspace, version)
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
            raise Refusal("No other version was active before this one, so there is nothing to roll back to.")
        db.delete(last)
        return _switch_over(db, user, rollback=True)


def _switch_over(db: Session, user: Person, **detail: Any) -> Version:
    version = active(db)
    db.execute(update(Meme).values(scored=False, score_error=None))
    log.record(db, user.key, "version.activated", version=version.name, **detail)
    return version


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise Refusal("The threshold must lie between 0 and 1.")
