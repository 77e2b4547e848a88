"""Filling a workspace with the demo memes."""

from pathlib import Path

from memeaudit.workflows import memes
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.ingest.importing import import_path
from memeaudit.workflows.setup.demo import is_demo, mark_as_demo
from memeaudit.workflows.workspace import Workspace

DEMO_FOLDER = Path(__file__).resolve().parents[2] / "assets" / "demo"
SOURCE = "demo"


def fill_demo(workspace: Workspace) -> None:
    """Only the first time, so that what a person does in the demo stays done."""
    if is_demo(workspace):
        return
    if set(memes.source_names(workspace)) - {SOURCE}:
        raise UserError(f"{workspace.root} holds other memes. The demo needs a workspace of its own.")
    import_path(workspace, workspace.owner, DEMO_FOLDER, source=SOURCE)
    mark_as_demo(workspace)
