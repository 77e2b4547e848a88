"""Every family and variant on Harm-C, by paired, grouped cross-validation on its train and val splits.

python -m benchmarks.families DATA RESULTS [--only TITLE ...] [--test]

Each finished row is kept in RESULTS, so a stopped run resumes. `--test` adds each family's final figure on the test
split: choose nothing by it.
"""

import json
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit

from benchmarks.model_data import arguments, columns, grouped, read_memes, shown
from memeaudit.model import metrics
from memeaudit.model.api.categories import classes_of
from memeaudit.model.api.inputs import Example
from memeaudit.model.api.recipe import FAMILIES, UNIMODAL, Recipe
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.storage.files import write_json
from memeaudit.model.storage.manifest import (
    OUT_OF_FOLD_CATEGORIES_FILE,
    STARTER_FOLDER,
    read_manifest,
    read_out_of_fold,
)
from memeaudit.model.training.calibration import evolve_weights
from memeaudit.model.training.ensemble import train
from memeaudit.model.training.versions import copy_version
from memeaudit.workflows.retrain.auxiliary import read_auxiliary

AUXILIARY_TEXTS = 1000
MULTIMODAL = [family for family in FAMILIES if family not in UNIMODAL]


@dataclass(frozen=True)
class Row:
    """Unless `shipped`, the network is alone: the starter and the neighbours would hide what it does."""

    title: str
    against: str | None
    settings: dict[str, Any] = field(default_factory=dict)
    shipped: bool = False
    auxiliary: bool = False

    @property
    def recipe(self) -> Recipe:
        alone = {} if self.shipped else {"neighbour_share": 0.0}
        return Recipe(categories="harm").with_settings(alone | self.settings)


_DROPOUTS = {"text_to_text_dropout": 0.3, "picture_to_picture_dropout": 0.1}
_DROPOUTS |= {"text_to_picture_dropout": 0.05, "picture_to_text_dropout": 0.05}
_FULL_GAN = {"family": "gan-fusion", "fusion_weight": 1.0}
_PUBLISHED = {
    "picture_encoder": "vgg",
    "fusion_weight": 1.0,
    "entities": "on",
    "object_tags": "on",
    "text_cleaning": "on",
}
ROWS = [
    Row("uniter", None),
    Row("two-stream", "uniter", {"family": "two-stream"}),
    Row("concat", "uniter", {"family": "concat"}),
    Row("auto-fusion", "concat", {"family": "auto-fusion"}),
    Row("gan-fusion", "auto-fusion", {"family": "gan-fusion"}),
    Row("auto-fusion, loss at full weight", "auto-fusion", {"family": "auto-fusion", "fusion_weight": 1.0}),
    Row("gan-fusion, loss at full weight", "gan-fusion", _FULL_GAN),
    Row("gan-fusion, loss at full weight, six epochs", "gan-fusion", {**_FULL_GAN, "epochs": 6}),
    Row("text-only", "concat", {"family": "text-only"}),
    Row("picture-only", "concat", {"family": "picture-only"}),
    Row("uniter, another seed", "uniter", {"seed": 1}),
    Row("uniter, no category head", "uniter", {"categories": "none"}),
    Row("uniter, warm-up", "uniter", {"warm_up_epochs": 1}),
    Row("uniter, auxiliary task", "uniter", auxiliary=True),
    Row("uniter, two layers", "uniter", {"layers": 2}),
    Row("uniter, two layers, four dropouts", "uniter, two layers", {"layers": 2, **_DROPOUTS}),
    Row("uniter, object tags", "uniter", {"object_tags": "on"}),
    Row("uniter, entities", "uniter", {"entities": "on"}),
    Row("uniter, text cleaning", "uniter", {"text_cleaning": "on"}),
    Row("concat, as published", "concat", {"family": "concat", **_PUBLISHED}),
    Row("auto-fusion, as published", "concat, as published", {"family": "auto-fusion", **_PUBLISHED}),
    Row("gan-fusion, as published", "auto-fusion, as published", {"family": "gan-fusion", **_PUBLISHED}),
    Row(
        "gan-fusion, as published, loss at a tenth",
        "auto-fusion, as published",
        {"family": "gan-fusion", **_PUBLISHED, "fusion_weight": 0.1},
    ),
    Row("shipped uniter", None, shipped=True),
    *(Row(f"shipped {family}", "shipped uniter", {"family": family}, shipped=True) for family in FAMILIES[1:]),
    Row("shipped uniter, text cleaning", "shipped uniter", {"text_cleaning": "on"}, shipped=True),
]


@dataclass
class Study:
    data: Path
    cache: Path
    results: Path

    @cached_property
    def training(self) -> list[Example]:
        return grouped(self._with_levels(read_memes(self.data / "harm-c")), self.cache)

    @cached_property
    def everything(self) -> list[Example]:
        return grouped(self.training + self._with_levels(read_memes(self.data / "harm-c", test=True)), self.cache)

    @property
    def test(self) -> list[Example]:
        return self.everything[len(self.training) :]

    @property
    def new_in_test(self) -> list[bool]:
        """Which test memes share no group with a training meme."""
        seen = {example.group for example in self.everything[: len(self.training)]}
        return [example.group not in seen for example in self.test]

    def _with_levels(self, examples: Sequence[Example]) -> list[Example]:
        lines = [line for file in (self.data / "harm-c").glob("*.jsonl") for line in file.read_bytes().splitlines()]
        levels = {row["id"]: row["labels"][0] for row in map(json.loads, lines)}
        return [replace(example, categories=(levels[example.key],)) for example in examples]

    def file(self, row: Row) -> Path:
        return self.results / f"{row.title.replace(',', '').replace(' ', '-')}.json"

    def run(self, row: Row, *, with_test: bool) -> None:
        """Keeps each meme's out-of-fold score and category, and its test score from the same version."""
        examples, texts = self.training, []
        if row.auxiliary:
            texts = read_auxiliary(self.data / "text" / "hatemoji-build.jsonl", "target", most=AUXILIARY_TEXTS)
        with tempfile.TemporaryDirectory() as scratch:
            folder, base = Path(scratch) / "version", STARTER_FOLDER if row.shipped else _encoders_only(Path(scratch))
            start = time.process_time()
            manifest = train(
                examples, auxiliary=texts, recipe=row.recipe, out_folder=folder, cache_folder=self.cache, base=base
            )
            result: dict[str, Any] = {"seconds": time.process_time() - start, "threshold": manifest.threshold}
            proba = read_out_of_fold(folder)
            named = json.loads((folder / OUT_OF_FOLD_CATEGORIES_FILE).read_text()) if manifest.categories else {}
            result["folds"] = [(proba[example.key], named.get(example.key)) for example in examples]
            if with_test:
                scores = EnsembleModel(folder, self.cache).predict([example.meme for example in self.test])
                result["test"] = [(score.proba, score.category) for score in scores]
        write_json(self.file(row), result)


def _encoders_only(scratch: Path) -> Path:
    """The starter's encoders without its score."""
    copy_version(STARTER_FOLDER, folder := scratch / "encoders")
    replace(read_manifest(folder), start_only=True).write(folder)
    return folder


class Scores:
    """One row's answers for some examples, on the binary task and on the three levels."""

    def __init__(self, examples: Sequence[Example], answers: Sequence[Sequence[Any]], threshold: float) -> None:
        _, self.labels, self.groups = columns(examples)
        self.proba, suggested = np.array([proba for proba, _ in answers]), [category for _, category in answers]
        self.threshold, self.has_levels = threshold, all(suggested)
        named, flagged = [example.categories for example in examples], (self.proba >= threshold).tolist()
        _, self.true, self.predicted = classes_of(self.labels.tolist(), named, flagged, suggested)

    def cells(self, reference: Scores | None = None) -> list[str]:
        auroc = metrics.summarise(self.labels, self.proba, threshold=self.threshold, groups=self.groups)["auroc"]
        cells = [shown(auroc), "", "", "", "", ""]
        if reference:
            gain = metrics.auroc_difference(self.labels, self.proba, reference.proba, groups=self.groups)
            cells[1] = shown(gain, "+")
        if self.has_levels:
            levels = metrics.summarise_classes(self.true, self.predicted, groups=self.groups)
            cells[2:5] = f"{levels['precision'].value:.3f}", f"{levels['recall'].value:.3f}", shown(levels["f1"])
        if self.has_levels and reference:
            gain = metrics.macro_f1_difference(self.true, self.predicted, reference.predicted, groups=self.groups)
            cells[5] = shown(gain, "+")
        return cells


def mixed(scores: Sequence[Scores]) -> np.ndarray:
    """Each half of the groups is scored with weights that the evolutionary search found on the other half."""
    logits, labels = logit(np.column_stack([each.proba for each in scores]).clip(1e-6, 1 - 1e-6)), scores[0].labels
    half, result = np.unique(scores[0].groups, return_inverse=True)[1] % 2 == 0, np.zeros(len(labels))
    for judged in (half, ~half):
        weights = evolve_weights(logits[~judged], labels[~judged], Recipe(), lambda progress: None)
        result[judged] = logits[judged] @ weights
    return result


def _line(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def report(study: Study) -> None:
    results = {row.title: json.loads(study.file(row).read_text()) for row in ROWS if study.file(row).exists()}
    scores = {title: Scores(study.training, each["folds"], each["threshold"]) for title, each in results.items()}
    _line("Row", "Against", "AUROC", "Difference", "Precision", "Recall", "F1", "Difference", "CPU s")
    _line(*["---"] * 9)
    for row in (row for row in ROWS if row.title in results):
        cells = scores[row.title].cells(scores.get(row.against or ""))
        _line(row.title, row.against or "", *cells, round(results[row.title]["seconds"]))
    for gan, concat in [(f"gan-fusion{suffix}", f"concat{suffix}") for suffix in ("", ", as published")]:
        if {gan, concat} <= scores.keys():
            _line(gan, concat, *scores[gan].cells(scores[concat]), "")
    for prefix in ("", "shipped "):
        if all(prefix + family in scores for family in MULTIMODAL):
            first, *_ = chosen = [scores[prefix + family] for family in MULTIMODAL]
            mixture = Scores(study.training, [(score, None) for score in mixed(chosen)], 0)
            _line(f"{prefix}five families, mixed", f"{prefix}uniter", *mixture.cells(first), "")
    if tested := {title: each for title, each in results.items() if "test" in each}:
        print()
        new = study.new_in_test
        _line("Row", "Test AUROC", f"On the {sum(new)} that repeat no training meme", "Precision", "Recall", "F1")
        _line(*["---"] * 6)
        for title, each in tested.items():
            auroc, _, *levels, _ = Scores(study.test, each["test"], each["threshold"]).cells()
            unrepeated = Scores([*compress(study.test, new)], [*compress(each["test"], new)], each["threshold"])
            _line(title, auroc, unrepeated.cells()[0], *levels)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("results", type=Path, help="where finished rows are kept")
    parser.add_argument("--only", nargs="*", metavar="TITLE", help="run only these rows, and print no table")
    parser.add_argument("--test", action="store_true", help="also score the test split with the shipped recipes")
    options = parser.parse_args()
    study = Study(options.data, options.cache, options.results)
    for row in ROWS:
        if not study.file(row).exists() and (options.only is None or row.title in options.only):
            print(f"Training {row.title}", file=sys.stderr, flush=True)
            study.run(row, with_test=options.test and row.title.removeprefix("shipped ") in FAMILIES and row.shipped)
    if not options.only:
        report(study)


if __name__ == "__main__":
    main()
