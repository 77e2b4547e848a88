"""Another model's scores: an `id,proba` table, or the per-fold files of the UNITER authors' code."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from unicodedata import normalize

from memeaudit.formats import limits
from memeaudit.formats.datasets.columns import is_known_column, is_label, match_columns, parse_label
from memeaudit.formats.datasets.records import OTHER_COLUMN_PREFIX
from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import Folder, open_folder, suffix_of
from memeaudit.formats.tables.reading import TABLE_SUFFIXES, read_table
from memeaudit.formats.tables.rows import Cells, as_text, check_storable, plain_name, printable

_SCORE_NAMES = ("proba", "probability", "prob", "score", "hatescore", "phateful", "prediction", "pred")
_VERDICT_NAMES = ("predictedlabel", "predlabel", "predicted", "verdict", "answer", "label")
_REASON_NAMES = ("reason", "rationale", "explanation", "reasoning")
# An export of predictions writes these itself.
_EXPORTED = ("id", "proba", "label", "source", "version", "members", "unread", "reason")
_FOLD = re.compile(r"_fold_(\d+)_.*preds\.csv$")
_ENSEMBLE = re.compile(r"_ensemble\.csv$")
# The authors' code writes this id on every row of its early-stopping sets.
_NO_ID = "-1"
_FLOOR = 1e-8

Name = tuple[str | None, str]
"""A meme's source, where the file gives one, and its id."""


@dataclass
class Predictions:
    probas: dict[Name, float] = field(default_factory=dict)
    members: dict[Name, list[float]] = field(default_factory=dict)
    reasons: dict[Name, str] = field(default_factory=dict)
    extras: dict[Name, Cells] = field(default_factory=dict)
    threshold: float = 0.5
    problems: list[str] = field(default_factory=list)
    without_id: int = 0


@dataclass(frozen=True)
class _Score:
    place: str
    name: Name
    proba: float
    label: int | None
    reason: str
    extras: Cells


def read_predictions(path: Path) -> Predictions:
    """Rows are matched by id across files. Folds are averaged on logits, unless the ensemble's own file is there."""
    folder, _, only = open_folder(path)
    with closing(folder):
        tables = [name for name in folder.names if suffix_of(name) in TABLE_SUFFIXES] if only is None else [only]
        of_the_paper = [name for name in tables if _FOLD.search(name) or _ENSEMBLE.search(name)]
        if not of_the_paper and len(tables) != 1:
            raise InputError(f"{path.name} holds no *_fold_K_*_preds.csv files. Name the one table of predictions.")
        result = Predictions()
        by_fold: dict[int | None, dict[Name, _Score]] = defaultdict(dict)
        for name in of_the_paper or tables:
            fold = _FOLD.search(name) if len(of_the_paper) > 1 else None
            scores = by_fold[int(fold[1]) if fold else None]
            for score in _scores(folder, name, result):
                first = scores.setdefault(score.name, score)
                if not math.isclose(first.proba, score.proba, abs_tol=1e-4) and not of_the_paper:
                    result.problems.append(f"{score.place}: The id has another score on {first.place}.")

    whole = by_fold.pop(None, {})
    for number in sorted(fold for fold in by_fold if fold is not None):
        for score in by_fold[number].values():
            result.members.setdefault(score.name, []).append(score.proba)
    result.probas = {name: _mean_of_logits(probas) for name, probas in result.members.items()}
    result.probas |= {name: score.proba for name, score in whole.items()}
    result.reasons = {name: score.reason for name, score in whole.items() if score.reason}
    result.extras = {name: score.extras for name, score in whole.items() if score.extras}
    result.threshold = _implied_threshold(list(whole.values()))
    if not result.probas:
        raise InputError(f"{path.name} holds no usable prediction. {' '.join(result.problems[:1])}".strip())
    return result


def _scores(folder: Folder, file: str, result: Predictions) -> Iterator[_Score]:
    names = (*_SCORE_NAMES, *_VERDICT_NAMES)
    rows = partial(read_table, folder, file, lambda name: is_known_column(name) or name in names)
    # One column serves the whole file, or a row of JSON that lacks its score would be scored by its label.
    present = {plain_name(name) for row in rows() for name in row.cells}
    score_column = next((name for name in names if name in present), None)
    for row in rows():
        place = f"{printable(file)}, {row.place}"
        try:
            if row.problem:
                raise InputError(row.problem)
            if score := _score(place, row.cells, score_column):
                yield score
            else:
                result.without_id += 1
        except InputError as error:
            result.problems.append(f"{place}: {error}")


def _score(place: str, given: Cells, score_column: str | None) -> _Score | None:
    """A model that gives only a verdict scores 1 or 0."""
    cells = {plain_name(name): value for name, value in given.items()}
    roles = match_columns(cells)
    id_column = roles.get("id") or roles.get("picture")
    if not id_column or score_column is None or score_column not in cells:
        raise InputError("A prediction needs the column id, and proba or label.")
    meme_id, text = printable(cells[id_column]).strip(), normalize("NFKC", printable(cells[score_column])).strip()
    if meme_id == _NO_ID:
        return None
    if (proba := parse_label(text) if is_label(text) else _probability(text)) is None:
        raise InputError(f'The score "{text[:40]}" is not a probability from 0 to 1, nor a label such as hateful.')
    reason_column = next((name for name in _REASON_NAMES if name in cells), "reason")
    taken = {id_column, score_column, reason_column, "source", "label"}
    if {"version", "members"} <= cells.keys():
        taken |= {"version", "members"}
    extras = {
        OTHER_COLUMN_PREFIX * (name in _EXPORTED) + name: value
        for name, value in given.items()
        if plain_name(name) not in taken and value not in (None, "")
    }
    if score_column == "label":
        # Beside a score under an unknown name, a label may well be the true one.
        for name in (name for name, value in extras.items() if 0 < (_probability(printable(value)) or 0) < 1):
            raise InputError(f'If "{printable(name)}" is the score, call it proba. If not, call the label verdict.')
    reason = as_text(cells.get(reason_column)).strip()
    check_storable([reason, extras])
    if len(extras) > limits.COLUMNS:
        raise InputError(f"A prediction may have at most {limits.COLUMNS:,} other columns.")
    label = parse_label(cells["label"]) if is_label(cells.get("label")) else None
    return _Score(place, (as_text(cells.get("source")) or None, meme_id), float(proba), label, reason, extras)


def _probability(text: str) -> float | None:
    try:
        # Between 0 and 1, a comma can only be a decimal one.
        value = float(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
    return value if 0 <= value <= 1 else None


def _mean_of_logits(probas: list[float]) -> float:
    logit = fmean(math.log(max(proba, _FLOOR)) - math.log(max(1 - proba, _FLOOR)) for proba in probas)
    return 1 / (1 + math.exp(-logit))


def _implied_threshold(scores: list[_Score]) -> float:
    """The file's own threshold, where its labels are those of one. It is saved nowhere else."""
    highest_benign = max((score.proba for score in scores if score.label == 0), default=0.0)
    lowest_hateful = min((score.proba for score in scores if score.label == 1), default=1.0)
    if highest_benign >= lowest_hateful or highest_benign < 0.5 <= lowest_hateful:
        return 0.5
    return (highest_benign + lowest_hateful) / 2
