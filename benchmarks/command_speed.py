"""Each command that reads the memes, from its start to its end, on a small data set and on one five times as large.

python -m benchmarks.command_speed DATA --cache DIR
"""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.model_data import arguments, read_memes, seconds
from tests.browser.server import MEMEAUDIT

COMMANDS = (
    "import {folder}",
    "score",
    "explain {id}",
    "pairs mine",
    "train",
    "evaluate --version v1",
    "models compare v1",
    "models activate v1",
    "audit -o report.html",
    "export memes -o memes.xlsx",
    "export training -o training.zip",
    "snapshots create first",
    "backup backup.zip",
    "check",
    "erase {id} --yes",
    "status",
)


def times(folder: Path, cache: Path) -> list[float]:
    blanks = {"folder": folder.resolve(), "id": read_memes(folder)[0].key}
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(cache, Path(scratch) / "workspace" / "features")
        measured = []
        for command in COMMANDS:
            words = [word.format(**blanks) for word in command.split()]
            run = partial(subprocess.run, [*MEMEAUDIT, "--workspace", "workspace", *words], cwd=scratch)
            # An import exits with 1 if it rejects a row, and MultiOFF lacks a picture.
            measured.append(seconds(partial(run, stdout=subprocess.DEVNULL, check=words[0] != "import")))
        return measured


def main() -> None:
    options = arguments(__doc__).parse_args()
    small, large = (times(options.data / name, options.cache) for name in ("multioff", "harm-c"))
    for command, *both in zip(COMMANDS, small, large, strict=True):
        print(f"| `{command}` | {both[0]:.1f} s | {both[1]:.1f} s |")


if __name__ == "__main__":
    main()
