"""Starting the worker and keeping it alive."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workflows.workspace import Workspace

NO_WORKER_VARIABLE = "MEMEAUDIT_NO_WORKER"

Child = subprocess.Popen[bytes]

SOURCE = Path(__file__).resolve().parents[2]
_ENTRY = (
    "import sys; sys.path.insert(0, sys.argv[1]); from workflows.background.worker import main; main(*sys.argv[2:])"
)


def start_worker(workspace: Workspace, *, job_key: int | None = None) -> Child:
    """Start the worker, or a process for one job. It ends when this process does."""
    arguments = [str(SOURCE), str(workspace.root), *([str(job_key)] if job_key else [])]
    # -P keeps the user's current folder off the import path; a process group of its own keeps Ctrl+C away.
    # Not a session: Linux shares the processor equally among those, whatever their niceness.
    command = [sys.executable, "-P", "-c", _ENTRY, *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0)


@contextmanager
def supervised_worker(workspace: Workspace) -> Iterator[None]:
    """Run the worker while the block runs, and start it again whenever it dies."""
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            with start_worker(workspace) as child:
                while not stopping.wait(1) and child.poll() is None:
                    pass

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()
