"""Versions by data set, for a paper."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from memeaudit.workflows.evaluation import result_files
from memeaudit.workflows.evaluation.results import USUAL_MEASURES, ResultsTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PaperResults:
    """`table` has a row for each version on each data set. `notes` say what was measured and what was left out."""

    def __init__(self, results: ResultsTable) -> None:
        self._results = results
        self.table = pd.DataFrame(result_files.records(results), columns=list(result_files.COLUMNS))
        self.notes = result_files.notes(results)

    def curves(self) -> Figure:
        return result_files.figure(self._results)

    def save(self, path: str | PathLike[str], *, measures: Sequence[str] = USUAL_MEASURES) -> None:
        """The table as .csv, .md or .tex, or the curves as .pdf, .png or .svg."""
        result_files.save(self._results, Path(path), [measures] if isinstance(measures, str) else measures)

    def _repr_markdown_(self) -> str:
        return result_files.content(self._results, ".md").decode()
