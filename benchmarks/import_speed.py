"""How import grows with the number of rows, and what it costs beyond handling the pictures.

    python -m benchmarks.import_speed FOLDER

FOLDER gets the made-up data set and the workspaces, so it should lie on the disk that is to be measured.
"""

import argparse
import io
import json
import os
import random
import resource
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from PIL import Image

from memeaudit.workflows.export.kinds import export
from memeaudit.workflows.ingest import import_path
from memeaudit.workflows.workspace import Workspace

WORDS = ["when", "the", "cat", "finally", "monday", "coffee", "nobody", "me", "again", "look", "how", "many", "people"]


def make_data_set(folder: Path, rows: int, side: int) -> None:
    """Distinct JPEG pictures with captions and labels. It is kept for the next run."""
    if (folder / "train.jsonl").exists():
        return
    (folder / "img").mkdir(parents=True, exist_ok=True)
    chance = random.Random(0)
    lines = []
    for number in range(rows):
        name = f"img/{number:06d}.jpg"
        Image.frombytes("RGB", (8, 8), chance.randbytes(192)).resize((side, side)).save(folder / name)
        row = {"id": f"{number:06d}", "img": name, "text": " ".join(chance.choices(WORDS, k=10)), "label": number % 2}
        lines.append(json.dumps(row) + "\n")
    (folder / "train.jsonl").write_text("".join(lines))


def read_decode_copy(data_set: Path, target: Path) -> None:
    target.mkdir()
    for entry in os.scandir(data_set / "img"):
        data = Path(entry).read_bytes()
        Image.open(io.BytesIO(data)).load()
        (target / entry.name).write_bytes(data)


def seconds(work: Callable[[], object]) -> float:
    os.sync()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(folder: Path, rows: int, side: int, run: int = 0) -> dict[str, float]:
    data_set, scratch = folder / f"memes-{rows}-{side}", folder / f"scratch-{rows}" / str(run)
    for picture in (data_set / "img").iterdir():  # So that neither side pays for a cold disk cache.
        picture.read_bytes()
    workspace = Workspace(scratch / "workspace")
    bring_in = partial(import_path, workspace, workspace.owner, data_set)
    times = {
        "pictures only": seconds(partial(read_decode_copy, data_set, scratch / "copies")),
        "import": seconds(bring_in),
    }
    start = time.perf_counter()
    exported = export(workspace, workspace.owner, "memes", scratch / "memes.csv")
    if exported.rows != rows:
        raise SystemExit(f"Only {exported.rows:,} of {rows:,} rows were imported.")
    return times | {"export": time.perf_counter() - start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=100_000, help="the larger size; the smaller is a tenth of it")
    parser.add_argument("--side", type=int, default=128, help="of each picture, in pixels")
    parser.add_argument("--prepare", action="store_true", help="only make the data sets and clear earlier runs")
    arguments = parser.parse_args()
    sizes = (arguments.rows // 10, arguments.rows)
    for rows in sizes:
        make_data_set(arguments.folder / f"memes-{rows}-{arguments.side}", rows, arguments.side)
        shutil.rmtree(arguments.folder / f"scratch-{rows}", ignore_errors=True)
    if arguments.prepare:
        return

    # The smaller size takes only seconds, so one run of it would be mostly noise.
    runs = [measure(arguments.folder, sizes[0], arguments.side, run) for run in range(3)]
    small = {name: median(run[name] for run in runs) for name in runs[0]}
    large = measure(arguments.folder, sizes[1], arguments.side)
    print(f"{'seconds':<14}{sizes[0]:>10,}{sizes[1]:>10,}{'growth':>9}")
    for name in small:
        print(f"{name:<14}{small[name]:>10.2f}{large[name]:>10.2f}{large[name] / small[name]:>8.1f}x")
    print(f"{'import / pictures only':<24}{large['import'] / large['pictures only']:>9.2f}x")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
