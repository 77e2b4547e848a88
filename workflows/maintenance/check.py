"""Reading all of a workspace, to find what is damaged."""

from collections.abc import Iterator

from sqlalchemy import select

from memeaudit.db import albums, integrity
from memeaudit.db.tables.memes import Meme
from memeaudit.formats.disk import changed_since_sealing
from memeaudit.workflows.maintenance import purging
from memeaudit.workflows.models import versions
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.storage.backup import files_lock, stored_files
from memeaudit.workflows.workspace import Workspace

_NAMED = 3
_USED_BY = {"pictures": (Meme.picture_sha256, "picture"), "regions": (Meme.regions_sha256, "region file")}


def damage(workspace: Workspace, *, on_progress: OnProgress = silent) -> Iterator[str]:
    """One sentence for each fault, with what mends it. It changes nothing, and can run beside the app."""
    on_progress("Checking the database", 0, 0)
    if faults := integrity.faults(workspace.engine):
        yield from (f"The database is damaged ({fault}). Restore a backup." for fault in faults)
        return  # It cannot say which files there should be.
    yield from purging.leftovers(workspace)
    for version in versions.list_versions(workspace):
        if version.folder and (files := changed_since_sealing(folder := versions.folder_of(workspace, version))):
            names = ", ".join(files)
            yield f"Version {version.name} has missing or damaged files in {folder}: {names}. Take them from a backup."
    with files_lock(workspace.root), workspace.engine.connect() as db:
        for kind, (column, noun) in _USED_BY.items():
            for sha256, data in stored_files(db, kind, workspace.stores[kind], "Checking", on_progress):
                if data is None:
                    using = column.in_([sha256, *db.scalars(albums.holding([sha256]))])
                    users = db.execute(select(Meme.source, Meme.id).where(using).limit(_NAMED))
                    names = ", ".join(f"{source}:{id}" for source, id in users) or "an earlier revision"
                    yield f"The {noun} {sha256[:12]} of {names} is missing or damaged. Import it again."
