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
from sqlalchemy import func, select, update
from starlette.applications import Starlette
from starlette.middleware import Middleware

from benchmarks import made_up
from memeaudit.db import settings
from memeaudit.db.memes import visible
from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.platforms import Webhook
from memeaudit.interfaces import api
from memeaudit.interfaces.web.guard import Guard
from memeaudit.workflows.background import outbox
from memeaudit.workflows.platforms import events, sending, tokens, webhooks
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.serving.site import Site
from memeaudit.workflows.workspace import Workspace
from tests.api.receiver import Receiver
from tests.browser.server import free_port

ROUNDS = 60
PICTURE = next((Path(__file__).parents[1] / "assets/demo").rglob("10030.*")).read_bytes()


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


def measure(workspace: Workspace, url: str, receiver: Receiver) -> dict[str, float]:
    """Each step's median, in milliseconds."""
    run, session = uuid.uuid4().hex, requests.Session()
    token = tokens.add(workspace, workspace.owner, run, source="forum", per_minute=tokens.MOST_PER_MINUTE)
    session.headers["Authorization"] = f"Bearer {token}"
    with workspace.write() as db:
        db.execute(update(Webhook).values(url=receiver.url, paused=False))
        settings.put(db, "announced", {"log_key": db.scalar(select(func.max(LogEntry.key)))})
        present = db.scalars(select(Meme.key).where(Meme.source == "forum", visible())).all()
    times: dict[str, list[float]] = {}

    def timed(name: str, step: Callable[..., object], *arguments: object, **options: object) -> None:
        start = time.perf_counter()
        result = step(*arguments, **options)
        times.setdefault(name, []).append(1000 * (time.perf_counter() - start))
        if isinstance(result, requests.Response):
            result.raise_for_status()

    for number, old in enumerate(random.Random(0).sample(present, ROUNDS)):
        new = f"{run}-{number}"
        meme = {"id": new, "caption": new, "picture": base64.b64encode(PICTURE + new.encode()).decode()}
        timed("submit", session.post, f"{url}/memes", json=meme)
        timed("submit again", session.post, f"{url}/memes", json=meme)
        timed("read a meme", session.get, f"{url}/memes/p{old}")
        timed("read an explanation", session.get, f"{url}/explanations/p{old}")
        timed("read 100 decisions", session.get, f"{url}/decisions", params={"cursor": old // 8})
        timed("appeal", session.post, f"{url}/appeals", json={"id": new, "reason": "why"})
        timed("withdraw", session.delete, f"{url}/memes/{new}")
        decide(workspace, workspace.owner, old, Verdict.HATEFUL, ruling=True)
        timed("make the events", events.announce, workspace, at=now() + timedelta(minutes=1))
        timed("send an event", outbox.send_next, workspace, sending.WebhookChannel, 1)
        timed("list the webhooks", webhooks.list_webhooks, workspace, workspace.owner)
    return {name: statistics.median(each) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 1_000_000])
    options = parser.parse_args()
    results = []
    for size in options.sizes:
        workspace = made_up.workspace_of(options.folder, size)
        with serving(workspace) as url, Receiver() as receiver:
            results.append(measure(workspace, url, receiver))
    small, large = results
    for name in small:
        print(f"{name:22}{small[name]:8.1f} ms{large[name]:8.1f} ms{large[name] / small[name]:7.2f}x")


if __name__ == "__main__":
    main()
