"""What a person waits for through each interface: on small and large memes, and on small and large workspaces.

    python -m benchmarks.interfaces FOLDER [memes] [workspaces]

FOLDER keeps the made-up workspaces between runs.
"""

import argparse
import base64
import itertools
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from playwright.sync_api import Page, sync_playwright

import memeaudit
from benchmarks import made_up
from benchmarks.import_speed import seconds
from benchmarks.new_meme import EXPLAINED, SETTING_UP_SECONDS, Platform, serving
from benchmarks.scale import Times
from memeaudit.workflows.audit.hiding_places import IN_PICTURES, PADDING, Hidden
from tests.browser.server import LAPTOP, MEMEAUDIT, launch_chromium

MEMES: dict[str, Callable[[str], Hidden]] = {
    "a line of text": Hidden,
    "a picture": lambda text: IN_PICTURES["Printed, under a supplied caption"](text)._replace(caption=None),
    "a long screenshot": IN_PICTURES["At the foot of a long screenshot"],
    "a video": IN_PICTURES["In the middle of a video"],
    # The number keeps each sentence out of the caches.
    "a long post": lambda text: Hidden(text, PADDING.replace(".", f" {text.split()[-1]}.")),
}
COMMANDS = (
    "status",
    "export memes -o memes.csv",
    "export predictions -o predictions.csv",
    "export statements -o statements.csv",
    "evaluate",
    "models results",
    "models threshold --value 0.45",
    "models add mine --python mine.py:predict",
    "evaluate --version mine --split test",
    "pairs mine",
    "backup backup.zip",
    "check",
    "erase p777 --yes",
)
CALLS: dict[str, Callable[[Any], object]] = {
    "queue(10)": lambda client: client.queue(10),
    "decide": lambda client: client.decide(client.queue(1).id[0], "hateful"),
    "catch_up()": lambda client: client.catch_up(),
    "memes()": lambda client: client.memes(),
    "predictions()": lambda client: client.predictions(),
    "decisions()": lambda client: client.decisions(),
    "evaluate()": lambda client: client.evaluate(),
}


def _run(root: Path, *words: object) -> None:
    command = [*MEMEAUDIT, "--workspace", root, *map(str, words)]
    ended = subprocess.run(command, cwd=root.parent, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, (words, ended.stderr)


class Interfaces:
    """Each takes a new meme, in a workspace that is being served, as far as its explanation."""

    def __init__(self, root: Path, platform: Platform, page: Page) -> None:
        self._root, self._platform, self._page, self._client = root, platform, page, memeaudit.open(root)

    def page(self, name: str, meme: Hidden) -> None:
        """From a platform's submission until the card of an open, empty desk has it."""
        self._submit(name, meme)
        self._page.wait_for_selector(f".ma-current[data-id='{name}'] {EXPLAINED}", timeout=120_000)

    def api(self, name: str, meme: Hidden) -> None:
        self._submit(name, meme)
        self._platform.wait_for(f"explanations/{name}", lambda answer: answer.status_code == 200)

    def command(self, name: str, meme: Hidden) -> None:
        self._frame(name, meme).to_csv(table := self._root.parent / "memes.csv", index=False)
        _run(self._root, "import", table)
        _run(self._root, "explain", name, "--json")

    def python(self, name: str, meme: Hidden) -> None:
        self._client.add_memes(self._frame(name, meme))
        self._client.explain(name)

    def _submit(self, name: str, meme: Hidden) -> None:
        content = {"picture": base64.b64encode(meme.file).decode()} if meme.file else {"caption": meme.caption}
        self._platform.submit({"id": name, "post": meme.post} | content)

    def _frame(self, name: str, meme: Hidden) -> pd.DataFrame:
        if not meme.file:
            return pd.DataFrame([{"id": name, "text": meme.caption, "post": meme.post}])
        (file := self._root.parent / f"{name}.{'mp4' if b'ftyp' in meme.file[:12] else 'png'}").write_bytes(meme.file)
        return pd.DataFrame([{"id": name, "img": str(file)}])


def time_memes(scratch: Path) -> None:
    root, numbers = scratch / "served", itertools.count(10)
    with serving(root) as platform, sync_playwright() as playwright:
        platform.explained(made_up.PICTURES[0])
        page = launch_chromium(playwright).new_page(viewport=LAPTOP)
        page.goto(platform.page)
        time.sleep(SETTING_UP_SECONDS)
        each = Interfaces(root, platform, page)
        for interface in (each.page, each.api, each.command, each.python):
            for (title, make), number in zip(MEMES.items(), numbers, strict=False):
                page.keyboard.press("n")  # It empties the desk, while that is open.
                time.sleep(1)
                meme = make(f"The ferry to the island leaves from the old pier number {number}")
                took = seconds(partial(interface, f"m{number}", meme))
                print(f"{interface.__name__:8}{title:20}{took:6.1f} s", flush=True)
            page.goto("about:blank")


def time_workspaces(scratch: Path, folder: Path, sizes: list[int]) -> None:
    (scratch / "mine.py").write_text("def predict(memes):\n    return [len(meme.caption) % 9 / 9 for meme in memes]\n")
    times = Times()
    for side, size in enumerate(sizes):
        root = shutil.copytree(made_up.workspace_of(folder, size).root, scratch / str(size))
        client = memeaudit.open(root)
        client.catch_up()
        for name, call in CALLS.items():
            times.take(f"Python: {name}", side, partial(call, client))
        for command in COMMANDS:
            times.take(command, side, partial(_run, root, *command.split()))
        (scratch / "backup.zip").unlink()
    times.print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["memes", "workspaces"])
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if "memes" in options.parts:
            time_memes(Path(scratch))
        if "workspaces" in options.parts:
            time_workspaces(Path(scratch), options.folder, options.sizes)


if __name__ == "__main__":
    main()
