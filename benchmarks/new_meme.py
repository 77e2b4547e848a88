"""From a new picture to an explained card, through a running server: against an earlier release, and under load.

    python -m benchmarks.new_meme DATA EARLIER [one-by-one] [under-load] [--memes N]

DATA holds multi3hate and harm-c. EARLIER is a checkout of release 0.1.0. It is run with this Python, and needs `huey`.
"""

import argparse
import base64
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import requests
from playwright.sync_api import sync_playwright

from benchmarks.reading import rows
from memeaudit.formats.datasets import MemeRecord
from memeaudit.workflows.ingest import store_meme
from memeaudit.workflows.worker.catching_up import catch_up
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import LAPTOP, MEMEAUDIT, Server, launch_chromium

BACKLOG, QUEUED, DECISIONS, SECONDS_APART = 10_000, 60, 40, 2.0
SETTING_UP_SECONDS, WARM_UP_SECONDS, REPORTED = 30, 15, 5
EXPLAINED = ".ma-modalities"
_PATIENCE_SECONDS = 600


class Platform:
    def __init__(self, url: str, token: str) -> None:
        self.page, self._api, self._session = url, f"{url}/api/v1", requests.Session()
        self._session.headers["Authorization"] = f"Bearer {token}"

    def submit(self, meme: dict[str, object]) -> None:
        self._session.post(f"{self._api}/memes", json=meme).raise_for_status()

    def wait_for(self, route: str, done: Callable[[requests.Response], object]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done(self._session.get(f"{self._api}/{route}")):
            assert time.monotonic() < deadline, f"No answer at {route}."
            time.sleep(0.1)

    def seconds_until(self, route: str, done: Callable[[requests.Response], object], file: Path, **more: int) -> float:
        """Submit a picture with no caption, and ask until the answer is there."""
        start = time.monotonic()
        self.submit({"id": file.name, "picture": base64.b64encode(file.read_bytes()).decode(), **more})
        self.wait_for(f"{route}/{file.name}", done)
        return time.monotonic() - start

    def explained(self, file: Path) -> float:
        return self.seconds_until("explanations", lambda answer: answer.status_code == 200, file)

    def scored(self, file: Path, **more: int) -> float:
        return self.seconds_until("memes", lambda answer: answer.json()["score"] is not None, file, **more)


@contextmanager
def serving(root: Path, earlier: Path | None = None) -> Iterator[Platform]:
    # Both releases get the same setting, so that only their code differs.
    env = {"OMP_WAIT_POLICY": "PASSIVE"}
    program = [sys.executable, str(earlier / "launch.py")] if earlier else MEMEAUDIT
    adding = [*program, "tokens", "add", "forum", "--rate", "6000", "--workspace", str(root)]
    token = subprocess.check_output(adding, env=os.environ | env, text=True).strip()
    server = Server(root, env=env)
    server.command[: len(MEMEAUDIT)] = program
    with server:
        yield Platform(server.url, token)


def one_by_one(scratch: Path, earlier: Path, files: Sequence[Path]) -> None:
    """The first picture loads the encoders and sets the workspace up, and is not counted."""
    times = {}
    for name, checkout in (("earlier", earlier), ("today", None)):
        with serving(scratch / name, checkout) as platform:
            platform.explained(files[0])
            time.sleep(SETTING_UP_SECONDS)
            times[name] = [platform.explained(file) for file in files[1:]]
        print(f"{name}: mean {statistics.mean(times[name]):.2f} s, median {statistics.median(times[name]):.2f} s")
    print(f"a picture to its score and explanation: {sum(times['earlier']) / sum(times['today']):.1f}x as fast")


def under_load(scratch: Path, data: Path, files: Sequence[Path]) -> None:
    """The queue is scored but not explained, and the backlog is neither."""
    workspace, memes = Workspace(scratch / "busy"), rows(data / "harm-c/train.jsonl")

    def store(number: int, caption: str) -> None:
        picture = (data / "harm-c/images" / memes[number % len(memes)]["image"]).read_bytes()
        store_meme(workspace, workspace.owner, "harm-c", MemeRecord(str(number), caption, picture))

    for number in range(QUEUED):
        store(number, memes[number]["text"])
    catch_up(workspace)
    for number in range(QUEUED, QUEUED + BACKLOG):
        store(number, f"{memes[number % len(memes)]['text']} {number}")
    with serving(workspace.root) as platform, sync_playwright() as playwright:
        page, explained = launch_chromium(playwright).new_page(viewport=LAPTOP), 0
        page.goto(platform.page)
        page.wait_for_selector(f".ma-current {EXPLAINED}", timeout=1000 * _PATIENCE_SECONDS)
        time.sleep(WARM_UP_SECONDS)
        start = time.monotonic()
        for number in range(DECISIONS):
            time.sleep(max(0, start + number * SECONDS_APART - time.monotonic()))
            page.keyboard.press("n")
            page.wait_for_timeout(100)
            explained += page.locator(f".ma-current {EXPLAINED}").count() > 0
        print(f"cards that had their explanation when shown: {explained} of {DECISIONS}")
        waits = [platform.scored(file, reports=1) for file in files[:REPORTED]]
    with serving(scratch / "idle") as platform:
        platform.scored(files[-1])
        time.sleep(SETTING_UP_SECONDS)
        alone = [platform.scored(file, reports=1) for file in files[:REPORTED]]
    print(f"a reported meme behind {BACKLOG:,}: at most {max(waits) / statistics.mean(alone):.1f} memes' time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("measures", nargs="*", default=["one-by-one", "under-load"])
    parser.add_argument("--memes", type=int, default=12)
    options = parser.parse_args()
    memes = random.Random(0).sample(rows(options.data / "multi3hate/memes.jsonl"), options.memes + 1)
    files = [options.data / "multi3hate" / meme["img"] for meme in memes]
    with tempfile.TemporaryDirectory() as scratch:
        if "one-by-one" in options.measures:
            one_by_one(Path(scratch), options.earlier.resolve(), files)
        if "under-load" in options.measures:
            under_load(Path(scratch), options.data, files)


if __name__ == "__main__":
    main()
