"""Real processes that start in a moment, because they are forks of one that has imported the libraries."""

import os
from multiprocessing import context, forkserver
from pathlib import Path

from memeaudit.interfaces.cli import cli
from memeaudit.workflows.background import processes
from tests.browser.server import MEMEAUDIT, Server

_LOG_VARIABLE = "FORK_LOG"


class _Fork(context.ForkServerProcess):
    """It has its parent's environment, and the workers and jobs that it starts are forks too."""

    def start(self, **variables):
        forkserver.ensure_running()
        self._environment = os.environ | variables
        self._way_in = {
            name: getattr(forkserver._forkserver, name) for name in ("_forkserver_address", "_forkserver_authkey")
        }
        super().start()

    def run(self):
        os.environ.clear()
        os.environ.update(self._environment)
        # Otherwise it would start a fork server of its own.
        vars(forkserver._forkserver).update(self._way_in, ensure_running=lambda: None)
        forkserver.ensure_running = lambda: None
        processes._spawn = forks
        os.setpriority = lambda *_: None  # A worker that gave way to other tests would keep its own test waiting.
        if log := os.environ.get(_LOG_VARIABLE):
            with Path(log).open("ab") as file:
                os.dup2(file.fileno(), 1)
                os.dup2(file.fileno(), 2)
        super().run()


class _Forks(context.ForkServerContext):
    Process = _Fork


forks = _Forks()
forks.set_forkserver_preload(["tests.preloaded"])


def _run_command(arguments):
    cli.main(arguments, prog_name="memeaudit")


class ForkedServer(Server):
    """For tests of what a server does. Those of how it starts, or of what it reads on import, need a `Server`."""

    def _launch(self):
        self.process = forks.Process(target=_run_command, args=([*map(str, self.command[len(MEMEAUDIT) :])],))
        self.process.start(**{_LOG_VARIABLE: str(self.log)})

    def _is_running(self):
        return self.process.is_alive()

    def stop(self):
        self.process.kill()
        self.process.join()
