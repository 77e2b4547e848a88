"""A real server and a real browser, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

MEMEAUDIT = [sys.executable, "-P", "-m", "memeaudit"]
LAPTOP = {"width": 1366, "height": 768}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def launch_chromium(playwright, *, windowless=False):
    """The `windowless` build, where it is installed, opens a page for half the processor time."""
    names = ["chromium-headless-shell"] * windowless + ["chromium", "chromium-browser"]
    path = next(filter(None, map(shutil.which, names)), None)
    return playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-gpu"])


class Server:
    """`memeaudit serve` on a workspace's folder, with its worker."""

    def __init__(self, root, *options, command="serve", env=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = Path(f"{root}-server.log")
        self.command = [*MEMEAUDIT, command, "--workspace", root, "--port", str(self.port), *options]
        self._env = os.environ | (env or {})

    def _launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=self._env)

    def _is_running(self):
        return self.process.poll() is None

    def start(self):
        self.log.touch()
        self._launch()
        deadline = time.monotonic() + 120
        while self._is_running() and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=1):
                return self
            time.sleep(0.1)
        raise RuntimeError(f"The server did not start:\n{self.log.read_text()}")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
