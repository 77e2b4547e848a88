"""From key press to the next meme painted: the review desk against Label Studio, in one run.

    python -m benchmarks.review_speed DATA LABEL_STUDIO [--keep DIR]

DATA holds harm-c. LABEL_STUDIO is the `label-studio` program, installed into an environment of its own.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks import label_studio
from memeaudit.formats.datasets import MemeRecord
from memeaudit.workflows.ingest import store_meme
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.pipeline.backlog import index_all
from memeaudit.workflows.serving import status
from memeaudit.workflows.worker.catching_up import catch_up
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import LAPTOP, Server, launch_chromium

DECISIONS = 100
QUEUED = 130
SECONDS_APART = 0.2

# The clock starts with the key event, and stops after the first frame that holds another meme's loaded picture.
STOPWATCH = """([picture, alsoNeeded, key]) => {
  window.times = [];
  const showing = () => {
    const image = document.querySelector(picture);
    return image?.complete && image.naturalWidth && document.querySelector(alsoNeeded) ? image.src : null;
  };
  window.showing = showing;
  window.addEventListener("keydown", (event) => {
    if (event.key !== key) return;
    const before = showing();
    const look = () => {
      if ([null, before].includes(showing())) return requestAnimationFrame(look);
      const painted = new MessageChannel();
      painted.port1.onmessage = () => times.push(performance.now() - event.timeStamp);
      painted.port2.postMessage(0);
    };
    requestAnimationFrame(look);
  }, true);
}"""

Meme = tuple[Path, str]


def store(workspace: Workspace, memes: list[Meme], *, label: int | None) -> None:
    for file, caption in memes:
        store_meme(workspace, workspace.owner, "harm-c", MemeRecord(file.stem, caption, file.read_bytes(), label=label))


def prepare(root: Path, memes: list[Meme]) -> None:
    """A queue as the worker leaves it: scored and explained."""
    workspace = Workspace(root)
    store(workspace, memes, label=None)
    catch_up(workspace)
    while backlog.explain_next(workspace, ahead=backlog.EXPLAINED_AHEAD):
        pass
    workspace.engine.dispose()


def times(page: Page) -> list[float]:
    page.wait_for_function(f"times.length === {DECISIONS}")
    return page.evaluate("times")


def time_desk(browser: Browser, root: Path, to_score: list[Meme]) -> list[float]:
    workspace = Workspace(root)
    store(workspace, to_score, label=0)
    index_all(workspace)
    with Server(root) as server:
        page = browser.new_page(viewport=LAPTOP)
        page.goto(server.url)
        page.wait_for_selector(".ma-current .ma-modalities")
        time.sleep(15)
        while to_score and status.counts(workspace)["scored"] <= QUEUED + 3:  # The worker loads its encoders.
            time.sleep(1)
        page.evaluate(STOPWATCH, [".ma-current > .ma-stage img", ".ma-current .ma-modalities", "n"])
        scored, start = status.counts(workspace)["scored"], time.monotonic()
        for number in range(DECISIONS):
            time.sleep(max(0, start + number * SECONDS_APART - time.monotonic()))
            page.keyboard.press("n")
        measured = times(page)
        page.get_by_text("All saved.").wait_for()
        counts = status.counts(workspace)
        page.close()
    assert counts["decisions"] == DECISIONS, counts
    assert not to_score or scored < counts["scored"] < counts["memes"], "The worker was not scoring throughout."
    return measured


def time_label_studio(browser: Browser, command: Path, folder: Path, memes: list[Meme]) -> list[float]:
    """It cannot take five a second, so each decision waits until it has settled. Only the submitting key is timed."""
    pictures = memes[0][0].parent
    with label_studio.running(command, folder, pictures=pictures) as studio:
        project = studio.add_project(memes, pictures)
        page = browser.new_page(viewport=LAPTOP)
        page.route(lambda url: not url.startswith(studio.url), lambda route: route.abort())
        studio.log_in(page)
        page.goto(f"{studio.url}/projects/{project}/data?labeling=1")
        page.evaluate(STOPWATCH, ["img[alt=image]", "body", "Enter"])
        page.wait_for_function("showing()")
        page.unroute_all()  # Routing would slow its requests.
        for number in range(DECISIONS):
            page.wait_for_timeout(300)
            page.keyboard.press("2")
            page.wait_for_timeout(100)
            page.keyboard.press("Control+Enter")
            page.wait_for_function(f"times.length > {number}")
        assert studio.call("GET", f"/api/projects/{project}/")["total_annotations_number"] == DECISIONS
        measured = times(page)
        page.close()
        return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("label_studio", type=Path)
    parser.add_argument("--keep", type=Path, help="where the prepared queue is kept between runs")
    options = parser.parse_args()
    folder = options.data.resolve() / "harm-c"
    rows = map(json.loads, (folder / "train.jsonl").read_text("utf-8").splitlines())
    memes = [(folder / "images" / row["image"], row["text"]) for row in rows]

    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        scratch = Path(name)
        prepared = options.keep or scratch / "prepared"
        prepare(prepared, memes[:QUEUED])
        browser = launch_chromium(playwright)
        results = {"Label Studio": time_label_studio(browser, options.label_studio, scratch / "studio", memes[:QUEUED])}
        for title, to_score in [("worker idle", []), ("worker scoring", memes[QUEUED : QUEUED + 1000])]:
            results[f"memeaudit, {title}"] = time_desk(browser, shutil.copytree(prepared, scratch / title), to_score)

    theirs = np.percentile(results["Label Studio"], [50, 95])
    for title, measured in results.items():
        median, slow = ours = np.percentile(measured, [50, 95])
        ratios = " and ".join(f"{ratio:.1f}x" for ratio in theirs / ours)
        print(f"{title:26} median {median:6.1f} ms, 95th percentile {slow:6.1f} ms: {ratios} as fast")


if __name__ == "__main__":
    main()
