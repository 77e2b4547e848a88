"""A meme's picture, for whoever may see it."""

import threading

from cachetools import TTLCache, cached

from memeaudit.db.tables.memes import AlbumPart
from memeaudit.formats.limits import MEGABYTE
from memeaudit.formats.pictures import playable, preview
from memeaudit.workflows.errors import NotFound
from memeaudit.workflows.memes.lookup import get
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

# In memory alone, so that an erasure leaves no copy on disk. Requests for the same one wait for the first.
_KEPT_SECONDS = 600


def _cache(megabytes: int) -> TTLCache[object, tuple[bytes, str]]:
    return TTLCache(megabytes * MEGABYTE, _KEPT_SECONDS, getsizeof=lambda file: len(file[0]))


def picture_hash(workspace: Workspace, user: Person, key: int, position: int | None = None) -> str:
    """Of the meme's file, or of one of its several pictures, counted from 0."""
    with workspace.read() as db:
        sha256 = get(db, user, key).picture_sha256
        if sha256 and position is not None:
            sha256 = getattr(db.get(AlbumPart, (sha256, position)), "picture_sha256", None)
    if sha256:
        return sha256
    raise NotFound("This meme has no picture.")


@cached(_cache(64), condition=threading.Condition())
def picture_preview(
    workspace: Workspace, sha256: str, *, longest: int, seconds: float | None = None
) -> tuple[bytes, str]:
    return preview(workspace.pictures.get(sha256), longest=longest, seconds=seconds)


@cached(_cache(128), condition=threading.Condition())
def picture_as_video(workspace: Workspace, sha256: str) -> tuple[bytes, str]:
    return playable(workspace.pictures.get(sha256))
