"""`serve`, `worker` and `demo`."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from memeaudit.interfaces.cli import device_option, workspace_option
from memeaudit.interfaces.cli.common import named_root, plain_errors, say, with_workspace
from memeaudit.interfaces.web import memory
from memeaudit.interfaces.web.welcome import OPEN_BROWSER
from memeaudit.workflows.background.processes import NO_WORKER_VARIABLE, supervised_worker
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.serving.site import HOSTS_VARIABLE, is_loopback
from memeaudit.workflows.storage.locations import VARIABLES
from memeaudit.workflows.team import accounts
from memeaudit.workflows.workspace import ROOT_VARIABLE, Workspace, data_folder

_APP = Path(__file__).resolve().parents[2] / "app.py"
# Enough to read while the worker loads the encoders.
_FIRST_CARDS = 4


def _server_options(command: Callable[..., None]) -> Callable[..., None]:
    host = click.option("--host", default="127.0.0.1", show_default=True, help="Any other address needs a login.")
    port = click.option("--port", type=click.IntRange(1, 65535), help="[default: 8501, or the next free one]")
    return host(port(command))


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise UserError(f"The app cannot be served at {host}, port {port}: {error.strerror}.") from error


@memory.starting()
def _run(workspace: Workspace, host: str, port: int | None, *, open_browser: bool) -> None:
    from streamlit.web import cli as streamlit

    if not is_loopback(host) and not accounts.exist(workspace):
        say("Nobody can log in yet. Make the first admin with: memeaudit users add NAME --role admin")
    os.environ[ROOT_VARIABLE] = str(workspace.root)
    options = [f"--server.address={host}", *([f"--server.port={port}"] if port else [])]
    arguments = ["run", str(_APP), *options, "--", *([OPEN_BROWSER] if open_browser else [])]
    with suppress(click.Abort):  # Ctrl+C is the usual way to stop, and no failure.
        streamlit.main(arguments, prog_name="streamlit", standalone_mode=False)


@click.command()
@_server_options
@click.option("--allow-host", "names", multiple=True, metavar="NAME", help="A name that people reach the server by.")
@click.option("--no-worker", is_flag=True, help="Leave scoring and jobs to `memeaudit worker`.")
@with_workspace
def serve(workspace: Workspace, host: str, port: int | None, names: tuple[str, ...], no_worker: bool) -> None:
    """Serve the app, with its worker."""
    if no_worker:
        os.environ[NO_WORKER_VARIABLE] = "1"
    os.environ[HOSTS_VARIABLE] = ",".join([*names, os.environ.get(HOSTS_VARIABLE, "")])
    _run(workspace, host, port, open_browser=False)


@click.command()
@with_workspace
def worker(workspace: Workspace) -> None:
    """Score, explain and run jobs until stopped. Any number of workers share the work."""
    say(f"A worker is running on the workspace {workspace.root}. Ctrl+C stops it.")
    with suppress(KeyboardInterrupt), supervised_worker(workspace):
        threading.Event().wait()


@click.command()
@_server_options
@workspace_option
@device_option()
def demo(workspace: Path | None, host: str, port: int | None) -> None:
    """Serve a separate workspace that holds the demo memes. It ignores MEMEAUDIT_WORKSPACE and the storage URLs."""
    from memeaudit.workflows.ingest.demo import fill_demo  # It brings the importer, which `serve` need not wait for.
    from memeaudit.workflows.serving import status

    for variable in VARIABLES.values():
        os.environ.pop(variable, None)
    with plain_errors():
        if port:
            _require_free(host, port)  # Streamlit would say so only after the minutes of scoring.
        opened = Workspace(named_root(workspace) or data_folder() / "demo")
        fill_demo(opened)
    if not status.counts(opened)["scored"]:
        # Before the first cards are leased, since those that a person holds keep their places.
        say("The starter is reading the demo memes. That takes a minute or two, and happens only once.")
        scoring = ["score", "--explain", str(_FIRST_CARDS), "--workspace", str(opened.root)]
        if subprocess.call([sys.executable, "-P", "-m", "memeaudit", *scoring]):
            say("You can review without scores meanwhile.")
    _run(opened, host, port, open_browser=sys.stdout.isatty())
