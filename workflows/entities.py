"""What a meme is about: the entities in its text, and the objects in its picture from the team's vocabulary."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import select

from db import log, settings
from db.tables.versions import Version, VersionKind
from model.errors import ModelError
from model.language.cleaning import clean
from model.language.entities import ROLES, find_entities
from model.language.lexicon import require_extra
from model.language.vocabulary import DEFAULT_VOCABULARY, MOST_TAGS, check_vocabulary
from model.manifest import read_manifest
from workflows import memes, scoring, versions
from workflows.background import jobs
from workflows.permissions import Permission, Person, require
from workflows.workspace import Workspace

__all__ = ["DEFAULT_VOCABULARY", "MOST_TAGS"]


def vocabulary(workspace: Workspace) -> tuple[str, ...]:
    with workspace.read() as db:
        return tuple(settings.get(db, "object_tags").get("vocabulary", DEFAULT_VOCABULARY))


def save_vocabulary(workspace: Workspace, user: Person, entries: Iterable[str]) -> tuple[str, ...]:
    """Versions that are already trained keep their own."""
    require(user, Permission.TRAIN)
    tags = check_vocabulary(entries)
    with workspace.write() as db:
        settings.put(db, "object_tags", {"vocabulary": list(tags)})
        log.record(db, user.key, "object_tags.changed", tags=len(tags))
    return tags


def trained_vocabularies(workspace: Workspace) -> dict[str, list[str]]:
    """By name, the tags of each version that reads any."""
    found = {}
    for version in versions.list_versions(workspace):
        specs = read_manifest(versions.folder_of(workspace, version)).encoders if version.folder else []
        if tags := next((spec.vocabulary for spec in specs if spec.vocabulary), None):
            found[version.name] = tags.split("\n")
    return found


def describe(workspace: Workspace, user: Person, meme_key: int) -> dict[str, Any]:
    """`text` is as `_about_text` gives it, and `objects` are tags. Each is None if the meme lacks that part.

    This imports torch.
    """
    from model.encoders.catalogue import PICTURE, open_encoder
    from model.feature_cache import FeatureCache
    from model.language.encoders import TagEncoder, tags_spec

    with workspace.read() as db:
        meme = scoring.model_input(workspace, memes.get(db, user, meme_key))
        # The active version may be another model's scores, or read no pictures.
        starter = db.scalars(select(Version).where(Version.kind == VersionKind.STARTER)).one()
    specs = read_manifest(versions.folder_of(workspace, starter)).encoders
    tagger = open_encoder(tags_spec(next(spec for spec in specs if spec.kind == PICTURE.kind), vocabulary(workspace)))
    assert isinstance(tagger, TagEncoder)
    return {
        "text": _about_text(meme.words) if meme.words else None,
        "objects": tagger.found_in(meme, FeatureCache(workspace.features)) if meme.load_picture else None,
    }


def _about_text(words: Sequence[str]) -> dict[str, Any]:
    """The `roles` that it has, its `sentiment` (-1 to 1) and, if that differs, its `cleaned` form. Or the `problem`."""
    try:
        require_extra()
    except ModelError as error:
        return {"problem": str(error)}
    entities, text = find_entities(words), " ".join(words)
    return {
        "roles": {role: phrase for role in ROLES if (phrase := entities.phrase(role))},
        "sentiment": entities.sentiment["compound"],
        "cleaned": cleaned if (cleaned := clean(text)) != text else None,
    }


def describe_job(context: jobs.JobContext, meme_key: int) -> dict[str, Any]:
    return describe(context.workspace, context.user, meme_key)


def request(workspace: Workspace, user: Person, meme_key: int) -> int:
    """Returns the key of a job whose result is `describe`'s. Nothing else is stored, and erasure drops that job."""
    with workspace.read() as db:
        memes.get(db, user, meme_key)
    return jobs.submit(workspace, user, describe_job, title="Finding entities", meme_key=meme_key)
