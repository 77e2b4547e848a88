"""Whether explanations tell the truth: change the real input as they advise, and run the whole pipeline again.

python -m benchmarks.model_faithfulness DATA [--memes N] [--method M] [--only-time]
"""

import math
import tempfile
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from random import Random

import numpy as np
import torch
from scipy.stats import spearmanr

from benchmarks.model_data import arguments, columns, read_memes, seconds, uniter_base
from memeaudit.formats.rendering import hide_box
from memeaudit.model.api.explanation import DEFAULT_METHOD, METHODS, Attributions
from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.attribution import explain
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.storage.manifest import STARTER_FOLDER

RANDOM_CHOICES = 2
RANDOMISED_MEMES = 8
TIMED_MEMES = 15


def without_words(meme: MemeInput, explanation: Attributions, gone: np.ndarray) -> MemeInput:
    return replace(meme, caption=" ".join(word.word for i, word in enumerate(explanation.words) if i not in gone))


def without_regions(meme: MemeInput, explanation: Attributions, gone: np.ndarray) -> MemeInput:
    assert meme.load_picture
    boxes = [tuple(explanation.regions[i].box) for i in gone]
    load = meme.load_picture
    return replace(
        meme, picture_key=f"{meme.picture_key} {sorted(boxes)}", load_picture=lambda: reduce(hide_box, boxes, load())
    )


def falls(
    scorer: EnsembleModel, meme: MemeInput, explanation: Attributions, random: np.random.Generator
) -> list[list[float]]:
    """For words and for regions: the fall in the logit by the explanation, by chance, and by leave-one-out."""
    rows = []
    whole = scorer.logits([meme])[0]
    for parts, share, without in ((explanation.words, 5, without_words), (explanation.regions, 4, without_regions)):
        count = math.ceil(len(parts) / share)
        left_out = scorer.logits([without(meme, explanation, np.array([i])) for i in range(len(parts))])
        orders = [np.argsort([-part.score for part in parts]), np.argsort(left_out)]
        orders += [random.permutation(len(parts)) for _ in range(RANDOM_CHOICES)]
        ours, best, *chance = whole - scorer.logits([without(meme, explanation, order[:count]) for order in orders])
        rows.append([ours, float(np.mean(chance)), best])
    return rows


def faithfulness(scorer: EnsembleModel, memes: list[MemeInput], method: str) -> None:
    explanations = [explain(scorer, meme, method=method) for meme in memes]
    random = np.random.default_rng(0)
    fallen = np.array([falls(scorer, *case, random) for case in zip(memes, explanations, strict=True)])
    flagged = np.array([explanation.proba >= scorer.manifest.threshold for explanation in explanations])
    for title, chosen in ((f"all {len(memes)}", fallen), (f"the {flagged.sum()} flagged", fallen[flagged])):
        for part, (ours, chance, best) in zip(("words", "picture"), chosen.mean(axis=0), strict=True):
            print(f"{title}, {part}: falls {ours:.3f}, by chance {chance:.3f}, by leave-one-out {best:.3f}")
    differences = scorer.logits(memes) - scorer.logits([MemeInput("")])
    shares = np.array([sum(explanation.modalities.values()) for explanation in explanations])
    print(f"modality shares against score minus baseline: at most {np.abs(shares / differences - 1).max():.3%} apart")
    print(f"median convergence error: {np.median([abs(e.convergence_error) for e in explanations]):.2f} logits")

    torch.manual_seed(0)
    for name, weights in scorer.runtime.ensemble.state_dict().items():
        if not any(kept in name for kept in ("standardiser", "landmarks")):
            weights.copy_(torch.randn_like(weights) * weights.square().mean().sqrt())
    for part in ("words", "regions"):
        likeness = [
            spearmanr(*([p.score for p in getattr(e, part)] for e in (before, explain(scorer, meme, method=method))))[0]
            for meme, before in zip(memes[:RANDOMISED_MEMES], explanations, strict=False)
        ]
        print(f"{part}, rank correlation with those of randomised members: {np.nanmean(likeness):.2f}")


@torch.no_grad()
def bare(scorer: EnsembleModel, memes: list[MemeInput]) -> None:
    for encoder in scorer.runtime.encoders:
        encoder.encode(memes)


def timing(scorer: EnsembleModel, memes: list[MemeInput], method: str) -> None:
    """`scorer` has an empty cache. The first meme loads the encoders, and is not counted."""
    times = []
    for meme in (replace(meme, text_boxes=((0.0, 0.0, 1.0, 0.2),)) for meme in memes):
        steps = [partial(bare, scorer, [meme]), partial(scorer.predict, [meme])]
        steps += [partial(explain, scorer, meme, method=method)]
        times.append([*map(seconds, steps)])
        scorer.runtime.encoders[0]._recent.entries.clear()
        times[-1].append(seconds(steps[-1]))
    encoders, score, ours, later = np.mean(times[1:], axis=0)
    print(f"one score: {score:.2f} s, {encoders / score:.2f}x as fast as the bare encoders")
    print(f"one explanation: {ours / score:.1f} scores' time at once, and {later / score:.1f} long after the score")
    member, inputs = uniter_base()
    for tokens in inputs.values():
        tokens.values.requires_grad_()
    step = np.median([seconds(lambda: member.outputs(inputs).sum().backward()) for _ in range(9)])
    print(f"one explanation: {ours:.2f} s, 1/{750 * step / ours:.0f} of 750 UNITER-base steps of {step:.3f} s")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--memes", type=int, default=109)
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD)
    parser.add_argument("--only-time", action="store_true")
    options = parser.parse_args()
    memes = Random(0).sample(columns(read_memes(options.data / "multi3hate"))[0], options.memes)
    if options.only_time:
        with tempfile.TemporaryDirectory() as cache:
            timing(EnsembleModel(STARTER_FOLDER, Path(cache)), memes[: TIMED_MEMES + 1], options.method)
    else:
        faithfulness(EnsembleModel(STARTER_FOLDER, options.cache), memes, options.method)


if __name__ == "__main__":
    main()
