"""Whether confirmed pairs improve pair accuracy on pairs that were not trained on.

    python -m benchmarks.pair_training DATA [--cache DIR]

Each of Hatemoji's contrast pairs is put on one picture, so only the caption tells its two memes apart.
"""

import argparse
import json
import random
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from memeaudit.model.api.inputs import Example, MemeInput
from memeaudit.model.api.recipe import Recipe
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.training.ensemble import train

PICTURES = sorted((Path(__file__).parents[1] / "assets" / "demo" / "img").glob("*.jpg"))[10:30]
SINGLES, TRAINING_PAIRS, UNSEEN_PAIRS = 300, 200, 300
SEEDS = 3
RECIPE = Recipe(folds=3)

Contrast = tuple[Example, Example]


def scene(file: Path) -> Image.Image:
    """A demo picture without its printed caption."""
    return Image.open(file).crop((0, 150, 640, 450)).convert("RGB")


def contrasts(file: Path, draw: random.Random) -> list[Contrast]:
    """Shuffled, with no sentence in two pairs. The published splits cut through pairs, so only train is used."""
    rows = {row["entry_id"]: row for row in map(json.loads, file.read_text().splitlines())}
    found: list[Contrast] = []
    used: set[str] = set()

    def example(row: dict[str, Any], picture: Path, group: int) -> Example:
        meme = MemeInput(row["text"], f"scene-{picture.stem}", partial(scene, picture))
        return Example(str(row["entry_id"]), meme, row["label"], str(group))

    for key, hateful in rows.items():
        benign = rows.get(hateful["matched_id"])
        if (
            not benign
            or (hateful["label"], benign["label"]) != (1, 0)
            or {hateful["split"], benign["split"]} != {"train"}
        ):
            continue
        if len(texts := {hateful["text"].lower(), benign["text"].lower()} - used) == 2:
            used |= texts
            picture = draw.choice(PICTURES)
            found.append((example(hateful, picture, key), example(benign, picture, key)))
    draw.shuffle(found)
    return found


def outcomes(
    examples: list[Example], pairs: list[Contrast], recipe: Recipe, unseen: list[Contrast], cache: Path
) -> np.ndarray:
    """(2, unseen pairs), averaged over seeds: whether the hateful one scores higher, and whether both are right."""
    results, keys = [], [(hateful.key, benign.key) for hateful, benign in pairs]
    for seed in range(SEEDS):
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "version"
            manifest = train(
                examples, pairs=keys, recipe=replace(recipe, seed=seed), out_folder=out, cache_folder=cache
            )
            scores = EnsembleModel(out, cache).predict([example.meme for pair in unseen for example in pair])
        hateful, benign = np.array([score.proba for score in scores]).reshape(-1, 2).T
        results.append([hateful > benign, (hateful >= manifest.threshold) & (benign < manifest.threshold)])
    return np.mean(results, axis=0)


def with_interval(values: np.ndarray, sign: str = "") -> str:
    resampled = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
    low, high = 100 * np.percentile(resampled, [2.5, 97.5])
    return f"{100 * values.mean():{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


def main(data: Path, cache: Path) -> None:
    found = contrasts(data / "text" / "hatemoji-build.jsonl", random.Random(0))
    pairs, rest, unseen = found[:TRAINING_PAIRS], found[TRAINING_PAIRS:-UNSEEN_PAIRS], found[-UNSEEN_PAIRS:]
    lone = [pair[number % 2] for number, pair in enumerate(rest[: SINGLES + 2 * TRAINING_PAIRS])]
    with_pairs = lone[:SINGLES] + [example for pair in pairs for example in pair]
    seen_per_epoch = SINGLES + 2 * TRAINING_PAIRS * RECIPE.confounder_repeats
    as_long = replace(RECIPE, epochs=round(RECIPE.epochs * seen_per_epoch / len(with_pairs)))
    runs = {
        "pairs present, not confirmed": (with_pairs, [], RECIPE),
        "as many memes, but no pairs": (lone, [], RECIPE),
        "pairs confirmed": (with_pairs, pairs, RECIPE),
        "pairs confirmed, with the ranking loss": (with_pairs, pairs, replace(RECIPE, ranking_weight=1.0)),
        "not confirmed, trained as long as if they were": (with_pairs, [], as_long),
    }
    print(f"{len(with_pairs)} memes, {len(unseen)} unseen pairs, {SEEDS} seeds, {RECIPE}")
    print("| Training | Ranked right | Change | Both right | Change |\n|---|---|---|---|---|")
    baseline = None
    for name, run in runs.items():
        result = outcomes(*run, unseen, cache)
        baseline = result if baseline is None else baseline
        cells = [
            f"{with_interval(own)} | {with_interval(own - base, '+')}"
            for own, base in zip(result, baseline, strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds text/hatemoji-build.jsonl")
    parser.add_argument("--cache", type=Path, help="where to keep the encoders' features between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.data, arguments.cache or Path(scratch))
