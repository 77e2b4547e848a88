"""Bringing a backup back, into whichever database and picture store the workspace's settings name."""

import json
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import IO, Any

from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from memeaudit.db import copying, engine, log
from memeaudit.formats import archives
from memeaudit.formats.disk import files_in, flush
from memeaudit.workflows.alerts import destinations
from memeaudit.workflows.connectors import connections
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.maintenance import replacing
from memeaudit.workflows.maintenance.carrying_over import NewerState, carry_over
from memeaudit.workflows.platforms import webhooks
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.storage.backup import ABOUT_FILE, COPY_FILE, FORMAT, copy_mark, safety_path
from memeaudit.workflows.storage.bucket import BucketStore
from memeaudit.workflows.storage.ledger import LEDGER_FILE
from memeaudit.workflows.storage.locations import DATABASE_FILE, Locations, postgresql_url, stored_settings
from memeaudit.workflows.workspace import (
    IDENTITY_FILE,
    OWNER_KEY,
    Workspace,
    identity_in,
    keep_private,
    opening_lock,
    stores_of,
)

# The last three are made from the database, so those of the old one must not meet the new.
_REPLACED = (*replacing.SQLITE_FILES, "ensembles", "jobs", "tasks.db", "search")


@dataclass(frozen=True)
class RestoreReport:
    """`carried_over` says whether the newer database could be read. `to_do` holds sentences for the operator."""

    made_at: datetime
    with_pictures: bool
    replaced: Path | None
    carried_over: bool
    to_do: list[str]


def restore(
    root: Path, file: Path, *, replace: bool = False, take_over: bool = False, on_progress: OnProgress = silent
) -> RestoreReport:
    """The workspace is changed only once the whole backup has been read and found sound.

    Anywhere but over its own workspace, the result is a copy, which sends nothing and shares no pictures in S3,
    unless it is to `take_over`.
    """
    root = root.expanduser().resolve()
    if not replace and any((root / name).exists() for name in (IDENTITY_FILE, *_REPLACED)):
        raise UserError(f"{root} already holds a workspace. Name a new folder with --workspace, or add --replace.")
    on_progress("Checking the backup", 0, 0)
    total, about = archives.verify(file), _about(file)
    keep_private(root)
    with opening_lock(root):
        locations, identity = Locations.of(root), about["identity"]
        in_place = _belongs_to(root, identity)
        if in_place:
            origin, mark, newer = root, copy_mark(root), _newer_state(locations.database, identity)
        else:
            origin = Path(about.get("folder", root))
            mark = about.get("copy", "") if take_over else f" {uuid.uuid4().hex}"
            newer = _newer_state(_database_of(origin), identity) if _belongs_to(origin, identity) else None
        in_folder = locations.database.get_backend_name() == "sqlite"
        overwrite = in_place and newer is not None
        (replacing.require_unused if in_folder or overwrite else replacing.require_empty)(locations.database)
        staging, aside = root / replacing.STAGING, safety_path(root, "restore")
        shutil.rmtree(staging, ignore_errors=True)
        try:
            _unpack(_counted(file, total, on_progress), root, staging, locations, identity + mark)
            (staging / IDENTITY_FILE).write_text(identity)
            (staging / COPY_FILE).write_text(mark)
            (staging / LEDGER_FILE).touch()
            if _belongs_to(origin, identity) and (origin / LEDGER_FILE).exists():
                shutil.copyfile(origin / LEDGER_FILE, staging / LEDGER_FILE)
            on_progress("Carrying over erasures and access", 0, 0)
            _bring_up_to_date(Workspace(staging, in_place_of=root), newer, about, sending=in_place or take_over)
            flush(files_in(staging), under=root)
            if not in_folder:
                _fill(locations.database, staging, aside if overwrite else None, on_progress)
            old = [*_REPLACED, "tasks.db-wal", "tasks.db-shm", *(() if in_place else [LEDGER_FILE])]
            replaced = replacing.set_aside(root, old, folder=aside)
            # The database comes last: until then the workspace refuses to open, as a used one without a database.
            for name in (IDENTITY_FILE, COPY_FILE, LEDGER_FILE, "ensembles", *([DATABASE_FILE] if in_folder else [])):
                if (staging / name).exists():
                    (staging / name).replace(root / name)
            flush([root / IDENTITY_FILE], under=root)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    workspace = Workspace(root)
    if replaced:
        workspace.encrypt_safety_copies()
    to_do = webhooks.to_do(workspace) + destinations.to_do(workspace) + connections.to_do(workspace)
    workspace.engine.dispose()
    return RestoreReport(
        datetime.fromisoformat(about["made_at"]), about["pictures"], replaced, newer is not None, to_do
    )


def _belongs_to(folder: Path, identity: str) -> bool:
    try:
        return (folder / IDENTITY_FILE).read_bytes() == identity.encode()
    except OSError:
        return False


def _database_of(folder: Path) -> URL:
    """By its own settings alone, as the variables speak of the workspace that is being restored."""
    url = stored_settings(folder).get("database")
    return postgresql_url(url) if url else engine.sqlite_url(folder / DATABASE_FILE)


def _newer_state(database: URL, identity: str) -> NewerState | None:
    """None if the database is gone, ruined or another workspace's."""
    if database.get_backend_name() == "sqlite" and not Path(str(database.database)).exists():
        return None
    try:
        with engine.opened(database) as opened, opened.connect() as db:
            return NewerState.read(db) if identity_in(db) == identity else None
    except SQLAlchemyError:
        return None


def _bring_up_to_date(staged: Workspace, newer: NewerState | None, about: dict[str, Any], *, sending: bool) -> None:
    try:
        carry_over(staged, newer, made_at=datetime.fromisoformat(about["made_at"]), sending=sending)
        with staged.write() as db:
            log.record(db, OWNER_KEY, "workspace.restored", made_at=about["made_at"])
    finally:
        staged.engine.dispose()


def _fill(database: URL, staging: Path, aside: Path | None, on_progress: OnProgress) -> None:
    """With `aside`, the database is not empty, and its rows are first saved in that folder."""
    if aside:
        aside.mkdir(parents=True)
        with engine.opened(database) as old:
            copying.copy_to_file(old, aside / DATABASE_FILE, on_progress)
        flush(files_in(aside), under=staging.parent)
    replacing.fill(
        database, source=engine.sqlite_url(staging / DATABASE_FILE), on_progress=on_progress, replace=bool(aside)
    )


def _about(file: Path) -> dict[str, Any]:
    about = next((json.load(content) for name, content in archives.entries(file) if name == ABOUT_FILE), None)
    if not about or about["format"] > FORMAT or about["migration"] > engine.LATEST_MIGRATION:
        raise UserError(f"A newer release of memeaudit wrote {file}. Upgrade to restore it.")
    return about


def _counted(file: Path, total: int, on_progress: OnProgress) -> Iterator[tuple[str, IO[bytes]]]:
    for done, entry in enumerate(archives.entries(file), 1):
        yield entry
        on_progress("Restoring files", done, total)


def _unpack(
    entries: Iterator[tuple[str, IO[bytes]]], root: Path, staging: Path, locations: Locations, holder: str
) -> None:
    stores = stores_of(root, locations, lambda: holder)
    if isinstance(bucket := stores["pictures"], BucketStore):
        bucket.connect()  # Also for a backup without pictures.
    for kind, group in groupby(entries, key=lambda entry: entry[0].partition("/")[0]):
        if kind in stores:
            stores[kind].put_all(content.read() for _, content in group)
            continue
        for name, content in group:
            archives.extract(content, staging / name)
