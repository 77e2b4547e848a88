"""How long a what-if's score takes, against the bare encoders, with and without a backlog.

    python -m benchmarks.what_if_speed DATA

DATA holds harm-c. Each what-if gives a meme a caption that was never seen, so that no cache helps.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from statistics import median

import torch
from playwright.sync_api import Page, sync_playwright

from memeaudit.formats.datasets import MemeRecord, open_dataset
from memeaudit.formats.pictures import open_picture
from memeaudit.model.api.inputs import MemeInput
from memeaudit.workflows.audit import what_if
from memeaudit.workflows.background import jobs
from memeaudit.workflows.ingest import store_meme
from memeaudit.workflows.models import loading, versions
from memeaudit.workflows.pipeline import backlog, on_demand, reading
from memeaudit.workflows.pipeline.backlog import index_all
from memeaudit.workflows.serving import status
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import LAPTOP, Server, launch_chromium

# From the click to the first change of the page that shows a new score.
TIME_A_CLICK = """caption => new Promise(done => {
  const start = performance.now();
  new MutationObserver((_, observer) => {
    const after = document.querySelector(".st-key-what-if-score");
    if (after?.querySelector(".ma-caption")?.textContent == caption) {
      observer.disconnect();
      done((performance.now() - start) / 1000);
    }
  }).observe(document.body, {subtree: true, childList: true, characterData: true});
  document.activeElement.blur();
})"""


class Bench:
    def __init__(self, workspace: Workspace, records: list[MemeRecord]) -> None:
        self.workspace, self.user, self.records = workspace, workspace.owner, records
        self.keys = [self.store(record) for record in records]
        self.encoders = loading.model_of(workspace, versions.find(workspace)).model.runtime.encoders
        self._numbers = count()
        for key in self.keys:
            reading.run_ocr(workspace, key)  # Opening the page does this, to explain the original.
        index_all(workspace)
        backlog.score_all(workspace)

    def store(self, record: MemeRecord) -> int:
        key = store_meme(self.workspace, self.user, "harm-c", record).key
        assert key is not None
        return key

    def caption(self, at: int) -> str:
        return " ".join([*(self.records[at].caption or "").split(), str(next(self._numbers))])

    @torch.no_grad()
    def bare(self, at: int) -> float:
        picture = open_picture(self.records[at].picture or b"")
        meme = MemeInput(self.caption(at), None, lambda: picture)
        start = time.perf_counter()
        for encoder in self.encoders:
            encoder.encode([meme])
        return time.perf_counter() - start

    def what_if(self, at: int) -> float:
        time.sleep(random.uniform(0.1, 0.4))
        start = time.perf_counter()
        key = what_if.request_score(self.workspace, self.user, self.keys[at], what_if.Edit(self.caption(at)))
        self.wait(key)
        what_if.outcome(self.workspace, self.user, key)
        return time.perf_counter() - start

    def in_browser(self, page: Page, url: str, at: int) -> float:
        page.goto(f"{url}/what-if?meme={self.keys[at]}")
        page.locator(".ma-modalities").wait_for()
        page.get_by_role("textbox", name="Caption").fill(caption := self.caption(at))
        time.sleep(0.5)
        return page.evaluate(TIME_A_CLICK, caption)

    def wait(self, key: int) -> None:
        while jobs.is_unfinished(self.workspace, key):
            time.sleep(0.005)


def measure(bench: Bench, more: Iterator[MemeRecord], server: Server) -> None:
    workspace, user, places = bench.workspace, bench.user, range(len(bench.keys))
    for warm_up in (bench.what_if, bench.bare) * 2:
        warm_up(0)

    def each(timed: Callable[[int], float]) -> list[float]:
        return [timed(at) for at in places]

    idle, bare = zip(*((bench.what_if(at), bench.bare(at)) for at in places), strict=True)

    def report(name: str, seconds: Sequence[float]) -> None:
        ratios = [taken / own for taken, own in zip(seconds, bare, strict=True)]
        print(f"{name:36}{median(seconds):6.2f} s, {median(ratios):.2f}x, at most {max(ratios):.2f}x", flush=True)

    report("bare encoders", bare)
    report("no backlog", idle)

    asked = [on_demand.request(workspace, user, bench.store(record)) for record in islice(more, 2 * len(places))]
    report("worker reading print and explaining", each(bench.what_if))
    queued = [key for key in asked if jobs.get(workspace, key).state == jobs.JobState.QUEUED]
    assert queued, "The worker ran out of work."
    for key in reversed(queued):
        jobs.cancel(workspace, user, key)
    for key in asked:
        bench.wait(key)

    with sync_playwright() as playwright:
        page = launch_chromium(playwright).new_page(viewport=LAPTOP)
        page.set_default_timeout(60_000)
        report("in the browser", [bench.in_browser(page, server.url, at) for at in places])

    for record in islice(more, 20 * len(places)):
        bench.store(record)
    report("worker indexing and scoring", each(bench.what_if))
    counts = status.counts(workspace)
    assert counts["scored"] < counts["memes"], "The worker ran out of work."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--memes", type=int, default=10)
    options = parser.parse_args()
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder, open_dataset(options.data / "harm-c") as dataset:
        records = (entry.record for entry in dataset.entries() if entry.record and "train" in entry.record.splits)
        bench = Bench(Workspace(Path(folder) / "workspace"), list(islice(records, options.memes)))
        with Server(bench.workspace.root) as server:
            measure(bench, records, server)


if __name__ == "__main__":
    main()
