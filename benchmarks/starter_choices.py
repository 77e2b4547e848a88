"""What each part of the starter adds, with one whole source left out at a time. It uses no data for measuring only.

python -m benchmarks.starter_choices DATA [--first-adapter FILE]
"""

import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from benchmarks.model_data import arguments, columns, shown
from benchmarks.starter import RECIPE, write_start
from benchmarks.starter_memes import all_sources, leniency_of, pairs_of
from memeaudit.model.api.inputs import Example
from memeaudit.model.encoders.catalogue import find_adapter, open_encoder
from memeaudit.model.metrics import auroc, auroc_difference, pair_accuracy
from memeaudit.model.networks.neighbours import SHARES, NeighbourFitter
from memeaudit.model.storage.manifest import STARTER_FOLDER, read_manifest, read_out_of_fold
from memeaudit.model.training.ensemble import train
from memeaudit.model.training.table import FeatureTable
from memeaudit.model.training.versions import ignore_progress

# Harm-C and MultiOFF hold too few hateful memes to be judged apart.
JUDGED = (("imgflip",), ("harm-c", "multioff"), ("religious",), ("confounders",))


class Probe:
    """The neighbours alone, which fit in a second, on the pooled vectors of some encoders."""

    def __init__(self, examples: Sequence[Example], start: Path, cache: Path, kinds: Collection[str] = SHARES) -> None:
        memes, self.labels, _ = columns(examples)
        encoders = [open_encoder(spec, start) for spec in read_manifest(start).encoders if spec.kind in kinds]
        table = FeatureTable(encoders, memes, cache, ignore_progress)
        vectors = torch.cat([torch.stack([row[0] for row in rows]) for rows in table.rows.values()], dim=1).float()
        self.fitter = NeighbourFitter(vectors, {"input_widths": table.widths}, members=1, seed=0)
        self.leniency = torch.tensor(list(leniency_of(examples).values()))
        self.sources = np.array([example.key.partition(":")[0] for example in examples])

    def held_out(self, *never: str, lenient: bool = True) -> list[np.ndarray]:
        """For each of JUDGED, its logits when neither it nor the sources in `never` are learnt from."""
        labels, logits = torch.tensor(self.labels).float(), []
        for judged in JUDGED:
            counts = torch.tensor(~np.isin(self.sources, [*judged, *never])).float()
            logits.append(
                self.fitter.fit(0, labels, lenient * self.leniency, counts).numpy()[np.isin(self.sources, judged)]
            )
        return logits


def sources_left_out(examples: Sequence[Example], start: Path, first: Path | None, cache: Path) -> None:
    probe, groups = Probe(examples, start, cache), np.array(columns(examples)[2])
    rows, everything = [np.isin(probe.sources, judged) for judged in JUDGED], probe.held_out()
    print("| Left out: |", *(f"{' and '.join(judged)} |" for judged in JUDGED), "\n|---|---|---|---|---|")
    print("| AUROC |", *(f"{auroc(probe.labels[r], own):.3f} |" for r, own in zip(rows, everything, strict=True)))

    def gain(part: str, without: list[np.ndarray]) -> None:
        each = zip(rows, everything, without, strict=True)
        gains = [auroc_difference(probe.labels[r], own, other, groups=groups[r].tolist()) for r, own, other in each]
        print(f"| {part} |", *(f"{shown(value, '+') if value.value else ''} |" for value in gains), flush=True)

    for sources in (*JUDGED, ("sentences",), ("mentions",)):
        gain(f"learning from {' and '.join(sources)}", probe.held_out(*sources))
    gain("allowing for lenient sources", probe.held_out(lenient=False))
    gain("the picture", Probe(examples, start, cache, ("caption", "words")).held_out())
    if first:
        gain("the adapter's later stages", Probe(examples, first, cache).held_out())


def uniter_part(examples: Sequence[Example], start: Path, scratch: Path, cache: Path) -> None:
    pairs, memes = (
        pairs_of(examples),
        [e for e in examples if not e.key.startswith(("sentences", "mentions", "confounders", "religious"))],
    )
    _, labels, groups = columns(memes)
    print(
        "\n| Out of fold | Same caption | Same picture | AUROC on memes | Against the starter |\n|---|---|---|---|---|"
    )
    reference = None
    for name, share in {"the starter": RECIPE.neighbour_share, "no UNITER": 1.0, "UNITER alone": 0.0}.items():
        recipe = replace(RECIPE, neighbour_share=share)
        train(
            examples,
            pairs=pairs,
            leniency=leniency_of(examples),
            recipe=recipe,
            out_folder=scratch / name,
            cache_folder=cache,
            base=start,
        )
        scores = read_out_of_fold(scratch / name)
        hateful, own = [scores[key] for key, _ in pairs], [scores[e.key] for e in memes]
        ranked = [
            pair_accuracy(hateful, [scores[f"{key} {end}"] for key, _ in pairs]) for end in ("benign", "harmless 0")
        ]
        reference = reference or own
        lead = shown(auroc_difference(labels, own, reference, groups=groups), "+")
        print(
            f"| {name} |", *(f"{shown(each)} |" for each in ranked), f"{auroc(labels, own):.3f} | {lead} |", flush=True
        )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--first-adapter", type=Path, help="the adapter after its first stage, to compare with")
    options = parser.parse_args()
    examples = list(chain(*all_sources(options.data, options.cache).values()))
    adapter = find_adapter(str(read_manifest(STARTER_FOLDER).encoders[2].adapter), STARTER_FOLDER)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        start = write_start(adapter, scratch / "start")
        first = write_start(options.first_adapter, scratch / "first") if options.first_adapter else None
        sources_left_out(examples, start, first, options.cache)
        uniter_part(examples, start, scratch, options.cache)


if __name__ == "__main__":
    main()
