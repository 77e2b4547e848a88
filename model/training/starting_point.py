"""What a run takes from its base: encoders, checkpoints to fine-tune, or a score to build on."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from memeaudit.model.api.recipe import TRANSFORMERS, UNIMODAL, Recipe
from memeaudit.model.encoders.catalogue import DEFAULT_ENCODERS, VGG, find_adapter
from memeaudit.model.encoders.language import entities_spec, tags_spec
from memeaudit.model.encoders.preprocessed import PARTS
from memeaudit.model.storage.files import write_json
from memeaudit.model.storage.manifest import (
    MANIFEST_FILE,
    TRAINED_ON_FILE,
    EncoderSpec,
    Manifest,
    member_file,
    part_folder,
    read_manifest,
    read_trained_on,
)
from memeaudit.model.training.versions import copy_version


class StartingPoint:
    """The members read `encoders`. They fine-tune `checkpoints`, or the base `is_part` of the version, or neither."""

    def __init__(self, base: Path | None, recipe: Recipe, vocabulary: Sequence[str]) -> None:
        self.base, self.cleaning = base, recipe.text_cleaning == "on"
        self.manifest = start = (
            read_manifest(base) if base else Manifest(recipe.family, 0, encoders=DEFAULT_ENCODERS, start_only=True)
        )
        fine_tuning = start.holds_checkpoints and recipe.family == "uniter"
        self.checkpoints = [member_file(base, i) for i in range(start.members)] if base and fine_tuning else []
        self.is_part = not (fine_tuning or start.start_only or recipe.family in UNIMODAL)
        self.needs_regions = start.needs_regions and (fine_tuning or self.is_part)
        self.encoders = start.encoders if fine_tuning else _encoders_for_new_members(start, recipe, vocabulary)

    def copy_into(self, folder: Path) -> Path | None:
        """Copy what the version needs of its base, so that it opens after the base is gone. Gives the part, if any."""
        if self.base and self.is_part:
            copy_version(self.base, part := part_folder(folder, 0))
            # The copy reads cleaned text too, or disguised words would still fool its share of the score.
            for inner in [file.parent for file in part.rglob(MANIFEST_FILE) if self.cleaning]:
                manifest = read_manifest(inner)
                replace(manifest, encoders=_reading_cleaned(manifest.encoders)).write(inner)
            return part
        if self.base:
            write_json(folder / TRAINED_ON_FILE, sorted(read_trained_on(self.base)))
            for adapter in [spec.adapter for spec in self.encoders if spec.adapter]:
                shutil.copyfile(find_adapter(adapter, self.base), folder / adapter)
        return None


def _encoders_for_new_members(start: Manifest, recipe: Recipe, vocabulary: Sequence[str]) -> list[EncoderSpec]:
    """The base's own where it has them, so that a meme is still encoded only once."""
    picture, caption, words, vgg = (
        next((replace(spec, cleaned=False) for spec in start.encoders if spec.kind == default.kind), default)
        for default in (*DEFAULT_ENCODERS, VGG)
    )
    extras = [entities_spec(words)] if recipe.entities == "on" else []
    extras += [tags_spec(picture, vocabulary)] if recipe.object_tags == "on" else []
    extras += [vgg] if recipe.picture_encoder == "vgg" else []
    if recipe.family not in (*TRANSFORMERS, "picture-only"):
        extras += [replace(words, kind=f"words/{part}") for part in PARTS]
    specs = [picture, caption, words, *extras]
    return _reading_cleaned(specs) if recipe.text_cleaning == "on" else specs


def _reading_cleaned(specs: Sequence[EncoderSpec]) -> list[EncoderSpec]:
    return [replace(spec, cleaned=True) if spec.kind.startswith(("caption", "words")) else spec for spec in specs]
