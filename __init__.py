"""Score memes for hate, explain each score, review them as a team and retrain on the decisions."""

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memeaudit.interfaces.python.client import WorkspaceClient


def open(folder: str | os.PathLike[str], *, create: bool = False) -> WorkspaceClient:
    """Open a workspace from Python. Without `create` it must exist, so that a mistyped path makes no empty one."""
    # Imported here, so that importing the package stays quick.
    from memeaudit.interfaces.python.client import WorkspaceClient

    return WorkspaceClient(folder, create=create)


def _switch_telemetry_off() -> None:
    """For this process and those that it starts. Streamlit's switch is in .streamlit/config.toml."""
    os.environ.update(
        ORT_DISABLE_TELEMETRY="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_XET_TELEMETRY_ENABLED="0",  # Hugging Face's download client, of which Lance has a copy.
    )
    # A notebook may have imported these before memeaudit.
    if hub := sys.modules.get("huggingface_hub.constants"):
        vars(hub)["HF_HUB_DISABLE_TELEMETRY"] = True
    if runtime := sys.modules.get("onnxruntime"):
        runtime.disable_telemetry_events()


# Every way in passes here first, and the libraries read their switches when they are imported.
_switch_telemetry_off()
