"""The worker's Huey queue. A task only says where to look, so losing or repeating one does no harm."""

import pkgutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from huey import SqliteHuey
from huey.api import TaskWrapper


@dataclass(frozen=True)
class Tasks:
    huey: SqliteHuey
    start_job: TaskWrapper
    catch_up: TaskWrapper


# Looked up by name, so that a process that only enqueues never imports the worker.
def start_job(root: str, key: int) -> None:
    pkgutil.resolve_name("workflows.background.worker:at")(root).start_job(key)


def catch_up(root: str) -> None:
    pkgutil.resolve_name("workflows.background.worker:at")(root).catch_up()


@cache
def of(root: Path) -> Tasks:
    huey = SqliteHuey(filename=str(root / "tasks.db"), results=False, fsync=False, timeout=60)
    return Tasks(huey, start_job=huey.task(priority=1)(start_job), catch_up=huey.task(priority=0)(catch_up))
