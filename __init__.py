"""Score memes for hate, explain each score, review them as a team and retrain on the decisions."""

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memeaudit.interfaces.python.client import WorkspaceClient

_DAY = 86_400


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


def _bound_hub_timeout() -> None:
    """A huge timeout is the usual way to say "wait for ever", but the hub's HTTP client overflows on it."""
    if (seconds := os.environ.get("HF_HUB_ETAG_TIMEOUT", "")).isdecimal() and int(seconds) > _DAY:
        os.environ["HF_HUB_ETAG_TIMEOUT"] = str(_DAY)
        if hub := sys.modules.get("huggingface_hub.constants"):
            vars(hub)["HF_HUB_ETAG_TIMEOUT"] = _DAY


# Every way in passes here first, and the libraries read their switches when they are imported.
_switch_telemetry_off()
_bound_hub_timeout()
