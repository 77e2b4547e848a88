"""The main job, as `test_offline` runs it in a network namespace. strace notes each address that the product tries."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser.server import MEMEAUDIT, launch_chromium

PORT = 8501
PATIENCE_SECONDS = 600
APP = Path(__file__).parents[2] / "app.py"
LIBRARY = """
import pathlib, sys, numpy, memeaudit
from memeaudit.db.vector_index import VectorIndex
VectorIndex(pathlib.Path(sys.argv[1])).put([1], numpy.ones((1, 8)))
"""
PROBE = f"import socket; socket.create_connection(('127.0.0.1', {PORT}))"


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def main(folder):
    own = json.loads((folder / "environment.json").read_text())

    def traced(name, *command):
        tracing = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-s", "0"]
        return subprocess.Popen(
            [*tracing, "-o", folder / f"{name}.trace", *command], env=own, cwd=folder, start_new_session=True
        )

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    assert traced("library", sys.executable, "-c", LIBRARY, folder / "index").wait() == 0
    assert traced("import", *MEMEAUDIT, "import", folder / "first").wait() == 0
    assert traced("score", *MEMEAUDIT, "score").wait() == 0
    server = traced("serve", sys.executable, "-m", "streamlit", "run", APP, f"--server.port={PORT}")
    try:
        wait_for(lambda: subprocess.run([sys.executable, "-S", "-c", PROBE], capture_output=True).returncode == 0)
        assert traced("probe", sys.executable, "-S", "-c", PROBE).wait() == 0
        with sync_playwright() as playwright:
            page, asked = launch_chromium(playwright, windowless=True).new_page(), []
            page.on("request", lambda request: asked.append(request.url))
            page.goto(f"http://127.0.0.1:{PORT}/preferences", timeout=PATIENCE_SECONDS * 1000)
            expect(page.get_by_text("Blind mode")).to_be_visible(timeout=PATIENCE_SECONDS * 1000)
            wait_for(lambda: page.wait_for_timeout(200) or (folder / "worker-is-done").exists())
            (folder / "asked.json").write_text(json.dumps(asked))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
