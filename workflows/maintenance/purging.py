"""Taking erased memes out of all that was made from them: indexes, trained versions, exports and safety copies."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from filelock import Timeout
from sqlalchemy import Connection, func, select, update

from memeaudit.db import copying, engine, erasing, settings, text_index
from memeaudit.db.tables import all_tables
from memeaudit.db.tables.memes import Meme, Removal
from memeaudit.db.tables.versions import Version
from memeaudit.formats.disk import reseal
from memeaudit.model.api.inputs import MemeInput, in_slices
from memeaudit.model.errors import ModelError
from memeaudit.model.storage.feature_cache import FeatureCache
from memeaudit.model.storage.manifest import NEIGHBOURS_FILE, TRAINED_ON_FILE
from memeaudit.model.training.forgetting import forget_landmarks
from memeaudit.workflows.background import jobs
from memeaudit.workflows.ingest.uploads import forget_uploads
from memeaudit.workflows.maintenance.replacing import STAGING
from memeaudit.workflows.models import loading, versions
from memeaudit.workflows.rules import visibility
from memeaudit.workflows.similar import vector_store
from memeaudit.workflows.storage import ledger, safety_copies
from memeaudit.workflows.storage.backup import ABOUT_FILE
from memeaudit.workflows.storage.store import FolderStore
from memeaudit.workflows.workspace import Workspace, identity_in

_SETTINGS = "erasure"
_READER = (
    "Another program is still reading the database as it was, so the erased text is not yet overwritten. "
    "The worker finishes that once the reader has ended, and so does: memeaudit erase --finish"
)
_purges_seen: dict[Path, int] = {}


def emptied_columns() -> dict[str, Any]:
    visibility.erase_content(meme := Meme())
    return {name: value for name, value in vars(meme).items() if name in Meme.__table__.c}


def inputs_of(freed: erasing.Freed) -> list[MemeInput]:
    return [MemeInput(form.caption, form.picture_sha256, post=form.post) for form in freed.forms]


def delete_files(workspace: Workspace, freed: erasing.Freed) -> None:
    for model_input in inputs_of(freed):
        FeatureCache(workspace.features).forget(model_input)
    for sha256 in freed.pictures:
        workspace.pictures.delete(sha256)
    for sha256 in freed.regions:
        workspace.regions.delete(sha256)


def _state(workspace: Workspace) -> dict[str, Any]:
    with workspace.read() as db:
        return settings.get(db, _SETTINGS)


def _note(workspace: Workspace, **changes: Any) -> None:
    with workspace.write() as db:
        settings.put(db, _SETTINGS, settings.get(db, _SETTINGS) | changes)


def leftovers(workspace: Workspace) -> list[str]:
    """One sentence for each place where erased memes may still be, with what to do about it."""
    state = _state(workspace)
    damaged = [path for name in state.get("damaged", ()) if (path := workspace.root / name).exists()]
    found = [f"{path} could not be read or rewritten, and may hold erased memes. Delete it." for path in damaged]
    return [_READER] * state.get("old_rows", False) + found


def purge_copies(workspace: Workspace) -> None:
    """The worker calls this all the time, for an erasure that was cut short or held up, and for new versions."""
    erased, state = vector_store.ALL.unfiled & (Meme.removed == Removal.ERASED), _state(workspace)
    with workspace.read() as db:
        memes = db.execute(select(Meme.key, Meme.source, Meme.id).where(erased)).all()
        newest = db.scalar(select(func.max(Version.key)))
    # A run that began before an erasure brings the meme back in its version.
    if memes or (state and state["version"] != newest):
        damaged = _purge_files(workspace, [(meme.source, meme.id) for meme in memes])
        names = {*state.get("damaged", ()), *(path.relative_to(workspace.root).as_posix() for path in damaged)}
        _note(workspace, version=newest, damaged=sorted(names), purges=state.get("purges", 0) + 1)
    if memes:
        forget_uploads(workspace)
        shutil.rmtree(workspace.root / STAGING, ignore_errors=True)  # A killed restore leaves it.
        jobs.forget_finished(workspace, older_than=timedelta(0))
        vector_store.purge(workspace, [meme.key for meme in memes])
        more, first = True, True
        while more:
            with workspace.write() as db:
                more, first = text_index.purge_a_slice(db, first=first), False
        _note(workspace, old_rows=True)
        with workspace.write() as db:
            db.execute(update(Meme).where(erased).values(vector_unfiled=False))
    state = _state(workspace)
    if state.get("old_rows") and engine.drop_old_rows(workspace.engine):
        _note(workspace, old_rows=False)
    if _purges_seen.get(workspace.root, 0) != state.get("purges", 0):
        _purges_seen[workspace.root] = state.get("purges", 0)
        loading.unload_all()  # Loaded models hold the old landmarks.


def _purge_files(workspace: Workspace, names: Collection[tuple[str, str]]) -> list[Path]:
    """Returns the versions and safety copies that could not be rewritten."""
    fingerprints, damaged = ledger.read(workspace.root).fingerprints, []

    def purge_copy(folder: Path) -> bool:
        for derived in ("jobs", "search"):
            shutil.rmtree(folder / derived, ignore_errors=True)
        changed = safety_copies.edit_database(folder, partial(_purge_database, workspace, folder, names, fingerprints))
        rewritten, failed = _purge_versions(folder / "ensembles", fingerprints)
        if failed:
            raise OSError
        return _purge_moved_pictures(workspace, folder) | changed | rewritten

    if names:
        damaged += safety_copies.edit_each(workspace.root, purge_copy)
    with suppress(Timeout), versions.training_lock(workspace).acquire(timeout=0):
        for file in workspace.ensembles.glob(f"{versions.UNFINISHED}/*/{NEIGHBOURS_FILE}"):
            if not file.with_name(TRAINED_ON_FILE).exists():
                file.unlink()  # A run that resumes fits it anew.
    return damaged + _purge_versions(workspace.ensembles, fingerprints)[1]


def _purge_versions(ensembles: Path, fingerprints: set[str]) -> tuple[bool, list[Path]]:
    """Whether any was trained on these memes, and the files of those that are damaged."""
    changed, damaged = False, []
    for file in sorted(ensembles.rglob(NEIGHBOURS_FILE)):
        if file.is_relative_to(ensembles / versions.UNFINISHED) and not file.with_name(TRAINED_ON_FILE).exists():
            continue
        try:
            if forget_landmarks(file.parent, fingerprints):
                reseal(file, under=ensembles)
                changed = True
        except ModelError, OSError:
            damaged.append(file)
    return changed, damaged


def _purge_database(
    workspace: Workspace, folder: Path, names: Collection[tuple[str, str]], fingerprints: set[str], db: Connection
) -> bool:
    """Adds to `fingerprints`, since the copy may know revisions that a restore has undone."""
    tables, changed = {table.name: table for table in copying.data_tables(db)}, False
    if identity_in(db) != workspace.identity:
        return False
    memes = tables["memes"].c
    for some in in_slices(sorted(names), 100):
        alike = select(memes.key, memes.source, memes.id).where(memes.id.in_([id for _, id in some]))
        rows = db.execute(alike.where(memes.removed.is_distinct_from(Removal.ERASED.value)))
        if keys := [row.key for row in rows if (row.source, row.id) in some]:
            freed, changed = erasing.erase_rows(db, tables, keys, emptied_columns()), True
            fingerprints.update(each.fingerprint for each in inputs_of(freed))
            for kind, hashes in (("pictures", freed.pictures), ("regions", freed.regions)):
                for sha256 in hashes:
                    (folder / kind / sha256).unlink(missing_ok=True)  # As a backup's file lays them out.
            with workspace.write() as live:  # A replaced database's files stay among the workspace's.
                still = partial(erasing.unused, live.connection(), all_tables().tables)
                freed.pictures, freed.regions = (
                    still("picture_sha256", freed.pictures),
                    still("regions_sha256", freed.regions),
                )
                delete_files(workspace, freed)
    return changed


def _purge_moved_pictures(workspace: Workspace, folder: Path) -> bool:
    """A move to S3 sets the pictures aside without their database."""
    if not (folder / "pictures").is_dir() or (folder / ABOUT_FILE).exists():
        return False
    with workspace.read() as db:
        for some in in_slices([file.name for file in folder.glob("pictures/*/*")], 500):
            for name in erasing.unused(db.connection(), all_tables().tables, "picture_sha256", set(some)):
                FolderStore(folder / "pictures").delete(name)
    return True
