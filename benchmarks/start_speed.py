"""How soon the command line answers and the first card shows, as ratios within one run.

python -m benchmarks.start_speed
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from memeaudit.workflows.ingest.demo import fill_demo
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import LAPTOP, MEMEAUDIT, Server, launch_chromium

RUNS = 5


def seconds_to_run(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def seconds_to_paint(browser: Browser, server: Server, selector: str) -> float:
    page = browser.new_page(viewport=LAPTOP)
    start = time.perf_counter()
    with server:
        page.goto(server.url)
        page.wait_for_selector(selector)
        seconds = time.perf_counter() - start
    page.close()
    return seconds


def compare(measures: dict[str, Callable[[], float]]) -> None:
    """The first is the yardstick. They take turns, after one round that warms the caches."""
    rounds = [[measure() for measure in measures.values()] for _ in range(RUNS + 1)][1:]
    medians = [median(column) for column in zip(*rounds, strict=True)]
    for title, seconds in zip(measures, medians, strict=True):
        print(f"{title:32} {seconds:5.2f} s  {seconds / medians[0]:.2f}x")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        root, bare_app = Path(scratch) / "workspace", Path(scratch) / "bare.py"
        fill_demo(Workspace(root))
        compare(
            {
                "python -c 'import torch'": partial(seconds_to_run, "-c", "import torch"),
                "memeaudit --help": partial(seconds_to_run, *MEMEAUDIT[1:], "--help"),
                "memeaudit status": partial(seconds_to_run, *MEMEAUDIT[1:], "status", "--workspace", root),
            }
        )
        bare_app.write_text("import streamlit as st; st.title('Painted')")
        bare = Server(root)
        options = ["--server.headless=true", "--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
        bare.command = [sys.executable, "-m", "streamlit", "run", bare_app, f"--server.port={bare.port}", *options]
        paint = partial(seconds_to_paint, launch_chromium(playwright))
        compare(
            {
                "a one-line Streamlit app": partial(paint, bare, "h1"),
                "serve, to the first card": partial(paint, Server(root), ".ma-current img"),
            }
        )


if __name__ == "__main__":
    main()
