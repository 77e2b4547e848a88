"""How long each route of the HTTP API takes on a small and a large workspace.

    python -m benchmarks.api_speed FOLDER

FOLDER gets two workspaces of made-up memes, which are kept for the next run. The server runs without its worker.
"""

import argparse
import base64
import random
import statistics
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import requests
import uvicorn
from sqlalchemy import func, insert, select, update
from starlette.applications import Starlette
from starlette.middleware import Middleware

from db import settings
from db.tables.activity import LogEntry
from db.tables.base import Base, now
from db.tables.memes import Meme, Source
from db.tables.platforms import Delivery, Event, Webhook
from db.tables.review import Decision
from db.tables.versions import Explanation, Prediction
from interfaces import api
from interfaces.web.guard import Guard
from model.explanation import Explanation as Attributions
from tests.api.receiver import Receiver
from tests.browser.server import free_port
from workflows import content
from workflows.platforms import events, sending, tokens, webhooks
from workflows.platforms.standing import Standing
from workflows.review.deciding import Verdict, decide
from workflows.site import Site
from workflows.workspace import Workspace

ROUNDS = 60
PICTURE = next((Path(__file__).parents[1] / "assets/demo").rglob("10030.*")).read_bytes()


def fill(workspace: Workspace, size: int) -> None:
    """Every meme is scored and explained, and every second one has a decision, a log entry and an unsent event."""
    past, standing = now() - timedelta(days=1), Standing(flagged=True).model_dump(mode="json")
    explained = Attributions(0.5, 0.5, "blank", "occlusion", {}, [], [], None, 0, []).as_dict()
    with workspace.write() as db:
        db.add_all([Source(name="forum"), Webhook(url="", secret="")])
    for start in range(1, size + 1, 10_000):
        keys = range(start, min(start + 10_000, size + 1))
        scored = [{"meme_key": key, "revision": 1, "version_key": 1} for key in keys]
        decided = [{"key": key // 2, "meme_key": key} for key in keys if key % 2 == 0]
        decision = {"user_key": 1, "verdict": "hateful", "revision": 1, "created_at": past}
        event = {"source": "forum", "number": 1, "type": "meme.flagged", "standing": standing}
        tables: dict[type[Base], list[dict]] = {
            Meme: [content.new_meme(source="forum", id=f"p{key}", caption=f"text {key}", scored=True) for key in keys],
            Prediction: [row | {"proba": 0.5} for row in scored],
            Explanation: [row | {"content": explained} for row in scored],
            Decision: [row | decision | {"uuid": str(row["key"])} for row in decided],
            LogEntry: [row | {"action": "decision.made", "at": past} for row in decided],
            Event: [row | event | {"uuid": str(row["key"])} for row in decided],
            Delivery: [{"event_key": row["key"], "webhook_key": 1, "due_at": past} for row in decided],
        }
        with workspace.write() as db:
            for table, rows in tables.items():
                db.connection().execute(insert(table), rows)


@contextmanager
def serving(workspace: Workspace) -> Iterator[str]:
    site, port = Site(workspace, "127.0.0.1"), free_port()
    app = Starlette(routes=api.ROUTES, middleware=[Middleware(Guard, site=lambda: site)])
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_level="warning"))
    threading.Thread(target=server.run, daemon=True).start()
    while not server.started:
        time.sleep(0.05)
    yield f"http://127.0.0.1:{port}/api/v1"
    server.should_exit = True


def measure(workspace: Workspace, size: int, url: str, receiver: Receiver) -> dict[str, float]:
    """Each step's median, in milliseconds."""
    run, session = uuid.uuid4().hex, requests.Session()
    token = tokens.add(workspace, workspace.owner, run, source="forum", per_minute=tokens.MOST_PER_MINUTE)
    session.headers["Authorization"] = f"Bearer {token}"
    with workspace.write() as db:
        db.execute(update(Webhook).values(url=receiver.url, paused=False))
        settings.put(db, "announced", {"log_key": db.scalar(select(func.max(LogEntry.key)))})
    times: dict[str, list[float]] = {}

    def timed(name: str, step: Callable[..., object], *arguments: object, **options: object) -> None:
        start = time.perf_counter()
        result = step(*arguments, **options)
        times.setdefault(name, []).append(1000 * (time.perf_counter() - start))
        if isinstance(result, requests.Response):
            result.raise_for_status()

    for number, old in enumerate(random.Random(0).sample(range(1, size + 1), ROUNDS)):
        new = f"{run}-{number}"
        meme = {"id": new, "caption": new, "picture": base64.b64encode(PICTURE + new.encode()).decode()}
        timed("submit", session.post, f"{url}/memes", json=meme)
        timed("submit again", session.post, f"{url}/memes", json=meme)
        timed("read a meme", session.get, f"{url}/memes/p{old}")
        timed("read an explanation", session.get, f"{url}/explanations/p{old}")
        timed("read 100 decisions", session.get, f"{url}/decisions", params={"cursor": old // 4})
        timed("appeal", session.post, f"{url}/appeals", json={"id": new, "reason": "why"})
        timed("withdraw", session.delete, f"{url}/memes/{new}")
        decide(workspace, workspace.owner, old, Verdict.HATEFUL, ruling=True)
        timed("make the events", events.announce, workspace, at=now() + timedelta(minutes=1))
        timed("send an event", sending.send_next, workspace, 1)
        timed("list the webhooks", webhooks.list_webhooks, workspace, workspace.owner)
    return {name: statistics.median(each) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 1_000_000])
    parser.add_argument("--only-fill", action="store_true")
    options = parser.parse_args()
    results = []
    for size in options.sizes:
        root = options.folder / f"api-{size}"
        is_new, workspace = not root.exists(), Workspace(root)
        if is_new:
            fill(workspace, size)
        if not options.only_fill:
            with serving(workspace) as url, Receiver() as receiver:
                results.append(measure(workspace, size, url, receiver))
    if results:
        small, large = results
        for name in small:
            print(f"{name:22}{small[name]:8.1f} ms{large[name]:8.1f} ms{large[name] / small[name]:7.2f}x")


if __name__ == "__main__":
    main()
