"""Moving a workspace's database from SQLite to PostgreSQL, and its pictures from its folder to S3."""

from dataclasses import dataclass
from pathlib import Path

from memeaudit.formats.disk import flush
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.maintenance import replacing
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.storage.backup import safety_path, stored_files
from memeaudit.workflows.storage.bucket import BucketStore
from memeaudit.workflows.storage.locations import SETTINGS_FILE, postgresql_url, store_settings
from memeaudit.workflows.workspace import Workspace, opening_lock


@dataclass(frozen=True)
class MoveReport:
    damaged_pictures: int
    replaced: Path | None


def move(
    workspace: Workspace, *, database: str | None = None, pictures: str | None = None, on_progress: OnProgress = silent
) -> MoveReport:
    """Copy, and only then change the settings. Open the workspace anew afterwards."""
    root, source, identity = workspace.root, workspace.locations.database, workspace.holder
    if database and source.get_backend_name() != "sqlite":
        raise UserError("The workspace is already on PostgreSQL. To change servers, back it up and restore it.")
    if pictures and workspace.locations.pictures:
        raise UserError("The pictures are already in S3. To change buckets, back the workspace up and restore it.")
    target = postgresql_url(database) if database else None
    bucket = BucketStore(pictures, lambda: identity) if pictures else None
    with opening_lock(root):
        workspace.engine.dispose()
        replacing.require_unused(source)
        if target:
            replacing.require_empty(target)
        damaged = _copy_pictures(workspace, bucket, on_progress) if bucket else 0
        workspace.engine.dispose()
        if target:
            replacing.fill(target, source=source, on_progress=on_progress)
        store_settings(root, **{name: url for name, url in {"database": database, "pictures": pictures}.items() if url})
        flush([root / SETTINGS_FILE], under=root)
        old = [*(replacing.SQLITE_FILES if target else ()), *(["pictures"] if bucket else ())]
        return MoveReport(damaged, replacing.set_aside(root, old, folder=safety_path(root, "move")))


def _copy_pictures(workspace: Workspace, bucket: BucketStore, on_progress: OnProgress) -> int:
    damaged = 0

    def counted(data: bytes | None) -> bytes | None:
        nonlocal damaged
        damaged += data is None
        return data

    bucket.connect()
    with workspace.engine.connect() as db:
        files = stored_files(db, "pictures", workspace.pictures, "Copying", on_progress)
        bucket.put_all(filter(None, (counted(data) for _, data in files)))
    return damaged
