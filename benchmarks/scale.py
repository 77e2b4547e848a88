"""The same work on a small and a large workspace of made-up memes, taking turns.

    python -m benchmarks.scale FOLDER [fill] [steps] [desk] [web] [bulk]

FOLDER keeps the workspaces between runs: a million memes take 15 GB. Memory is read from Linux's /proc.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import median

import requests
from playwright.sync_api import Page, sync_playwright

from benchmarks import made_up
from benchmarks.made_up import OCCASIONAL_WORD, PLANTED_WORD
from benchmarks.scale_steps import CHOICES, STEPS
from memeaudit.pages.review.sync import desk_name
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.pipeline.backlog import index_all
from memeaudit.workflows.pipeline.embedding import embedder
from memeaudit.workflows.review.queue import QueueChoice, QueueKind
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import LAPTOP, MEMEAUDIT, Server, launch_chromium

ROUNDS = 15
PAGE_ROUNDS = 3
# Each address with what must be on screen for its first paint.
PAGES = {
    "": ".ma-current",
    "memes": ".ma-tile",
    f"memes?words={OCCASIONAL_WORD}": ".ma-tile",
    f"memes?words={PLANTED_WORD}": ".ma-tile",
    "memes?source=chat&label=Hateful": ".ma-tile",
    "meme?key=778": ".ma-stage",
    "pairs": ".ma-stage",
    "pairs?meme=778": ".ma-stage",
    "what-if": ".ma-tile",
    "history": "[data-testid=stHorizontalBlock] .stButton",
    "log": "[data-testid=stDataFrame]",
    "errors": "[data-testid=stSlider]",
    f"errors?tab=Search&find={PLANTED_WORD}": ".ma-tile",
    "models": "[data-testid=stSelectbox]",
    "export": "[data-testid=stRadio]",
    **dict.fromkeys(["signals", "known-memes"], "h1"),
    **dict.fromkeys(["dashboard", "alerts", "import", "policy", "accounts", "platforms", "erase", "preferences"], "h1"),
}
BULK = {
    "export memes": ["export", "memes", "-o", "memes.jsonl"],
    "export decisions": ["export", "decisions", "-o", "decisions.csv"],
    "evaluate": ["evaluate", "--json"],
    "mine pairs": ["pairs", "mine"],
}
# Runs in every page from its start, and notes when the selector first matches and when the script has ended.
WATCH = """(() => {
  const look = () => {
    const wanted = sessionStorage.wanted;
    if (!window.painted && wanted && document.querySelector(wanted)) window.painted = performance.now();
    const idle = document.querySelector("[data-test-script-state=notRunning]");
    if (window.painted && idle) window.ended = performance.now();
    else requestAnimationFrame(look);
  };
  look();
})()"""


class Times:
    def __init__(self, unit: str = "ms") -> None:
        self._unit, self._taken = unit, defaultdict[str, tuple[list[float], list[float]]](lambda: ([], []))

    def add(self, name: str, side: int, value: float) -> None:
        self._taken[name][side].append(value)

    def take(self, name: str, side: int, step: Callable[[], object]) -> None:
        start = time.perf_counter()
        step()
        self.add(name, side, 1000 * (time.perf_counter() - start))

    def print(self) -> None:
        for name, sides in self._taken.items():
            small, large = map(median, sides)
            print(f"{name:60}{small:9.1f} {self._unit}{large:9.1f} {self._unit}{large / small:7.2f}x", flush=True)


def _encode_and_search(workspace: Workspace, user: Person) -> object:
    """What a person waits for. The made-up vectors mean nothing, so the search itself is for one of them."""
    embedder(workspace).embed_query(f"a dog in a mask {uuid.uuid4().hex[:6]}")
    return STEPS["search by meaning"](workspace, user)


def time_steps(workspaces: Sequence[Workspace]) -> None:
    times = Times()
    for workspace in workspaces:
        index_all(workspace)  # What an earlier run of the API's benchmark added.
    for name, step in (STEPS | {"search by meaning, with encoding the description": _encode_and_search}).items():
        for _ in range(ROUNDS):
            for side, workspace in enumerate(workspaces):
                times.take(name, side, partial(step, workspace, workspace.owner))
    times.print()


class Desk:
    """Says to the server what the review card's script says."""

    def __init__(self, server: Server, workspace: Workspace, choice: QueueChoice) -> None:
        # No session: on a kept connection a delayed ACK adds 40 ms at both sizes, which would flatter the ratio.
        self._post = partial(requests.post, f"{server.url}/desk/sync")
        self._name, self._choice = desk_name(workspace, workspace.owner), choice
        self._cards: list[dict] = []
        self._decided: list[dict] = []

    def lease(self) -> None:
        self._cards = self._sync([], asdict(self._choice))["cards"]

    def decide(self) -> None:
        card, ruling = self._cards.pop(0), self._choice.kind == QueueKind.FOR_LEAD
        about = {"uuid": uuid.uuid4().hex, "meme": card["key"], "shown": card["shown"], "ruling": ruling}
        self._decided.append(about)
        self._sync([about | {"kind": "decide", "verdict": "hateful"}], None)

    def take_all_back(self) -> None:
        self._sync([each | {"kind": "undo", "undoes": each["uuid"]} for each in self._decided], None)

    def _sync(self, actions: list[dict], choice: dict | None) -> dict:
        held = [{"key": card["key"], "stamp": card["stamp"]} for card in self._cards]
        message = {"desk": self._name, "tab": "benchmark", "actions": actions, "choice": choice, "held": held}
        answer = self._post(json=message | {"done": len(self._decided)}).json()
        assert "refusal" not in answer and not any("error" in each for each in answer["receipts"]), answer
        return answer


def time_desk(workspaces: Sequence[Workspace], servers: Sequence[Server]) -> None:
    following = Times()
    for server, workspace in zip(servers, workspaces, strict=True):
        Desk(server, workspace, QueueChoice()).lease()  # The server imports what it needs.
    for name, choice in CHOICES.items():
        desks = [Desk(server, workspace, choice) for server, workspace in zip(servers, workspaces, strict=True)]
        for desk in desks:
            desk.lease()
        for _ in range(ROUNDS):
            for side, desk in enumerate(desks):
                following.take("a decision", side, desk.decide)
                following.take(f"next card: {name}", side, desk.lease)
        for desk in desks:
            desk.take_all_back()
    following.print()


def open_page(page: Page, url: str) -> tuple[float, float]:
    """Milliseconds from the start of navigation until the first paint, and until the page is complete."""
    page.goto(url, wait_until="commit")
    page.wait_for_function("window.ended", timeout=120_000, polling=100)
    return tuple(page.evaluate("[painted, ended]"))


def time_pages(servers: Sequence[Server]) -> None:
    painted, complete = Times(), Times()
    with sync_playwright() as playwright:
        page = launch_chromium(playwright).new_page(viewport=LAPTOP)
        page.add_init_script(WATCH)
        for address, selector in PAGES.items():
            for server in servers:
                page.goto(f"{server.url}/_stcore/health")
                page.evaluate("wanted => sessionStorage.wanted = wanted", selector)
            for number in range(PAGE_ROUNDS):
                for side, server in enumerate(servers):
                    first, last = open_page(page, f"{server.url}/{address}")
                    assert not page.get_by_test_id("stAlertContentError").count(), address
                    painted.add(f"first paint: /{address}", side, first)
                    if number == 0:
                        complete.add(f"complete, first visit: /{address}", side, last)
    painted.print()
    complete.print()


def time_web(workspaces: Sequence[Workspace], *, pages: bool = True) -> None:
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(workspace.root, "--no-worker")) for workspace in workspaces]
        time_desk(workspaces, servers)
        if not pages:
            return
        time_pages(servers)
        memory = Times("MB")
        for side, server in enumerate(servers):
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            memory.add("the web process at its largest", side, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024)
        memory.print()


def _command(workspace: Workspace, words: list[str]) -> tuple[float, float]:
    """Its processor time in seconds, and its peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*MEMEAUDIT, "--workspace", workspace.root, *words]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0, words
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def time_bulk(workspaces: Sequence[Workspace]) -> None:
    for name, words in BULK.items():
        seconds, memory = Times("s "), Times("MB")
        for side, workspace in enumerate(workspaces):
            for times, value in zip((seconds, memory), _command(workspace, words), strict=True):
                times.add(name, side, value)
        seconds.print()
        memory.print()


PARTS = {
    "fill": lambda _: None,
    "steps": time_steps,
    "desk": partial(time_web, pages=False),
    "web": time_web,
    "bulk": time_bulk,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 1_000_000])
    options = parser.parse_args()
    workspaces = [made_up.workspace_of(options.folder, size) for size in options.sizes]
    for part in options.parts:
        PARTS[part](workspaces)


if __name__ == "__main__":
    main()
