"""Final figures on the test splits, after retraining on the starter. Choose nothing by them.

python -m benchmarks.model_quality DATA
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.model_data import arguments, columns, grouped, read_memes, shown, trained
from memeaudit.model.api.recipe import Recipe
from memeaudit.model.coverage.whole_meme import WholeMeme
from memeaudit.model.metrics import Estimate, summarise

MEASURES = ("auroc", "accuracy", "f1")


def retrained(folder: Path, cache: Path) -> None:
    training, test = read_memes(folder), read_memes(folder, test=True)
    together = grouped(training + test, cache)
    memes, labels, groups = columns(together[len(training) :])
    with tempfile.TemporaryDirectory() as scratch:
        model = trained(grouped(training, cache), Recipe(), Path(scratch), cache)
        proba = np.array([score.proba for score in WholeMeme(model).predict(memes)])
    stored = model.manifest.metrics
    print(f"| {folder.name}, out of fold | {stored['n']} |", *(f"{shown(Estimate(**stored[m]))} |" for m in MEASURES))
    new = ~np.isin(groups, [example.group for example in together[: len(training)]])
    for title, rows in (("test", np.ones_like(new)), ("test without repeats", new)):
        summary = summarise(
            labels[rows], proba[rows], threshold=model.threshold, groups=np.array(groups)[rows].tolist()
        )
        print(f"| {folder.name}, {title} | {rows.sum()} |", *(f"{shown(summary[m])} |" for m in MEASURES), flush=True)


def main() -> None:
    options = arguments(__doc__).parse_args()
    print("| Data | Memes | AUROC | Accuracy | F1 |\n|---|---|---|---|---|")
    for name in ("harm-c", "multioff"):
        retrained(options.data / name, options.cache)


if __name__ == "__main__":
    main()
