"""Putting a starter ensemble into a workspace."""

import shutil
from itertools import count
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.versions import Activation, Version, VersionKind
from memeaudit.formats.disk import seal
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.errors import ModelError
from memeaudit.model.storage.manifest import STARTER_FOLDER, read_manifest
from memeaudit.workflows.rules import flags

# The signature of the starter that each release shipped. Any other is a team's own choice.
RELEASED_STARTERS = {
    "0.1.0": "9d36dc28e4946e71ed2cce7e76d000ca33fac5a11d05e3f5e0fde9241736c03b",
    "0.2.0": "a2589ac124b404567a65c1c43f6474e1bb9a3b7afa9d07bfcc04f6a6401d6c9d",
}


def copy_in(starter: Path, target: Path, features: Path, *, name: str) -> Version:
    """A copy, so that the workspace's scores outlive a release that ships another starter."""
    shutil.copytree(starter, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
    seal(target)
    model = EnsembleModel(target, features)
    declared = {"threshold": model.threshold, "abilities": sorted(model.abilities)}
    return Version(name=name, kind=VersionKind.STARTER, folder=target.name, **declared)


def add_shipped(db: Session, ensembles: Path, features: Path) -> None:
    """Beside a starter of an earlier release. It takes over only from that one, which stays as the way back."""
    starters = db.scalars(select(Version).where(Version.kind == VersionKind.STARTER))
    signatures = {version.key: _signature(ensembles / str(version.folder)) for version in starters}
    shipped, released = _signature(STARTER_FOLDER), set(RELEASED_STARTERS.values())
    if shipped in signatures.values() or not released & set(signatures.values()):
        return
    taken = set(db.scalars(select(Version.name)))
    name = next(name for number in count(2) if (name := f"starter-{number}") not in taken)
    # Named by content, so that an upgrade that was cut off writes over its own copy and nothing else.
    db.add(version := copy_in(STARTER_FOLDER, ensembles / f"starter-{shipped[:12]}", features, name=name))
    db.flush()
    log.record(db, None, "version.added", version=name, kind=version.kind)
    active = db.scalars(select(Activation.version_key).order_by(Activation.key.desc()).limit(1)).one()
    if signatures.get(active) in released:
        db.add(Activation(version_key=version.key))
        flags.place_again(db)
        log.record(db, None, "version.activated", version=name)


def _signature(folder: Path) -> str:
    try:
        return read_manifest(folder).data.get("signature", "")
    except ModelError:
        return ""
