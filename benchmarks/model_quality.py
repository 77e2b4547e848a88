"""Final figures on the test splits and on the data that is for measuring only. Choose nothing by them.

python benchmarks/model_quality.py DATA
"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.model_data import arguments, columns, grouped, over_plain, read_hatecheck, read_memes, shown, trained
from model.inputs import Example
from model.manifest import STARTER_FOLDER
from model.metrics import Estimate, summarise
from model.recipe import Recipe
from model.scoring import Scorer


def report(title: str, scorer: Scorer, examples: Sequence[Example]) -> np.ndarray:
    """Prints a row, and gives which memes are flagged."""
    memes, labels, groups = columns(examples)
    proba = np.array([score.proba for score in scorer.score(memes)])
    summary = summarise(labels, proba, threshold=scorer.manifest.threshold, groups=groups)
    print(f"| {title} | {len(memes)} | {' | '.join(shown(summary[name]) for name in ('auroc', 'accuracy', 'f1'))} |")
    return proba >= scorer.manifest.threshold


def retrained(folder: Path, cache: Path) -> None:
    training, test = read_memes(folder), read_memes(folder, test=True)
    together = grouped(training + test, cache)
    with tempfile.TemporaryDirectory() as scratch:
        scorer = trained(grouped(training, cache), Recipe(), Path(scratch), cache)
        folds = (shown(Estimate(**scorer.manifest.metrics[name])) for name in ("auroc", "accuracy", "f1"))
        print(f"| {folder.name}, out of fold | {len(training)} | {' | '.join(folds)} |")
        seen, test = {example.group for example in together[: len(training)]}, together[len(training) :]
        report(f"{folder.name}, test", scorer, test)
        report(f"{folder.name}, test without repeats", scorer, [e for e in test if e.group not in seen])


def starter(data: Path, cache: Path) -> None:
    scorer = Scorer(STARTER_FOLDER, cache)
    report("starter, Multi3Hate", scorer, read_memes(data / "multi3hate"))
    cases = read_hatecheck(data)
    examples = [
        Example(c["case_id"], over_plain(c["test_case"], "white"), int(c["label_gold"] == "hateful"), c["templ_id"])
        for c in cases
    ]
    flagged = report("starter, HateCheck over a white picture", scorer, examples)
    functions = np.array([case["functionality"] for case in cases])
    mentions = np.isin(functions, ["ident_neutral_nh", "ident_pos_nh"])
    templates = [example.group for example, chosen in zip(examples, mentions, strict=True) if chosen]
    share = summarise(np.ones(mentions.sum()), flagged[mentions], threshold=0.5, groups=templates)["recall"]
    print(f"\nFlagged, of {mentions.sum()} neutral and positive mentions of a group: {shown(share)}")
    for function in dict.fromkeys(functions):
        print(f"Flagged, {function}: {flagged[functions == function].mean():.2f}")


def main() -> None:
    options = arguments(__doc__).parse_args()
    print("| Data | Memes | AUROC | Accuracy | F1 |\n|---|---|---|---|---|")
    for name in ("harm-c", "multioff"):
        retrained(options.data / name, options.cache)
    starter(options.data, options.cache)


if __name__ == "__main__":
    main()
