"""What an import did, row by row."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from formats.datasets import Entry
from formats.tables.rows import Cells, printable
from formats.tables.writing import write_table
from workflows.ingest.storing import Outcome

PROBLEMS_KEPT = 200
_CAUSE_COLUMNS = ("problem_in", "problem_at", "problem")
_MOST_COLUMNS = 200
_LONGEST_CELL = 30_000


@dataclass(frozen=True)
class Problem:
    """A row that was rejected, or that conflicts with a stored meme."""

    file: str
    place: str
    cause: str
    rejected: bool = True

    def __str__(self) -> str:
        return f"{', '.join(filter(None, (self.file, self.place)))}: {self.cause}"


@dataclass
class ImportReport:
    source: str
    layout: str
    columns: dict[str, str]
    dry_run: bool = False
    batch: int | None = None
    new: int = 0
    unchanged: int = 0
    changed: int = 0
    conflicts: int = 0
    rejected: int = 0
    repeated: int = 0
    """Rows that name a meme again, as for a second split."""
    hateful: int = 0
    not_hateful: int = 0
    unlabelled: int = 0
    splits: dict[str, int] = field(default_factory=dict)
    captions_read: int = 0
    pairs: int = 0
    notices: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """The first `PROBLEMS_KEPT` of them."""

    def count(self, outcome: Outcome) -> None:
        name = "conflicts" if outcome is Outcome.CONFLICT else outcome.value
        setattr(self, name, getattr(self, name) + 1)

    def counts(self) -> dict[str, Any]:
        """All but the problems, which quote the rows."""
        return {name: value for name, value in asdict(self).items() if name not in ("problems", "notices")}

    def labels_summary(self) -> str:
        return f"{self.hateful:,} hateful, {self.not_hateful:,} not hateful, {self.unlabelled:,} with no label"

    def summary(self) -> str:
        parts = [f"{self.new:,} new", f"{self.unchanged:,} unchanged", f"{self.changed:,} changed"]
        parts += [f"{self.conflicts:,} in conflict"] if self.conflicts else []
        return ", ".join([*parts, f"{self.rejected:,} rejected"])


class ProblemRows:
    """Every refused row with its cause, kept on disk, to be saved as a table that can be mended and imported."""

    def __init__(self) -> None:
        self._spool = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        self._columns = dict.fromkeys(_CAUSE_COLUMNS, str)

    def add(self, entry: Entry, problem: Problem) -> None:
        cells = {printable(name): printable(value)[:_LONGEST_CELL] for name, value in entry.cells.items()}
        if len(self._columns) < _MOST_COLUMNS:
            self._columns |= dict.fromkeys(cells, str)
        causes = dict(zip(_CAUSE_COLUMNS, (problem.file, problem.place, problem.cause), strict=True))
        self._spool.write(json.dumps(cells | causes) + "\n")

    def save(self, path: Path) -> None:
        write_table(path, self._columns, self._rows())

    def close(self) -> None:
        self._spool.close()

    def _rows(self) -> Iterator[Cells]:
        self._spool.seek(0)
        return map(json.loads, self._spool)
