"""The workspace's versions: registering one, and describing them."""

import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Any

from memeaudit.db.tables.versions import Version, VersionKind
from memeaudit.formats.disk import flush, seal
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.errors import DeviceUnavailable, ModelError
from memeaudit.model.storage.manifest import MANIFEST_FILE, OUT_OF_FOLD_CATEGORIES_FILE, OUT_OF_FOLD_FILE, read_manifest
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import versions
from memeaudit.workflows.models.loading import open_plugin
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.workspace import Workspace


def register(
    workspace: Workspace, user: Person, finished: Path, kind: VersionKind, *, name: str | None, about: dict[str, Any]
) -> Version:
    """Move a finished folder inside `ensembles` to its lasting place, and list it."""
    folder, model = uuid.uuid4().hex[:12], EnsembleModel(finished, workspace.features)
    seal(finished)
    with workspace.write() as db:
        version = versions.add(
            db, user, kind, folder=folder, threshold=model.threshold, abilities=model.abilities, name=name, about=about
        )
        finished.rename(workspace.ensembles / folder)
        flush([workspace.ensembles / folder / MANIFEST_FILE], under=workspace.ensembles)
    return version


def add_plugin(workspace: Workspace, user: Person, plugin: str, *, name: str) -> Version:
    """Make a version of the `Model` that an installed package offers under this entry point."""
    require(user, Permission.ADMINISTER)
    model, about = open_plugin(plugin), {"plugin": plugin}
    declared: dict[str, Any] = {"threshold": model.threshold, "abilities": model.abilities}
    with workspace.write() as db:
        return versions.add(db, user, VersionKind.PLUGIN, folder=None, name=name, about=about, **declared)


def import_version(workspace: Workspace, user: Person, path: Path, *, name: str | None = None) -> Version:
    """`path` is the first paper's checkpoints, or a version's folder from another workspace. This imports torch."""
    from memeaudit.model.ensembles.checkpoints import import_checkpoints

    require(user, Permission.TRAIN)
    with workspace.read() as db:
        versions.check_name(db, name)
    with tempfile.TemporaryDirectory(dir=workspace.ensembles, prefix="importing-") as staging:
        folder = Path(staging) / "version"
        if (path / MANIFEST_FILE).is_file():
            _copy_version(path, folder)
            kind, known = VersionKind.TRAINED, not read_manifest(folder).needs_regions
        else:
            import_checkpoints(path, folder)
            kind, known = VersionKind.CHECKPOINTS, False
        return register(
            workspace, user, folder, kind, name=name, about={"imported": True, "training_data_known": known}
        )


def _copy_version(source: Path, target: Path) -> None:
    from memeaudit.model.networks.ensemble import Ensemble

    read_manifest(source)
    # The out-of-fold scores are listed by another workspace's keys.
    for file in [*source.rglob("*.json"), *source.rglob("*.safetensors")]:
        if file.name not in (OUT_OF_FOLD_FILE, OUT_OF_FOLD_CATEGORIES_FILE):
            copy = target / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    try:
        Ensemble(target)
    except DeviceUnavailable:
        raise
    except Exception as error:  # Missing and cut files fail in many ways, deep inside torch.
        raise ModelError(f"{source} is not a whole version: some of its weights are missing or damaged.") from error


def request_import(workspace: Workspace, user: Person, files: dict[str, bytes], *, name: str | None = None) -> int:
    """Have a process of its own import uploaded checkpoints, given by file name. Returns the job's key."""
    require(user, Permission.TRAIN)
    if not any(file_name.endswith(".pt") for file_name in files):
        raise UserError("Choose at least one .pt file.")
    with workspace.read() as db:
        versions.check_name(db, name)
    upload = Path(tempfile.mkdtemp(dir=workspace.ensembles, prefix="upload-"))
    for file_name, content in files.items():
        (upload / Path(file_name).name).write_bytes(content)
    return jobs.submit(workspace, user, import_job, title="Importing", own_process=True, upload=upload.name, name=name)


def import_job(context: jobs.JobContext, upload: str, name: str | None) -> dict[str, Any]:
    folder = context.workspace.ensembles / upload
    try:
        return {"version": import_version(context.workspace, context.user, folder, name=name).name}
    except ModelError as error:
        raise ModelError(str(error).replace(str(folder), "The upload")) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def describe(workspace: Workspace, user: Person) -> list[dict[str, Any]]:
    """Every version, newest first, with its data, settings, seed and its own run's figures."""
    require(user, Permission.TRAIN)
    active = versions.find(workspace)
    return [_described(workspace, each, each.key == active.key) for each in versions.list_versions(workspace)]


def _outside_family(version: Version) -> str | None:
    if version.is_metered:
        return f"{version.about['server']['model']} on a server"
    return "Python function" if version.is_external else None


def _described(workspace: Workspace, version: Version, active: bool) -> dict[str, Any]:
    folder = versions.folder_of(workspace, version) if version.folder else None
    manifest = read_manifest(folder) if folder else None
    return {
        "name": version.name,
        "active": active,
        "kind": str(version.kind),
        "created_at": version.created_at,
        "threshold": version.threshold,
        "folder": folder,
        "abilities": version.abilities,
        "family": manifest.family if manifest else _outside_family(version),
        "members": manifest and manifest.members,
        "start_only": bool(manifest and manifest.start_only),
        "needs_regions": bool(manifest and manifest.needs_regions),
        "categories": manifest.categories if manifest else [],
        "auxiliary_texts": manifest.data.get("auxiliary_texts", 0) if manifest else 0,
        "seed": manifest and manifest.seed,
        "settings": manifest.recipe if manifest else {},
        "trained_on": manifest and manifest.data.get("memes"),
        "metrics": manifest.metrics if manifest else {},
        **{name: version.about[name] for name in ("function", "server") if name in version.about},
        **{name: version.about.get(name) for name in ("base", "combined", "preset", "labels", "snapshot", "data")},
    }
