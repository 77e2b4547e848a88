"""A study's version beside another one."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from memeaudit.workflows.audit.study import Study
from memeaudit.workflows.evaluation import comparison, formatting
from memeaudit.workflows.evaluation.comparison import Comparison
from memeaudit.workflows.evaluation.measuring import ScoredMeme
from memeaudit.workflows.permissions import Person


@dataclass(frozen=True)
class SideBySide:
    comparison: Comparison
    report: dict[str, Any]

    @property
    def table(self) -> pd.DataFrame:
        names = [f"Version {side.version.name}" for side in (self.comparison.candidate, self.comparison.reference)]
        return pd.DataFrame(formatting.side_by_side(self.report), columns=["Measure", *names])

    def changed(self, change: str) -> list[tuple[ScoredMeme, ScoredMeme]]:
        return self.comparison.fixes if change == "fixes" else self.comparison.breaks


def compare(study: Study, user: Person, other: str) -> SideBySide:
    """On the study's memes that are new to both. Its own version is judged at the study's threshold."""
    question, chosen = study.question, study.cases.evaluated.chosen
    found = comparison.compared(study.cases.workspace, user, study.version.name, other, chosen, **question.truth)
    found.candidate.version.threshold = study.threshold  # A detached copy: nothing is stored.
    return SideBySide(found, comparison.report(found))
