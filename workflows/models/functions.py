"""Making a version of a user's Python function. Only the command line and Python call this, and never a page."""

import shutil
from dataclasses import asdict
from pathlib import Path

from memeaudit.db import log
from memeaudit.db.tables.versions import Version, VersionKind
from memeaudit.model.external.function import DEFAULT_TIMEOUT, FunctionModel, FunctionSpec
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import approvals, external, versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.storage.store import hash_of
from memeaudit.workflows.workspace import Workspace

__all__ = ["DEFAULT_TIMEOUT"]


def add_function(
    workspace: Workspace,
    user: Person,
    target: str,
    *,
    name: str,
    interpreter: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    whole_text: bool = False,
) -> Version:
    """`target` is FILE:FUNCTION. The version keeps the file as it is now, once that has scored a trial meme."""
    require(user, Permission.ADMINISTER)
    with workspace.read() as db:
        versions.check_name(db, name)
    path, _, function = target.rpartition(":")
    if not (path and function.isidentifier()):
        raise UserError(f"{target!r} must name a file and a function in it, such as my_model.py:predict.")
    file = Path(path).expanduser().resolve()
    source = _read(file)
    spec = FunctionSpec(str(file), function, hash_of(source), interpreter and _found(interpreter), timeout, whole_text)
    model, about = FunctionModel(spec, source), {"function": asdict(spec)}
    model.predict([external.probe()])
    approvals.grant(workspace, about["function"], {"source": source.hex()})
    with workspace.write() as db:
        return versions.add(
            db, user, VersionKind.PLUGIN, folder=None, threshold=0.5, abilities=model.abilities, name=name, about=about
        )


def disclosure(version: Version) -> str:
    spec = FunctionSpec(**version.about["function"])
    return f"This runs the function {spec.name} of {spec.file}, with {spec.interpreter or 'this Python'}."


def approve(workspace: Workspace, user: Person, version: Version) -> None:
    """Let a restored version run again. Its file must be where it was, and unchanged."""
    require(user, Permission.ADMINISTER)
    spec = FunctionSpec(**version.about["function"])
    kept = approvals.terms_of(workspace, version.about["function"], lapsed_too=True)
    source = bytes.fromhex(kept["source"]) if kept else _read(Path(spec.file))
    if hash_of(source) != spec.sha256:
        raise UserError(f"{spec.file} has changed since version {version.name} was made. Add it as a new version.")
    approvals.grant(workspace, version.about["function"], {"source": source.hex()})
    with workspace.write() as db:
        log.record(db, user.key, "version.approved", version=version.name)


def _read(file: Path) -> bytes:
    if not file.is_file():
        raise UserError(f"There is no file {file}.")
    return file.read_bytes()


def _found(interpreter: str) -> str:
    if not (path := shutil.which(Path(interpreter).expanduser() if "~" in interpreter else interpreter)):
        raise UserError(f"There is no program {interpreter}.")
    return str(Path(path).absolute())  # Not resolved: a virtual environment's Python is a link out of it.
