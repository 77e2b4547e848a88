"""The memes behind a cell, a point, a slice or a word, and those whose label is likely wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from memeaudit.db.memes import current, visible
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Prediction
from memeaudit.formats.tables.rows import Cells
from memeaudit.model.api.inputs import in_slices
from memeaudit.model.external.prompts import answered_proba
from memeaudit.workflows.audit import curves, facets
from memeaudit.workflows.audit.study import Study
from memeaudit.workflows.datasets.snapshots import label_view

ERRORS, ALL = "errors", "all"
MEME_COLUMNS = {"source": str, "id": str, "text": str, "label": int, "proba": float, "out_of_fold": bool}
_MEMES_AT_ONCE = 500


@dataclass(frozen=True)
class Focus:
    """A meme must meet every part. `cell` is one of `curves.CELLS`, `ERRORS` or `ALL`."""

    cell: str = ALL
    band: tuple[float, float] | None = None
    slice: tuple[str, str] | None = None
    word: str | None = None


def keys_in(study: Study, focus: Focus) -> list[int]:
    """The worst errors first, and then the memes that were nearest to being errors."""
    everywhere = np.arange(len(study.cases.keys))
    inside = study.wrong.copy() if focus.cell == ERRORS else np.ones(len(everywhere), bool)
    if focus.cell in curves.CELLS:
        inside &= curves.in_cell(study, focus.cell)
    if focus.band:
        inside &= curves.in_band(study, *focus.band)
    if focus.slice:
        name, value = focus.slice
        inside &= np.isin(everywhere, facets.facets(study.cases).get(name, {}).get(value, []))
    if focus.word:
        inside &= np.isin(everywhere, facets.words(study.cases).get(focus.word, []))
    return _worst_first(study, inside)


def likely_mislabelled(study: Study) -> list[int]:
    """Errors on which the version is surer of the other class than it is, on average, of that class's own memes.

    This is confident learning (Northcutt et al. 2021). It takes a study whose scores are out of fold.
    """
    hateful, scores = study.cases.hateful, study.cases.scores
    if hateful.all() or not hateful.any():
        return []
    sure = np.where(hateful, scores <= scores[~hateful].mean(), scores >= scores[hateful].mean())
    return _worst_first(study, sure & study.wrong)


def _worst_first(study: Study, inside: np.ndarray) -> list[int]:
    cases = study.cases
    overshoot = np.where(cases.hateful, -1, 1) * (cases.scores - study.threshold)
    return cases.keys[inside][np.argsort(-overshoot[inside], kind="stable")].tolist()


def meme_rows(study: Study, keys: Sequence[int]) -> Iterator[Cells]:
    """Stream `MEME_COLUMNS`, with the study's score where it has one."""
    cases = study.cases
    with cases.workspace.read() as db:
        label = label_view(db, study.question.labels).label
        query = select(Meme.key, Meme.source, Meme.id, Meme.caption, label, Prediction.proba, Prediction.unread)
        query = query.outerjoin(Prediction, current(Prediction, study.version.key)).where(visible())
        for some in in_slices(keys, _MEMES_AT_ONCE):
            found = {
                key: [*values, answered_proba(proba, unread)]
                for key, *values, proba, unread in db.execute(query.where(Meme.key.in_(some)))
            }
            for key in filter(found.__contains__, some):
                row = dict(zip(MEME_COLUMNS, [*found[key], key in cases.out_of_fold], strict=True))
                yield row | ({"proba": float(cases.scores[cases.place_of[key]])} if row["out_of_fold"] else {})
