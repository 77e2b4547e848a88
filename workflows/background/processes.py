"""The worker's process, and short-lived ones for heavy work. Each ends when the process that started it does."""

import logging
import multiprocessing
import os
import pkgutil
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path

from memeaudit.workflows.background import logs
from memeaudit.workflows.workspace import Workspace

NO_WORKER_VARIABLE = "MEMEAUDIT_NO_WORKER"

_spawn = multiprocessing.get_context("spawn")
os.environ.setdefault("PYTHONSAFEPATH", "1")  # Keeps the user's current folder off a child's import path.


def _exit_with(parent: BaseProcess) -> None:
    parent.join()
    os._exit(0)


def _prepare_child() -> None:
    logs.configure()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Otherwise torch's idle threads spin.
    threading.Thread(target=_exit_with, args=(multiprocessing.parent_process(),), daemon=True).start()
    if hasattr(os, "nice"):
        os.setpriority(os.PRIO_PROCESS, 0, max(os.nice(0), 5))  # People at the review desk come first.


def _on_workspace[Result](function: Callable[..., Result], root: Path, *arguments: object) -> Result:
    return function(Workspace(root), *arguments)


def call[Result](function: Callable[..., Result], workspace: Workspace, *arguments: object) -> Result:
    """`function(workspace, *arguments)` in a new process, which takes its memory with it when it ends."""
    with ProcessPoolExecutor(1, _spawn, _prepare_child) as pool:
        return pool.submit(_on_workspace, function, workspace.root, *arguments).result()


def _be_the_worker(root: Path) -> None:
    _prepare_child()
    try:
        # Looked up by name, so that the web process never imports the worker.
        pkgutil.resolve_name("memeaudit.workflows.worker.resident:Worker")(Workspace(root)).serve()
    except Exception:
        logging.exception("The worker failed")
    os._exit(1)  # Its other threads must not keep it alive.


@contextmanager
def supervised_worker(workspace: Workspace) -> Iterator[None]:
    """Run the worker while the block runs, and start it again whenever it dies."""
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            child = _spawn.Process(target=_be_the_worker, args=(workspace.root,))
            child.start()
            while not stopping.wait(1) and child.is_alive():
                pass
            child.kill()
            child.join()

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()
