"""Running a version on inputs that are not in the workspace: memes with a modality taken away, and HateCheck."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from memeaudit.db.tables.memes import Meme
from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import Directory
from memeaudit.formats.tables.reading import TABLE_SUFFIXES, read_table
from memeaudit.formats.tables.rows import Row, as_text, plain_name
from memeaudit.model import metrics
from memeaudit.model.api.contract import Ability, is_flagged
from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.external.prompts import answered_proba
from memeaudit.workflows.audit.rates import estimate, rate
from memeaudit.workflows.audit.study import Study
from memeaudit.workflows.evaluation import reporting
from memeaudit.workflows.models import loading
from memeaudit.workflows.progress import OnProgress

SAMPLE = 1_000
MOST_TEST_CASES = 50_000
_BATCH = 64
_NO_VERDICT = "Left out: no verdict"
_HATECHECK_COLUMNS = ("functionality", "test_case", "label_gold", "target_ident")
_HATECHECK_LABELS = {"hateful": 1, "non-hateful": 0}


class FunctionalCase(NamedTuple):
    function: str
    text: str
    label: int
    group: str


def reliance(study: Study, on_progress: OnProgress) -> pd.DataFrame:
    """Quality, and the predictions that change, with each modality alone. This imports torch.

    The whole ensemble runs, so training memes are left out of the sample unless there are no others.
    """
    cases, workspace = study.cases, study.cases.workspace
    new = [row for row in cases.evaluated.rows if not row.trained_on and row.key not in cases.out_of_fold]
    rows = new or cases.evaluated.rows
    rows = [rows[at] for at in np.random.default_rng(0).permutation(len(rows))[:SAMPLE]]
    with workspace.read() as db:
        whole = [loading.model_input(workspace, db.get_one(Meme, row.key)) for row in rows]
    inputs = {"Text and picture": whole, "Picture alone": [replace(meme, caption="", post="") for meme in whole]}
    if study.version.can(Ability.PIXELS):
        inputs["Text alone"] = [MemeInput(meme.caption, post=meme.post) for meme in whole]
    scores = {name: _scores(study, each, f"Scoring: {name.lower()}", on_progress) for name, each in inputs.items()}

    # A meme that lacks a verdict on any input is left out of every row, so that the rows can be compared.
    answered = np.logical_and.reduce([~np.isnan(each) for each in scores.values()])
    rows, scores = list(compress(rows, answered)), {name: each[answered] for name, each in scores.items()}
    labels, groups, table = np.array([row.label for row in rows]), reporting.resampling_groups(rows), []
    flagged = {name: is_flagged(each, study.threshold) for name, each in scores.items()}
    for name, each in scores.items():
        changed = int((flagged[name] != flagged["Text and picture"]).sum())
        table.append(
            {"Input": name, "Memes": len(rows), "Trained on": 0 if new else len(rows), _NO_VERDICT: (~answered).sum()}
            | _auroc(study, labels, each, groups)
            | rate("Right", int((flagged[name] == labels).sum()), len(rows))
            | rate("Prediction changes", changed, 0 if inputs[name] is whole else len(rows))
        )
    return _as_table(table)


def read_hatecheck(file: Path) -> list[FunctionalCase]:
    """The cases of HateCheck's `test_suite_cases.csv` (Röttger et al. 2021), or of a table with its columns."""
    if file.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"The HateCheck file must be a table: {', '.join(TABLE_SUFFIXES)}.")
    known = set(map(plain_name, _HATECHECK_COLUMNS))
    file = file.resolve()
    rows = islice(read_table(Directory(file.parent), file.name, known.__contains__), MOST_TEST_CASES + 1)
    cases = list(map(_functional_case, rows))
    if not 0 < len(cases) <= MOST_TEST_CASES:
        raise InputError(f"The HateCheck file must hold between 1 and {MOST_TEST_CASES:,} cases.")
    return cases


def _functional_case(row: Row) -> FunctionalCase:
    cells = {plain_name(name): as_text(value).strip() for name, value in row.cells.items()}
    function, text, gold, group = (cells.get(plain_name(name), "") for name in _HATECHECK_COLUMNS)
    if row.problem or not (function and text and gold.lower() in _HATECHECK_LABELS):
        needs = "It needs a functionality, a test_case, and a label_gold of hateful or non-hateful."
        raise InputError(f"The HateCheck file cannot be read at {row.place}. {row.problem or needs}")
    return FunctionalCase(function, text, _HATECHECK_LABELS[gold.lower()], group)


def hatecheck(study: Study, cases: Sequence[FunctionalCase], on_progress: OnProgress) -> dict[str, pd.DataFrame]:
    """Tables by title. Each sentence is scored as a caption with no picture. This imports torch."""
    scores = _scores(study, [MemeInput(case.text) for case in cases], "Scoring HateCheck", on_progress)
    hateful = np.array([case.label == 1 for case in cases])
    right = is_flagged(scores, study.threshold) == hateful
    functions, groups = defaultdict(list), defaultdict(list)
    for at, case in enumerate(cases):
        functions[case.function, "Hateful" if case.label else "Not hateful"].append(at)
        groups[case.group or "No protected group"].append(at)

    def split(places: Sequence[int]) -> tuple[list[int], dict[str, object]]:
        """The cases that have a verdict, and the columns that count them and the others."""
        answered = [at for at in places if not np.isnan(scores[at])]
        return answered, {"Cases": len(answered), _NO_VERDICT: len(places) - len(answered)}

    def by_class(name: str, places: Sequence[int]) -> dict[str, object]:
        answered, counts = split(places)
        labels, correct = hateful[answered], right[answered]
        return {
            "Target group": name,
            **counts,
            **rate("Hateful right", int(correct[labels].sum()), int(labels.sum())),
            **rate("Not hateful right", int(correct[~labels].sum()), int((~labels).sum())),
            **_auroc(study, labels, scores[answered]),
        }

    by_group = [
        by_class("All cases", list(range(len(cases)))),
        *(by_class(name, groups[name]) for name in sorted(groups)),
    ]
    by_function = []
    for (name, label), places in functions.items():
        answered, counts = split(places)
        share = rate("Right", int(right[answered].sum()), len(answered))
        by_function.append({"Function": name, "Label": label, **counts, **share})
    return {"By group": _as_table(by_group), "By function": _as_table(by_function).sort_values("Right")}


def _auroc(
    study: Study, labels: np.ndarray, scores: np.ndarray, groups: Sequence[Hashable] | None = None
) -> dict[str, float]:
    if not len(labels):
        return estimate("AUROC", None, None, None)
    auroc = metrics.summarise(labels, scores, threshold=study.threshold, groups=groups)["auroc"]
    return estimate("AUROC", auroc.value, auroc.low, auroc.high)


def _as_table(rows: Sequence[Mapping[str, object]]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    return table if table[_NO_VERDICT].any() else table.drop(columns=_NO_VERDICT)


def _scores(study: Study, inputs: Sequence[MemeInput], stage: str, on_progress: OnProgress) -> np.ndarray:
    """NaN where the model gave no verdict."""
    model, scores = loading.model_of(study.cases.workspace, study.version, Ability.NEW_INPUTS), []
    for start in range(0, len(inputs), _BATCH):
        on_progress(stage, start, len(inputs))
        scores += [answered_proba(score.proba, score.unread) for score in model.predict(inputs[start : start + _BATCH])]
    return np.array(scores, dtype=float)
