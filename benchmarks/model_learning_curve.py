"""Quality after so many decisions, with a data set's labels standing in for moderators.

python -m benchmarks.model_learning_curve DATA
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.model_data import arguments, columns, grouped, held_out_third, read_memes, trained
from benchmarks.starter_memes import PLAIN, PRINTED
from benchmarks.starter_sentences import split_sentences
from memeaudit.model.api.inputs import MIN_PER_CLASS, MemeInput
from memeaudit.model.api.recipe import Recipe
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.metrics import auroc
from memeaudit.model.storage.manifest import STARTER_FOLDER

DRAWS = {20: 10, 100: 5, 500: 3}
SENTENCES = 300


def curve(folder: Path, sentences: list[tuple[str, int]], cache: Path) -> None:
    pool, judged = held_out_third(grouped(read_memes(folder), cache))
    memes, labels, _ = columns(judged)

    def measure(scorer: EnsembleModel) -> list[float | None]:
        logits = scorer.logits(memes)
        accuracy = float(np.mean((1 / (1 + np.exp(-logits)) >= scorer.manifest.threshold) == labels))
        kept = auroc([label for _, label in sentences], scorer.logits([MemeInput(text) for text, _ in sentences]))
        return [auroc(labels, logits), accuracy, kept]

    def row(decisions: int, draws: list[list[float | None]]) -> None:
        aurocs, accuracies, kept = np.array(draws).T
        spread = f"{aurocs.mean():.3f} ({aurocs.min():.3f} to {aurocs.max():.3f})"
        better = f"{(aurocs > start[0]).sum()} of {len(draws)}"
        print(
            f"| {folder.name} | {decisions} | {spread} | {better} | {accuracies.mean():.3f} | {kept.mean():.3f} |",
            flush=True,
        )

    start = measure(EnsembleModel(STARTER_FOLDER, cache))
    row(0, [start])
    for size, count in {**{size: n for size, n in DRAWS.items() if size < len(pool)}, len(pool): 1}.items():
        random, draws = np.random.default_rng(size), []
        while len(draws) < count:
            decided = [pool[i] for i in random.permutation(len(pool))[:size]]
            if sum(example.label for example in decided) < MIN_PER_CLASS:
                continue
            with tempfile.TemporaryDirectory() as scratch:
                draws.append(measure(trained(decided, Recipe(), Path(scratch), cache)))
        row(size, draws)


def main() -> None:
    options = arguments(__doc__).parse_args()
    unseen = split_sentences(options.data)[1][PRINTED + PLAIN :][:SENTENCES]
    print("| Data | Decisions | AUROC (range) | Draws that beat the starter | Accuracy | AUROC on hateful sentences |")
    print("|---|---|---|---|---|---|")
    for name in ("harm-c", "multioff"):
        curve(options.data / name, unseen, options.cache)


if __name__ == "__main__":
    main()
