"""Rebuild the starter ensemble: the word encoder's adapter, the members, the threshold and the hate symbols.

python -m benchmarks.starter DATA [--out FOLDER] [--adapter FILE]
"""

import hashlib
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from tqdm import tqdm

from benchmarks.model_data import arguments, columns, shown
from benchmarks.starter_adapter import tune_adapter
from benchmarks.starter_memes import ORDINARY, all_sources, leniency_of, pairs_of
from benchmarks.starter_sentences import Sentence, second_stage, split_sentences, third_stage
from benchmarks.starter_symbols import NEUTRAL, fit_detector, read_symbols, unit_vectors
from memeaudit.model.api.inputs import Example, MemeInput
from memeaudit.model.api.recipe import Recipe
from memeaudit.model.encoders.catalogue import CAPTION, PICTURE, WORDS
from memeaudit.model.encoders.text import WordEncoder
from memeaudit.model.metrics import Estimate, summarise
from memeaudit.model.storage.manifest import (
    MANIFEST_FILE,
    STARTER_FOLDER,
    SYMBOLS_FILE,
    Manifest,
    read_out_of_fold,
)
from memeaudit.model.training.ensemble import train
from memeaudit.model.training.versions import copy_version, stored_metrics

RECIPE = Recipe(categories="groups")
ORDINARY_FLAGGED = 0.025
"""Where hate is rare, the false alarms on ordinary memes decide how much work a team gets."""


def tune_words(sentences: Sequence[Sentence], out_file: Path, start: Path | None = None) -> Path:
    encoder = WordEncoder(WORDS)
    with tqdm(desc="Tuning the word encoder") as bar:

        def on_step(done: int, total: int, loss: float) -> None:
            bar.total = total
            bar.set_postfix(loss=f"{loss:.2f}", refresh=False)
            bar.update()

        tune_adapter(
            encoder.network,
            lambda texts: torch.stack([row[0] for row in encoder.encode([MemeInput(text) for text in texts])]),
            [text for text, _ in sentences],
            [label for _, label in sentences],
            out_file=out_file,
            epochs=1,
            on_step=on_step,
            start=start,
        )
    return out_file


def write_start(adapter: Path, folder: Path) -> Path:
    """A base with the tuned encoders and no members."""
    name = f"adapter-{hashlib.sha256(adapter.read_bytes()).hexdigest()[:12]}.safetensors"
    Manifest("uniter", 0, encoders=[PICTURE, CAPTION, replace(WORDS, adapter=name)], start_only=True).write(folder)
    shutil.copyfile(adapter, folder / name)
    return folder


def finish(manifest: Manifest, sources: Mapping[str, list[Example]], folder: Path, cache: Path) -> None:
    """Set the threshold from out-of-fold scores, add the symbols, and print the figures."""
    scores, examples = read_out_of_fold(folder), list(chain(*sources.values()))
    ordinary = [e for e in examples if e.split == ORDINARY and not e.label]
    threshold = round(float(np.quantile([scores[e.key] for e in ordinary], 1 - ORDINARY_FLAGGED)), 3)

    symbols = read_symbols()
    described, neutral = (
        unit_vectors(CAPTION, [*map(MemeInput, texts)], cache) for texts in (symbols.values(), NEUTRAL)
    )
    # Crosses, robes and flags look most like the symbols, so the harmless memes about religion count too.
    pictures = [e.meme for e in ordinary + sources["religious"] if not e.label]
    detector = fit_detector(described, neutral, unit_vectors(PICTURE, pictures, cache), threshold)
    save_file(detector.state_dict(), folder / SYMBOLS_FILE)

    def summary(rows: Sequence[Example]) -> dict[str, Estimate]:
        _, labels, groups = columns(rows)
        return summarise(labels, [scores[e.key] for e in rows], threshold=threshold, groups=groups)

    # The figures that the app shows are of real memes that were labelled under the policy.
    memes = [e for name in ("imgflip", "harm-c", "multioff") for e in sources[name]]
    metrics = stored_metrics(len(memes), summary(memes))
    replace(manifest, threshold=threshold, symbols=list(symbols), metrics=metrics).write(folder)

    print(f"Threshold {threshold}, from {len(ordinary)} ordinary memes. Out of fold, without the symbols:\n")
    print("| Source | Memes | Hateful | AUROC | Recall | Others flagged |\n|---|---|---|---|---|---|")
    for name, rows in sources.items():
        figures, wrong = summary(rows), np.mean([scores[e.key] >= threshold for e in rows if not e.label])
        cells = [name, len(rows), sum(e.label for e in rows), shown(figures["auroc"]), shown(figures["recall"])]
        print("|", *(f"{cell} |" for cell in cells), f"{wrong:.3f} |")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--out", type=Path, default=STARTER_FOLDER, help="its weights and JSON files are replaced")
    parser.add_argument("--adapter", type=Path, help="use this adapter instead of tuning one")
    options = parser.parse_args()
    sources = all_sources(options.data, options.cache)
    with tempfile.TemporaryDirectory() as temporary:
        scratch, adapter, examples = Path(temporary), options.adapter, list(chain(*sources.values()))
        if not adapter:
            stages = (split_sentences(options.data)[0], second_stage(options.data), third_stage(options.data))
            for number, sentences in enumerate(stages):
                adapter = tune_words(sentences, scratch / f"stage-{number}.safetensors", adapter)
        folders = {"out_folder": scratch / "starter", "cache_folder": options.cache}
        base = write_start(adapter, scratch / "start")
        manifest = train(
            examples, pairs=pairs_of(examples), leniency=leniency_of(examples), recipe=RECIPE, base=base, **folders
        )
        finish(manifest, sources, *folders.values())
        for old in [*options.out.glob("*.safetensors"), *options.out.glob(MANIFEST_FILE)]:
            old.unlink()
        copy_version(folders["out_folder"], options.out)
    print(f"\nSize: {sum(file.stat().st_size for file in options.out.iterdir()) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
