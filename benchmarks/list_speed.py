"""Opening and filtering a list of 100,000 memes: the Memes page against Label Studio's data manager, in one run.

    python -m benchmarks.list_speed FOLDER LABEL_STUDIO

FOLDER keeps both sides' data between runs. LABEL_STUDIO is the `label-studio` program, in an environment of its own.
"""

import argparse
import json
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright
from sqlalchemy import select

from benchmarks import label_studio, made_up
from benchmarks.label_studio import LabelStudio
from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import LAPTOP, Server, launch_chromium

SIZE = 100_000
PROJECT = 1
ROUNDS = 5
_SETTLE_MS = 1_000
_HIDDEN_BY_DEFAULT = (
    *("inner_id", "annotations_results", "annotations_ids", "predictions_score", "predictions_model_versions"),
    *("predictions_results", "file_upload", "storage_filename", "created_at", "updated_at", "updated_by"),
    *("avg_lead_time", "draft_exists"),
)


def _result(label: int) -> list[dict]:
    choice = {"choices": ["Hateful" if label else "Not hateful"]}
    return [{"from_name": "label", "to_name": "picture", "type": "choices", "value": choice}]


def fill_studio(studio: LabelStudio, folder: Path, workspace: Workspace) -> None:
    """The same captions, scores and labels. One task goes through its API; the rest are copies of that task's rows."""
    studio.add_project([(made_up.PICTURES[0], "first")], made_up.PICTURES[0].parent)
    studio.call("POST", "/api/predictions/", {"task": 1, "result": _result(1), "score": 0.5})
    studio.call("POST", "/api/tasks/1/annotations/", {"result": _result(1)})
    with workspace.read() as db:
        memes = db.execute(select(Meme.key, Meme.caption, Meme.score, Meme.label).where(Meme.key > 1)).all()
    with closing(sqlite3.connect(folder / "label_studio.sqlite3")) as connection, connection:
        connection.row_factory = sqlite3.Row

        def copy(table: str, changes: list[dict]) -> None:
            first = dict(connection.execute(f"SELECT * FROM {table}").fetchone())
            names, marks = ", ".join(f'"{name}"' for name in first), ", ".join(f":{name}" for name in first)
            connection.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", (first | row for row in changes))

        def task(key: int, caption: str, labelled: bool) -> dict:
            picture = f"/data/local-files/?d=img/{made_up.PICTURES[key % len(made_up.PICTURES)].name}"
            data = json.dumps({"picture": picture, "caption": caption})
            return {"id": key, "inner_id": key, "data": data, "is_labeled": labelled, "total_annotations": labelled}

        def said(key: int, label: int) -> dict:
            return {"id": key, "task_id": key, "result": json.dumps(_result(label))}

        copy("task", [task(key, caption, label is not None) for key, caption, _, label in memes])
        copy("prediction", [said(key, score >= 0.5) | {"score": score} for key, _, score, _ in memes])
        labelled = [(key, label) for key, *_, label in memes if label is not None]
        copy("task_completion", [said(*each) | {"unique_id": uuid.uuid4().hex} for each in labelled])


@dataclass(frozen=True)
class Side:
    """`row` and `box` are selectors. `reveal` brings the box on screen, and `key` sends what was typed into it."""

    whole: str
    filtered: str
    row: str
    box: str
    reveal: str | None = None
    key: str | None = None


def _view(studio: LabelStudio, word: str | None) -> str:
    holds = {"filter": "filter:tasks:data.caption", "operator": "contains", "type": "String", "value": word}
    # It shows the columns that it shows by default, and hides the costly ones.
    hidden = {"explore": [f"tasks:{name}" for name in _HIDDEN_BY_DEFAULT], "labeling": []}
    data = {"title": "memes", "type": "list", "target": "tasks", "ordering": [], "hiddenColumns": hidden}
    data["filters"] = {"conjunction": "and", "items": [holds] if word else []}
    view = studio.call("POST", "/api/dm/views/", {"project": PROJECT, "data": data})["id"]
    return f"{studio.url}/projects/{PROJECT}/data?tab={view}"


def _open(page: Page, url: str, side: Side) -> float:
    page.goto(url, wait_until="commit")
    shown = page.wait_for_function("row => document.querySelector(row) && performance.now()", arg=side.row)
    page.wait_for_timeout(_SETTLE_MS)
    return shown.json_value()


def _filter(page: Page, side: Side, word: str) -> float:
    """From the last input event until the first rows all hold the word."""
    page.evaluate("for (const on of ['input', 'keydown']) addEventListener(on, e => window.typed = e.timeStamp, true)")
    page.fill(side.box, word)
    if side.key:
        page.press(side.box, side.key)
    shown = page.wait_for_function(
        """([row, word]) => {
          const rows = [...document.querySelectorAll(row)].slice(0, 5);
          return rows.length && rows.every(each => each.textContent.includes(word)) && performance.now() - typed;
        }""",
        arg=[side.row, word],
    )
    page.wait_for_timeout(_SETTLE_MS)
    return shown.json_value()


def measure(page: Page, side: Side) -> dict[str, float]:
    """Medians in milliseconds, with the browser's cache warm."""
    _open(page, side.whole, side)
    times = {"open": [_open(page, side.whole, side) for _ in range(ROUNDS)]}
    times["open filtered"] = [_open(page, side.filtered, side) for _ in range(ROUNDS)]
    if side.reveal:
        page.get_by_role("button", name=side.reveal).click()
    words = [word for word in made_up.WORDS[200:] if len(word) > 6][:ROUNDS]
    times["type a filter"] = [_filter(page, side, word) for word in words]
    return {name: median(each) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("label_studio", type=Path)
    options = parser.parse_args()
    workspace, folder = made_up.workspace_of(options.folder, SIZE), options.folder.resolve() / "label-studio"
    word = made_up.OCCASIONAL_WORD
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        with label_studio.running(options.label_studio, folder, pictures=made_up.PICTURES[0].parent) as studio:
            if not studio.call("GET", "/api/projects/")["count"]:
                fill_studio(studio, folder, workspace)
            assert studio.call("GET", f"/api/projects/{PROJECT}/")["task_number"] == SIZE
            page = browser.new_page(viewport=LAPTOP)
            page.route(lambda url: not url.startswith(studio.url), lambda route: route.abort())
            studio.log_in(page)
            side = Side(_view(studio, None), _view(studio, word), ".lsf-table-row", ".lsf-value input", "Filters")
            _open(page, side.whole, side)
            page.unroute_all()  # Routing turns the browser's cache off.
            theirs = measure(page, side)
            page.close()
        with Server(workspace.root, "--no-worker") as server:
            url = f"{server.url}/memes"
            side = Side(url, f"{url}?words={word}", ".ma-tile", "input[aria-label=Words]", key="Enter")
            ours = measure(browser.new_page(viewport=LAPTOP), side)
    for name in ours:
        ratio = theirs[name] / ours[name]
        print(f"{name:15} Label Studio {theirs[name]:6.0f} ms, memeaudit {ours[name]:5.0f} ms: {ratio:.1f}x")


if __name__ == "__main__":
    main()
