"""What an upgrade works out anew after the migrations, since it takes more than SQL."""

import shutil
from itertools import count
from pathlib import Path

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Activation, Version, VersionKind
from memeaudit.formats.captions import caption_key
from memeaudit.formats.disk import seal
from memeaudit.model.api.contract import Ability
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.errors import ModelError
from memeaudit.model.storage.manifest import STARTER_FOLDER, read_manifest

# The signatures of the starters that releases have shipped, so far that of 0.1.0. Any other is a team's own choice.
EARLIER_STARTERS = {"9d36dc28e4946e71ed2cce7e76d000ca33fac5a11d05e3f5e0fde9241736c03b"}
_ROWS_AT_ONCE = 5_000


def refresh_derived(db: Session, ensembles: Path, features: Path) -> None:
    _add_shipped_starter(db, ensembles, features)
    for version in db.scalars(select(Version).where(Version.folder.is_not(None) | (Version.kind == "predictions"))):
        try:
            model = EnsembleModel(ensembles / version.folder, features) if version.folder else None
            version.abilities = sorted(model.abilities if model else [Ability.SCORES])
        except ModelError:  # A damaged version must not keep the workspace shut. It says so when it is used.
            version.abilities = [Ability.SCORES, Ability.NEW_INPUTS, Ability.PIXELS, Ability.RETRAINING]
    captions, last = select(Meme.key, Meme.caption).order_by(Meme.key).limit(_ROWS_AT_ONCE), 0
    while rows := db.execute(captions.where(Meme.key > last)).all():
        db.execute(update(Meme), [{"key": key, "caption_key": caption_key(caption)} for key, caption in rows])
        last = rows[-1].key


def _add_shipped_starter(db: Session, ensembles: Path, features: Path) -> None:
    """Beside a starter of an earlier release. It takes over only from that one, which stays as the way back."""
    starters = db.scalars(select(Version).where(Version.kind == VersionKind.STARTER))
    signatures = {version.key: _signature(ensembles / str(version.folder)) for version in starters}
    shipped = _signature(STARTER_FOLDER)
    if shipped in signatures.values() or not EARLIER_STARTERS & set(signatures.values()):
        return
    # Named by content, so that an upgrade that was cut off writes over its own copy and nothing else.
    folder = f"starter-{shipped[:12]}"
    shutil.copytree(STARTER_FOLDER, ensembles / folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    seal(ensembles / folder)
    model, taken = EnsembleModel(ensembles / folder, features), set(db.scalars(select(Version.name)))
    name = next(name for number in count(2) if (name := f"starter-{number}") not in taken)
    version = Version(name=name, kind=VersionKind.STARTER, folder=folder, threshold=model.threshold)
    db.add(version)
    db.flush()
    log.record(db, None, "version.added", version=name, kind=version.kind)
    active = db.scalars(select(Activation.version_key).order_by(Activation.key.desc()).limit(1)).one()
    if signatures.get(active) in EARLIER_STARTERS:
        db.add(Activation(version_key=version.key))
        db.execute(update(Meme).values(scored=False, score_error=None))
        log.record(db, None, "version.activated", version=name)


def _signature(folder: Path) -> str:
    try:
        return read_manifest(folder).data.get("signature", "")
    except ModelError:
        return ""
