"""What each part of the recipe does on Harm-C, judged on a third of its train and val splits.

python -m benchmarks.model_ablation DATA [--paper]
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.model_data import arguments, columns, grouped, held_out_third, read_memes, shown, trained
from memeaudit.model.api.recipe import PRESETS, Recipe
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.metrics import auroc, auroc_difference
from memeaudit.model.training.combining import combine

UPSAMPLED = {"confounders": "same-caption", "confounder_repeats": 3}
BOTH = {**UPSAMPLED, "hateful_weight": 1.8}
SEARCHED = {**BOTH, "folds": 15, "ensemble_weights": "evolution"}
VARIANTS: dict[str, dict[str, Any]] = {
    "another seed": {"seed": 1},
    "UNITER alone, no neighbours": {"neighbour_share": 0.0},
    "neighbours alone": {"neighbour_share": 1.0, "epochs": 1},
    "two layers, width 128, four epochs": {"layers": 2, "width": 128, "epochs": 4, "learning_rate": 3e-4},
    "CFU": UPSAMPLED,
    "CFU + HW": BOTH,
    "CFU + HW + MRL": {**BOTH, "ranking_weight": 1.0},
    "CV15 + CFU + HW": {**BOTH, "folds": 15},
    "CV15 + CFU + HW + search": {**SEARCHED, "development": "held-out"},
    "CV15 + CFU + HW + search, FINAL": {**SEARCHED, "development": "half"},
}
COMBINED = ("default", "UNITER alone, no neighbours", "CFU + HW + MRL", "CV15 + CFU + HW")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "--paper", action="store_true", help="also the paper preset, which takes longer than all the rest"
    )
    options = parser.parse_args()
    pool, judged = held_out_third(grouped(read_memes(options.data / "harm-c"), options.cache))
    development = {example.group for example in pool if example.in_development_set}
    training = [example for example in pool if example.group not in development]
    memes, labels, groups = columns(judged)
    print(f"{len(training)} memes to train on, {len(pool) - len(training)} for development, {len(judged)} judged\n")
    print("| Variant | AUROC | Against the default |\n|---|---|---|")

    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: Path(scratch) / str(i) for i, name in enumerate(["default", *VARIANTS])}
        default = trained(training, Recipe(), folders["default"], options.cache)
        reference = default.logits(memes)

        def row(title: str, logits: np.ndarray) -> None:
            difference = auroc_difference(labels, logits, reference, groups=groups)
            print(f"| {title} | {auroc(labels, logits):.3f} | {shown(difference, '+')} |", flush=True)

        row("default", reference)
        row("one member", default.runtime.member_logits(memes)[:, 0])
        row(
            "no starter, untuned words",
            trained(training, Recipe(), Path(scratch) / "bare", options.cache, None).logits(memes),
        )
        for name, settings in VARIANTS.items():
            examples = pool if "development" in settings else training
            row(name, trained(examples, Recipe(**settings), folders[name], options.cache).logits(memes))
        mixed = Path(scratch) / "combined"
        combine(
            [folders[name] for name in COMBINED], pool, recipe=Recipe(), out_folder=mixed, cache_folder=options.cache
        )
        row("ensemble of four ensembles", EnsembleModel(mixed, options.cache).logits(memes))
        if options.paper:
            row("`paper` preset", trained(pool, PRESETS["paper"], Path(scratch) / "paper", options.cache).logits(memes))


if __name__ == "__main__":
    main()
