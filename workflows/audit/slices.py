"""How a version does on each slice of the memes, and the slices and words on which it errs more than elsewhere."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, hypergeom

from memeaudit.model import metrics
from memeaudit.workflows.audit import facets
from memeaudit.workflows.audit.curves import CELLS
from memeaudit.workflows.audit.rates import estimate, rate
from memeaudit.workflows.audit.study import Study
from memeaudit.workflows.evaluation import reporting

MOST_SLICES = 200
MOST_FINDINGS = 30
FEWEST_MEMES = 5
FEWEST_ERRORS = 3
FALSE_DISCOVERIES = 0.05
_RESAMPLES = 200
_RESAMPLED_SLICES = 12
_FINDING = ["Errors", "Count", "Of", "Rate", "Rate low", "Rate high", "Elsewhere", "Elsewhere low", "Elsewhere high"]


@lru_cache(maxsize=8)
def by_facet(study: Study, name: str) -> pd.DataFrame:
    """The facet's largest slices, the largest first."""
    facet, cases, rows = facets.facets(study.cases).get(name, {}), study.cases, []
    for rank, value in enumerate(sorted(facet, key=lambda value: (-len(facet[value]), value))[:MOST_SLICES]):
        places = facet[value]
        hateful, wrong, scores = cases.hateful[places], study.wrong[places], cases.scores[places]
        # Resampling a handful of memes gives an interval that is far too narrow.
        resampled = rank < _RESAMPLED_SLICES and min(hateful.sum(), (~hateful).sum()) >= FEWEST_MEMES
        groups = reporting.resampling_groups([cases.evaluated.rows[place] for place in places])
        auroc = metrics.summarise(
            hateful, scores, threshold=study.threshold, groups=groups, resamples=_RESAMPLES if resampled else 0
        )["auroc"]
        rows.append(
            {"Slice": value, "Memes": len(places), "Hateful": int(hateful.sum())}
            | rate("Wrong", int(wrong.sum()), len(places))
            | rate("False negatives", int(wrong[hateful].sum()), int(hateful.sum()))
            | rate("False positives", int(wrong[~hateful].sum()), int((~hateful).sum()))
            | estimate("AUROC", auroc.value, auroc.low, auroc.high)
        )
    return pd.DataFrame(rows)


@lru_cache(maxsize=2)
def worst(study: Study) -> pd.DataFrame:
    """Tags are left out: people put them on errors, so they would always lead."""
    candidates: dict[tuple[str, ...], np.ndarray] = {
        (name, value): places
        for name, facet in facets.facets(study.cases).items()
        if name != facets.TAG
        for value, places in facet.items()
    }
    return _findings(study, candidates, ["By", "Slice"])


@lru_cache(maxsize=2)
def marking_words(study: Study) -> pd.DataFrame:
    return _findings(study, {(word,): places for word, places in facets.words(study.cases).items()}, ["Word"])


def pair_accuracy(study: Study) -> pd.DataFrame:
    rows = [
        {"Pairs": kind, "Count": found["n"]}
        | rate("Hateful one scores higher", round((found["ranked"]["value"] or 0) * found["n"]), found["n"])
        | rate("Both right", round((found["both_right"]["value"] or 0) * found["n"]), found["n"])
        for kind, found in reporting.pair_figures(study.cases.evaluated, study.threshold).items()
    ]
    return pd.DataFrame(rows)


def _findings(study: Study, candidates: Mapping[tuple[str, ...], np.ndarray], naming: list[str]) -> pd.DataFrame:
    """The candidates whose errors chance explains least, by Fisher's exact test against all other memes.

    Each class is tested by itself. Otherwise any slice with many memes of the harder class would look like a weakness.
    """
    names = [name for name, places in candidates.items() if len(places) >= FEWEST_MEMES]
    tested = []
    for cell in ("fn", "fp"):
        of_class = study.cases.hateful == CELLS[cell][1]
        counted = of_class & study.cases.independent
        erring = counted & study.wrong
        sizes, errors = (np.array([mask[candidates[name]].sum() for name in names]) for mask in (counted, erring))
        testable = np.flatnonzero((sizes >= FEWEST_MEMES) & (sizes < counted.sum()))
        chances = hypergeom.sf(errors[testable] - 1, counted.sum(), erring.sum(), sizes[testable])
        above = (errors >= FEWEST_ERRORS) & (errors * counted.sum() > erring.sum() * sizes)
        tested += [(chance, names[at], cell, above[at]) for at, chance in zip(testable, chances, strict=True)]
    tested.sort()
    adjusted = false_discovery_control(np.clip([chance for chance, *_ in tested], 0, 1)) if tested else []
    leading = [(name, cell, q) for (_, name, cell, above), q in zip(tested, adjusted, strict=True) if above]
    rows = [
        dict(zip(naming, name, strict=True))
        | _against_the_rest(study, candidates[name], cell)
        | {"Evidence": "Clear" if q <= FALSE_DISCOVERIES else "Could be chance"}
        for name, cell, q in leading[:MOST_FINDINGS]
    ]
    return pd.DataFrame(rows, columns=[*naming, *_FINDING, "Evidence"])


def _against_the_rest(study: Study, places: np.ndarray, cell: str) -> dict[str, object]:
    title, hateful, _ = CELLS[cell]
    of_class = study.cases.hateful == hateful
    erring = of_class & study.wrong
    errors, size = int(erring[places].sum()), int(of_class[places].sum())
    elsewhere = rate("Elsewhere", int(erring.sum()) - errors, int(of_class.sum()) - size)
    return {"Errors": title, "Count": errors, "Of": size, **rate("Rate", errors, size), **elsewhere}
