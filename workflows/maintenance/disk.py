"""What a workspace takes on disk, and freeing what can be computed again."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from memeaudit.db import log
from memeaudit.workflows.maintenance.replacing import SQLITE_FILES
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.similar import vector_store
from memeaudit.workflows.workspace import Workspace

_SECONDS_A_DAY = 86_400


def _files(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for parent, _, names in os.walk(folder):
        for file in (Path(parent, name) for name in names):
            with suppress(FileNotFoundError):  # The worker is at work meanwhile.
                yield file, file.stat()


def usage(workspace: Workspace) -> dict[str, int]:
    """Bytes in the workspace's folder, by what they hold. A database or pictures kept elsewhere are not counted."""
    names = {
        "pictures": "pictures",
        "regions": "region features",
        workspace.features.name: "features",
        vector_store.folder(workspace).name: "search index",
        workspace.ensembles.name: "versions",
        **dict.fromkeys(SQLITE_FILES, "database"),
    }
    used = dict.fromkeys([*names.values(), "other"], 0)
    for file, status in _files(workspace.root):
        used[names.get(file.relative_to(workspace.root).parts[0], "other")] += status.st_size
    return used


def drop_features(workspace: Workspace, user: Person, *, older_than_days: int = 0) -> int:
    """Delete the encoders' cached outputs, which are computed again when needed. Returns the bytes freed."""
    require(user, Permission.ADMINISTER)
    before, freed = time.time() - older_than_days * _SECONDS_A_DAY, 0
    for file, status in _files(workspace.features):
        if file.suffix == ".npy" and status.st_mtime <= before:
            file.unlink(missing_ok=True)
            freed += status.st_size
    with workspace.write() as db:
        log.record(db, user.key, "features.dropped", bytes=freed)
    return freed
