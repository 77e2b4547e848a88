"""Intake, raids, a new threshold and a new filter, each as a ratio within one run.

    python -m benchmarks.throughput FOLDER RELEASE [--parts intake reposts threshold filters]

FOLDER keeps the made-up workspaces between runs. RELEASE is a checkout of release 0.1.0, which needs `huey`.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import func, select

from benchmarks import made_up
from benchmarks.import_speed import seconds
from benchmarks.scale import Desk, Times
from benchmarks.scale_steps import CHOICES
from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.formats.datasets import MemeRecord
from memeaudit.workflows.evaluation.thresholds import set_threshold
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.pipeline.storing import IncomingMeme, MemeWriter, store_meme
from memeaudit.workflows.platforms import events
from memeaudit.workflows.review import deciding
from memeaudit.workflows.review.queue import QueueChoice
from memeaudit.workflows.storage.locations import store_settings
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import Server
from tests.services import Postgres

INTAKE_MEMES = 240
REPOST_ROUNDS = 25
SERVER_STARTS = 3
# Either release runs it with its own code. The encoders never run under the lock, so they are stand-ins.
_WATCH_INTAKE = """
import pathlib, sys
from benchmarks import deployment
from tests.standins import make_tiny_ensemble
folder = pathlib.Path(sys.argv[1])
deployment.store_settings(folder / "workspace", database=sys.argv[2])
workspace = deployment.Workspace(folder / "workspace", starter=make_tiny_ensemble(folder / "tiny"))
deployment._watch_steps(workspace, int(sys.argv[3]))
"""


def _lock_milliseconds(postgres: Postgres, checkout: Path) -> float:
    with tempfile.TemporaryDirectory() as folder, postgres.database() as url:
        command = [sys.executable, "-c", _WATCH_INTAKE, folder, url, str(INTAKE_MEMES)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), os.environ.get("PYTHONPATH", "")])}
        lines = subprocess.check_output(command, cwd=checkout, env=environment, text=True).splitlines()
    print(checkout, *lines, sep="\n  ", flush=True)
    return sum(float(re.findall(r"([\d.]+) ms", line)[0]) for line in lines if "decide" not in line)


def intake(postgres: Postgres, release: Path) -> None:
    """There is one writer at a time, so the time that a meme holds the lock bounds any number of machines."""
    old, new = (_lock_milliseconds(postgres, each.resolve()) for each in (release, Path(__file__).parents[1]))
    print(f"Intake at most: {1000 / old:.0f} a second in 0.1.0, {1000 / new:.0f} now, {old / new:.2f}x", flush=True)


def _time_reposts(workspace: Workspace, times: Times) -> None:
    owner, picture = workspace.owner, made_up.PICTURES[0].read_bytes()

    def take_in(meme_id: str, caption: str, *, decide: bool = False) -> None:
        key = store_meme(workspace, owner, "forum", MemeRecord(meme_id, caption, picture=picture)).key
        if decide:
            deciding.decide(workspace, owner, key, deciding.Verdict.HATEFUL)
        backlog.index_all(workspace)
        while events.announce(workspace, at=now() + timedelta(hours=1)):
            pass

    take_in("raid", "raid", decide=True)
    first = IncomingMeme.of("forum", MemeRecord("raid", "raid", picture=picture))
    raid = [IncomingMeme("forum", MemeRecord(f"raid {number}", "raid"), first.picture) for number in range(998)]
    with workspace.write() as db:
        MemeWriter(workspace, db, owner).store(raid)
    name = f"the first repost and the thousandth, {workspace.engine.dialect.name}"
    for number in range(REPOST_ROUNDS):
        take_in(f"seen {number}", f"seen {number}", decide=True)
        times.take(name, 0, partial(take_in, f"first {number}", f"seen {number}"))
        times.take(name, 1, partial(take_in, f"late {number}", "raid"))


def reposts(postgres: Postgres) -> None:
    """Each is stored, indexed and announced."""
    times = Times()
    with tempfile.TemporaryDirectory() as folder, postgres.database() as url:
        store_settings(Path(folder, "postgresql"), database=url)
        for name in ("sqlite", "postgresql"):
            _time_reposts(Workspace(Path(folder, name)), times)
    times.print()


def threshold(workspaces: Sequence[Workspace]) -> None:
    times = Times()
    for side, workspace in enumerate(workspaces):
        flagged = []
        for value in (0.45, 0.5):  # The made-up flags follow the second.
            took = seconds(partial(set_threshold, workspace, workspace.owner, None, value))
            times.add("a new threshold, until every flag follows it", side, 1000 * took)
            with workspace.read() as db:
                flagged.append(db.scalar(select(func.count()).where(Meme.flagged)))
                unscored = db.scalar(select(func.count()).where(~Meme.scored))
        print(f"{workspace.root.name}: {flagged[0] - flagged[1]:,} flags change, {unscored} memes are scored again")
    times.print()


def filters(workspaces: Sequence[Workspace]) -> None:
    """Over HTTP. A server remembers a choice, so each round has new ones."""
    times = Times()
    for _ in range(SERVER_STARTS):
        with ExitStack() as stack:
            sides = [(stack.enter_context(Server(each.root, "--no-worker")), each) for each in workspaces]
            for side in sides:  # The server imports what it needs.
                Desk(*side, QueueChoice(filter=MemeFilter(sources=("forum",)))).lease()
            for name, choice in CHOICES.items():
                for number, side in enumerate(sides):
                    times.take(f"first cards: {name}", number, Desk(*side, choice).lease)
    times.print()


def main() -> None:
    parts = ["intake", "reposts", "threshold", "filters"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("release", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 1_000_000])
    options, start = parser.parse_args(), time.monotonic()
    if {"intake", "reposts"} & {*options.parts}:
        with Postgres(durable=True) as postgres:
            if "intake" in options.parts:
                intake(postgres, options.release)
            if "reposts" in options.parts:
                reposts(postgres)
    for measure in (filters, threshold):
        if measure.__name__ in options.parts:
            measure([made_up.workspace_of(options.folder, size) for size in options.sizes])
    print(f"This took {time.monotonic() - start:.0f} s.")


if __name__ == "__main__":
    main()
