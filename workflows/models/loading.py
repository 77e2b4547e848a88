"""The model behind a version. Nothing else needs to know how one is stored."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from importlib.metadata import entry_points
from uuid import uuid4

from PIL import Image
from sqlalchemy import select

from memeaudit.db.tables.memes import CaptionOrigin, Meme
from memeaudit.db.tables.readings import PictureReading
from memeaudit.db.tables.versions import Prediction, Version, VersionKind
from memeaudit.formats.pictures import open_picture
from memeaudit.formats.scenes import MediaReading, open_scene
from memeaudit.model.api.contract import Ability, Model
from memeaudit.model.api.inputs import MemeInput, Scene, Score
from memeaudit.model.coverage.whole_meme import WholeMeme
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.models import external, versions
from memeaudit.workflows.rules import coverage
from memeaudit.workflows.workspace import Workspace

PLUGIN_GROUP = "memeaudit.models"


class StoredPredictions(Model):
    """What the database holds of a version. For imported predictions, that is the whole model."""

    abilities = frozenset({Ability.SCORES})

    def __init__(self, workspace: Workspace, version: Version) -> None:
        self._workspace, self._version = workspace, version

    def find(self, memes: Sequence[MemeInput]) -> list[Score | None]:
        wanted = [meme.stored_as for meme in memes if meme.stored_as]
        theirs = select(Prediction).where(Prediction.version_key == self._version.key)
        with self._workspace.read() as db:
            rows = db.scalars(theirs.where(Prediction.meme_key.in_([key for key, _ in wanted]))).all()
        # A version that can run scores again what release 0.1.0 may have read only in part.
        found = {
            (row.meme_key, row.revision): Score(
                row.proba, row.members, row.category, row.reason, row.unread or [], row.counted, row.printed
            )
            for row in rows
            if row.unread is not None or not self._version.can(Ability.NEW_INPUTS)
        }
        return [found.get(meme.stored_as) if meme.stored_as else None for meme in memes]

    def predict(self, memes: Sequence[MemeInput]) -> list[Score]:
        if len(scores := list(filter(None, self.find(memes)))) < len(memes):
            raise NotFound(f"Version {self._version.name} has no prediction for this meme.")
        return scores


def open_plugin(name: str) -> Model:
    """Only an installed package can bring code, so a restored database can run none of its own."""
    installed = entry_points(group=PLUGIN_GROUP)
    if name not in installed.names:
        raise UserError(
            f"No installed package has a model {name!r}. They have: {', '.join(installed.names) or 'none'}."
        )
    return installed[name].load()()


def _open_folder(workspace: Workspace, version: Version) -> Model:
    return EnsembleModel(versions.folder_of(workspace, version), workspace.features)


_LOADERS: dict[VersionKind, Callable[[Workspace, Version], Model]] = {
    VersionKind.PREDICTIONS: StoredPredictions,
    VersionKind.PLUGIN: lambda _, version: open_plugin(version.about["plugin"]),
}


def open_model(workspace: Workspace, version: Version) -> Model:
    """To ask about a model. To run it, take `model_of`, which keeps its weights loaded."""
    if version.is_external:
        return external.model_of(workspace, version).model
    return _LOADERS.get(version.kind, _open_folder)(workspace, version)


def model_of(workspace: Workspace, version: Version, *needs: Ability) -> WholeMeme:
    """Refuses a version that lacks one of the abilities. Running it may import torch, which pages leave to a job."""
    versions.require_ability(version, *needs)
    return external.model_of(workspace, version) if version.is_external else _resident(workspace, version.name)


@lru_cache(maxsize=2)
def _resident(workspace: Workspace, name: str) -> WholeMeme:
    return WholeMeme(open_model(workspace, versions.find(workspace, name)))


def unload_all() -> None:
    _resident.cache_clear()


def training_record(workspace: Workspace, version: Version) -> Model:
    """A model that can be asked what the version was trained on, without loading anybody's code."""
    return (open_model if version.can(Ability.RETRAINING) else StoredPredictions)(workspace, version)


def smoke_test(workspace: Workspace, version: Version) -> None:
    """Score a harmless meme that no cache holds. It raises if the version cannot run at all.

    An external model is left alone, as it could keep the caller waiting. `external.predict` tests it when it fails.
    """
    if version.can(Ability.NEW_INPUTS) and version.can(Ability.PIXELS) and not version.is_external:
        probe = MemeInput(uuid4().hex, None, partial(Image.new, "RGB", (8, 8)), transient=True)
        model_of(workspace, version).predict([probe])


def load_picture(workspace: Workspace, sha256: str) -> Image.Image:
    return open_picture(workspace.pictures.get(sha256))


def model_input(workspace: Workspace, meme: Meme, *, text_boxes: Sequence[Sequence[float]] = ()) -> MemeInput:
    return MemeInput(
        caption=meme.caption,
        post=meme.post,
        picture_key=meme.picture_sha256,
        load_picture=partial(load_picture, workspace, meme.picture_sha256) if meme.picture_sha256 else None,
        text_boxes=tuple((x1, y1, x2, y2) for x1, y1, x2, y2 in text_boxes),
        regions_file=workspace.regions.path(meme.regions_sha256) if meme.regions_sha256 else None,
        stored_as=(meme.key, meme.revision),
    )


def whole_input(workspace: Workspace, meme: Meme, *, text_boxes: Sequence[Sequence[float]] = ()) -> MemeInput:
    """As `model_input`, with all that has been read of the meme's file."""
    plain, sha256 = model_input(workspace, meme, text_boxes=text_boxes), meme.picture_sha256
    with workspace.read() as db:
        stored = db.get(PictureReading, sha256) if coverage.needs_its_print_read(db, meme) else None
    if not (sha256 and stored):
        return plain
    reading = MediaReading.from_dict(stored.content)
    if meme.caption_origin is CaptionOrigin.EDITED and len(reading.scenes) == 1:
        return plain  # A person has read it better.
    return with_reading(plain, reading, partial(workspace.pictures.get, sha256))


def with_reading(meme: MemeInput, reading: MediaReading, load_file: Callable[[], bytes]) -> MemeInput:
    scenes = (
        Scene(
            f"{meme.picture_key} frame {scene.frame} {scene.box}",
            partial(lambda scene: open_scene(load_file(), scene), scene),
            scene.text,
            tuple((x1, y1, x2, y2) for x1, y1, x2, y2 in scene.text_boxes),
            {"frame": scene.frame, "seconds": scene.seconds, "box": list(scene.box)},
        )
        for scene in reading.scenes
    )
    return replace(meme, scenes=tuple(scenes), unread=tuple(reading.unread))
