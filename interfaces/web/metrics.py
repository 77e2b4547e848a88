"""Prometheus metrics: this process's requests, and the state of the whole workspace."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memeaudit.workflows.errors import TransientError
from memeaudit.workflows.serving import health
from memeaudit.workflows.workspace import Workspace

# A path may hold a meme's id, so only its first part is kept, and only if it is one of these.
_AREAS = {"api", "desk", "downloads", "healthz", "login", "metrics", "pictures", "readyz"}
_REQUESTS = Histogram("memeaudit_request_seconds", "Time until an HTTP answer starts.", ["area", "status"])


class Timing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, area = time.perf_counter(), scope.get("path", "").lstrip("/").partition("/")[0]
        answered = scope["type"] != "http"

        def observe(status: int) -> None:
            nonlocal answered
            if not answered:
                answered = True
                _REQUESTS.labels(area if area in _AREAS else "other", status).observe(time.perf_counter() - start)

        async def send_observed(message: Message) -> None:
            if message["type"] == "http.response.start":
                observe(message["status"])
            await send(message)

        try:
            await self._app(scope, receive, send_observed)
        except Exception:
            observe(500)
            raise


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"memeaudit_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(f"memeaudit_{name}", meaning, labels=[label])
    for each, value in values.items():
        family.add_metric([each], value)
    return family


@dataclass
class _WorkspaceCollector:
    workspace: Workspace

    def collect(self) -> Iterator[Metric]:
        try:
            found = health.readings(self.workspace)
        except TransientError:
            found = None
        yield _gauge("database_up", "Whether the database answers.", found is not None)
        yield _gauge("disk_free_bytes", "Free space for the workspace.", shutil.disk_usage(self.workspace.root).free)
        if found:
            yield _gauges("items", "The counts of `memeaudit status`.", "kind", found.totals)
            yield _gauges("jobs", "Jobs of the last day.", "state", found.jobs)
            yield _gauge("deliveries_due", "Webhook deliveries that wait to be sent.", found.deliveries_due)
            yield _gauge("workers", "Workers that are alive.", found.workers)
            yield _gauge("scoring_fails", "Whether a worker reports that it cannot score.", found.scoring_fails)


def response(workspace: Workspace) -> Response:
    content = generate_latest() + generate_latest(_WorkspaceCollector(workspace))
    return Response(content, media_type=CONTENT_TYPE_PLAIN_0_0_4, headers={"Cache-Control": "no-store"})
