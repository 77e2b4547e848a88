"""What an upgrade works out anew after the migrations, since it takes more than SQL."""

from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db.tables.versions import Version, VersionKind
from memeaudit.model.api.contract import Ability
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.errors import ModelError
from memeaudit.workflows.rules import content
from memeaudit.workflows.setup import starters


def refresh_derived(db: Session, ensembles: Path, features: Path) -> None:
    starters.add_shipped(db, ensembles, features)
    stored = Version.folder.is_not(None) | (Version.kind == VersionKind.PREDICTIONS)
    for version in db.scalars(select(Version).where(stored)):
        try:
            model = EnsembleModel(ensembles / version.folder, features) if version.folder else None
            version.abilities = sorted(model.abilities if model else [Ability.SCORES])
        except ModelError:  # A damaged version must not keep the workspace shut. It says so when it is used.
            version.abilities = [Ability.SCORES, Ability.NEW_INPUTS, Ability.PIXELS, Ability.RETRAINING]
    content.refresh_caption_keys(db)
