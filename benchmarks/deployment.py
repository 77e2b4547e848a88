"""What one workspace can take, and what keeping it costs.

    python -m benchmarks.deployment FOLDER work|lock|flush|keeping

FOLDER gets the workspaces, so it should lie on the disk that is to be measured. PostgreSQL waits for the disk too.
"""

import argparse
import io
import os
import random
import resource
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median
from unittest import mock

from PIL import Image
from sqlalchemy import event

from benchmarks import import_speed, made_up
from memeaudit.db.tables.base import now
from memeaudit.formats.datasets import MemeRecord
from memeaudit.workflows.ingest import import_path
from memeaudit.workflows.maintenance.check import damage
from memeaudit.workflows.maintenance.move import move
from memeaudit.workflows.maintenance.restore import restore
from memeaudit.workflows.pipeline import backlog, claims
from memeaudit.workflows.pipeline.backlog import index_all
from memeaudit.workflows.pipeline.storing import store_meme
from memeaudit.workflows.platforms import events
from memeaudit.workflows.review import deciding, queue
from memeaudit.workflows.storage import store
from memeaudit.workflows.storage.backup import back_up
from memeaudit.workflows.storage.locations import store_settings
from memeaudit.workflows.worker import resident
from memeaudit.workflows.workspace import Workspace
from tests.services import Postgres


class LockWatch:
    """Adds up how long a workspace's write lock is held, and how many statements are sent meanwhile."""

    def __init__(self, workspace: Workspace) -> None:
        self.spent: Counter[str] = Counter()
        self._write, workspace.write = workspace.write, self._watched
        event.listen(workspace.engine, "before_cursor_execute", self._count)

    def _count(self, connection, *_) -> None:
        self.spent["statements"] += bool(connection.get_execution_options().get("writes"))

    @contextmanager
    def _watched(self) -> Iterator[object]:
        with self._write() as db:
            db.connection()
            start = time.perf_counter()
            yield db
        self.spent.update(ms=1000 * (time.perf_counter() - start), transactions=1)


SLICE = 6


def _records(count: int) -> Iterator[MemeRecord]:
    chance = random.Random(0)
    for number in range(count):
        picture = io.BytesIO()
        Image.frombytes("RGB", (8, 8), chance.randbytes(192)).resize((256, 256)).save(picture, "JPEG")
        yield MemeRecord(str(number), " ".join(chance.choices(made_up.WORDS, k=12)), picture=picture.getvalue())


def _watch_steps(workspace: Workspace, count: int) -> None:
    owner, watch = workspace.owner, LockWatch(workspace)

    def until_done(step: Callable[[], object]) -> None:
        while step():
            pass

    def review() -> None:
        for _ in range(count):
            meme, _why = queue.lease(workspace, owner, "tab", queue.QueueChoice()).cards[0]
            deciding.decide(workspace, owner, meme.key, deciding.Verdict.HATEFUL)

    announce = partial(until_done, lambda: events.announce(workspace, at=now() + timedelta(hours=1)))
    with claims.enrolled(workspace) as worker:
        score = partial(backlog.score_slice, workspace, limit=SLICE, worker=worker)
        steps = {
            "submit": lambda: [store_meme(workspace, owner, "forum", record) for record in _records(count)],
            "find reposts": partial(
                until_done, partial(backlog.index_slice, workspace, limit=resident.INDEX_SLICE, worker=worker)
            ),
            "score and announce": lambda: (until_done(score), announce()),
            "lease, decide, announce": lambda: (review(), announce()),
        }
        for name, step in steps.items():
            watch.spent.clear()
            step()
            figures = ", ".join(f"{value / count:.2f} {unit}" for unit, value in sorted(watch.spent.items()))
            print(f"{workspace.engine.dialect.name:<11}{name:<24}{figures} a meme", flush=True)


def lock(folder: Path, count: int) -> None:
    from tests.standins import make_tiny_ensemble  # The encoders never run under the lock.

    starter = make_tiny_ensemble(folder / "tiny")
    _watch_steps(Workspace(folder / "sqlite", starter=starter), count)
    with Postgres(durable=True) as postgres, postgres.database() as url:
        store_settings(folder / "postgresql", database=url)
        _watch_steps(Workspace(folder / "postgresql", starter=starter), count)


def work(folder: Path, count: int) -> None:
    """With the real encoders, on the demo's pictures. The first six memes load them and are not counted."""
    import torch

    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    workspace = Workspace(folder / "workspace")
    for number, (record, picture) in enumerate(zip(_records(count + 6), made_up.PICTURES, strict=False)):
        if number == 6:
            backlog.score_all(workspace)
            index_all(workspace)
            start = time.process_time()
        record.picture = picture.read_bytes()
        store_meme(workspace, workspace.owner, "forum", record)
    index_all(workspace)
    scored = 0
    while done := backlog.score_slice(workspace, limit=SLICE):
        scored += done
    print(f"Storing, indexing and scoring: {(time.process_time() - start) / scored:.2f} core-seconds a meme")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB")


def flush(folder: Path, count: int) -> None:
    import_speed.make_data_set(folder / "memes", count, 128)
    ratios = []
    for run in range(3):
        flushed, unflushed = (Workspace(folder / f"{name}-{run}") for name in ("flushed", "unflushed"))
        with mock.patch.object(store, "flush"):
            without = import_speed.seconds(partial(import_path, unflushed, unflushed.owner, folder / "memes"))
        ratios.append(import_speed.seconds(partial(import_path, flushed, flushed.owner, folder / "memes")) / without)
    print(f"Flushed / unflushed import: {median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})")


def keeping(folder: Path, count: int) -> None:
    workspace = made_up.workspace_of(folder, count)
    with Postgres(durable=True) as postgres, postgres.database() as url:
        steps = {
            "backup": lambda: back_up(workspace, folder / "backup.tar"),
            "restore": lambda: restore(folder / "restored", folder / "backup.tar"),
            "check": lambda: list(damage(workspace)),
            "move": lambda: move(workspace, database=url),
            "backup from PostgreSQL": lambda: back_up(Workspace(workspace.root), folder / "second.tar"),
        }
        for name, step in steps.items():
            print(f"{name:<24}{import_speed.seconds(step):.1f} s", flush=True)


def main() -> None:
    parts = {"work": (work, 30), "lock": (lock, 300), "flush": (flush, 10_000), "keeping": (keeping, 10_000)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--memes", type=int)
    arguments = parser.parse_args()
    measure, count = parts[arguments.part]
    (scratch := arguments.folder.resolve() / arguments.part).mkdir(parents=True)
    try:
        measure(scratch, arguments.memes or count)
    finally:
        shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
