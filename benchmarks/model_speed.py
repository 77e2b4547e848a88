"""The time and memory of scoring and retraining, as ratios within one run.

python -m benchmarks.model_speed DATA [--memes N]
"""

import resource
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch

from benchmarks.model_data import arguments, columns, grouped, read_memes, seconds, trained, uniter_base
from memeaudit.model.api.inputs import MemeInput, in_slices
from memeaudit.model.api.recipe import Recipe
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.hardware import fast_precision
from memeaudit.model.storage.manifest import STARTER_FOLDER

ONE_BY_ONE = 24


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


@torch.no_grad()
def bare(scorer: EnsembleModel, memes: list[MemeInput]) -> None:
    for encoder in scorer.runtime.encoders:
        encoder.encode(memes)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--memes", type=int, default=192, help="how many new memes to score in bulk")
    options = parser.parse_args()
    examples = read_memes(options.data / "harm-c")
    memes = columns(examples)[0]
    sample = memes[:: len(memes) // (options.memes + ONE_BY_ONE + 1)]
    print(f"encoders in {fast_precision()}, {torch.get_num_threads()} threads")

    with tempfile.TemporaryDirectory() as scratch:
        scorer = EnsembleModel(STARTER_FOLDER, Path(scratch) / "features")
        scorer.predict([sample.pop()])
        single, encoders = 0.0, 0.0
        for i in range(ONE_BY_ONE):
            # They take turns at going first, because the first run of a new length sets up its kernels.
            meme = [sample.pop()]
            if i % 2:
                single += seconds(partial(scorer.predict, meme)) / ONE_BY_ONE
            encoders += seconds(partial(bare, scorer, meme)) / ONE_BY_ONE
            if not i % 2:
                single += seconds(partial(scorer.predict, meme)) / ONE_BY_ONE
        bulk, peaks = 0.0, []
        for batch in in_slices(sample):
            bulk += seconds(partial(scorer.predict, batch)) / len(sample)
            peaks.append(f"{peak_gigabytes():.2f}")
        cached = sum(file.stat().st_size for file in Path(scratch).rglob("*.npy")) / (len(sample) + ONE_BY_ONE + 1)
        print(f"one new meme: {single:.3f} s, {single / encoders:.2f}x the bare encoders; in bulk {bulk:.3f} s each")
        print(f"peak memory after each slice of the {len(sample)} memes, GB: {' '.join(peaks)}")
        print(f"feature cache: {cached / 1000:.0f} kB a meme")

        member, inputs = uniter_base()
        for precision in dict.fromkeys((torch.float32, fast_precision())):
            member.to(precision)
            cast = {kind: tokens._replace(values=tokens.values.to(precision)) for kind, tokens in inputs.items()}
            member.outputs(cast)
            paper = sum(seconds(partial(member.outputs, cast)) for _ in range(15))
            print(f"15 UNITER-base passes in {precision}: {paper:.2f} s, {paper / single:.1f}x one new meme")

        examples = grouped(examples, options.cache)
        EnsembleModel(STARTER_FOLDER, options.cache).predict(memes)
        retraining = seconds(partial(trained, examples, Recipe(), Path(scratch) / "version", options.cache))
        encoding = bulk * len(memes)
        print(f"retraining: {retraining:.1f} s, {retraining / encoding:.3f}x {encoding:.0f} s of encoding")


if __name__ == "__main__":
    main()
