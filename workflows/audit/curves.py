"""The confusion matrix and the curves. Each point names the band of scores whose memes it stands for."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from memeaudit.model.metrics import operating_points
from memeaudit.workflows.audit.rates import rate
from memeaudit.workflows.audit.study import Study

POINTS = 40
BINS = 10
# Where the top band ends, since a band does not include its end.
TOP = math.nextafter(1, 2)
# By name in a URL: the title, whether its memes are hateful, and whether the version is wrong about them.
CELLS = {
    "tp": ("True positives", True, False),
    "fn": ("False negatives", True, True),
    "fp": ("False positives", False, True),
    "tn": ("True negatives", False, False),
}


@dataclass(frozen=True)
class Curve:
    """`x` and `y` name the columns to draw. `diagonal` is what the line from corner to corner stands for."""

    title: str
    x: str
    y: str
    diagonal: str | None = None


CURVES = {
    "roc": Curve("ROC", "False positive rate", "Recall", "chance"),
    "precision-recall": Curve("Precision and recall", "Recall", "Precision"),
    "calibration": Curve("Calibration", "Mean score", "Share hateful", "perfect"),
}


def in_cell(study: Study, cell: str) -> np.ndarray:
    _, hateful, wrong = CELLS[cell]
    return (study.cases.hateful == hateful) & (study.wrong == wrong)


def in_band(study: Study, low: float, high: float) -> np.ndarray:
    return (study.cases.scores >= low) & (study.cases.scores < high)


def confusion(study: Study) -> pd.DataFrame:
    words = {True: "Hateful", False: "Not hateful"}
    rows = [
        (title, words[hateful], words[hateful != wrong], int(in_cell(study, cell).sum()))
        for cell, (title, hateful, wrong) in CELLS.items()
    ]
    return pd.DataFrame(rows, index=list(CELLS), columns=["Cell", "Label", "Predicted", "Memes"])


def points(study: Study, curve: str) -> pd.DataFrame:
    return _calibration(study) if curve == "calibration" else _operating_points(study)


def _operating_points(study: Study) -> pd.DataFrame:
    """What happens at thresholds that cut the memes into equal parts, and at the study's own. Highest first."""
    hateful, scores = study.cases.hateful, study.cases.scores
    cuts = np.quantile(scores, np.linspace(0, 1, POINTS + 1), method="lower")
    lows = np.unique(np.r_[cuts, study.threshold])[::-1]
    band = {"From score": lows, "To score": np.r_[TOP, lows[:-1]]}
    return pd.DataFrame(band | operating_points(hateful, scores, lows) | {"At the threshold": lows == study.threshold})


def _calibration(study: Study) -> pd.DataFrame:
    rows = []
    for low, high in pairwise([*(step / BINS for step in range(BINS)), TOP]):
        inside = in_band(study, low, high)
        if count := int(inside.sum()):
            rows.append(
                {"From score": low, "To score": high, "Memes": count, "Mean score": study.cases.scores[inside].mean()}
                | rate("Share hateful", int(study.cases.hateful[inside].sum()), count)
            )
    return pd.DataFrame(rows)
