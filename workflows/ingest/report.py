"""What an import did, row by row."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from memeaudit.formats.datasets.columns import HATE
from memeaudit.workflows.pipeline.storing import ImportOutcome

PROBLEMS_KEPT = 200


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
    sources: dict[str, int] = field(default_factory=dict)
    """How many memes went to each. An export of ours may name several."""
    label_meanings: dict[str, str] = field(default_factory=dict)
    """By source."""
    replaced_meanings: dict[str, str] = field(default_factory=dict)
    """What the labels that a source already had meant, before the person gave a meaning."""
    splits: dict[str, int] = field(default_factory=dict)
    captions_read: int = 0
    pairs: int = 0
    chosen: dict[str, Any] = field(default_factory=dict)
    """The `columns`, `labels` and `split` that the person gave."""
    notices: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """The first `PROBLEMS_KEPT` of them."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> ImportReport:
        """From a batch's counts, or a job's result."""
        report = cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})
        report.problems = [Problem(**problem) for problem in stored.get("problems", ())]
        return report

    @property
    def source_names(self) -> list[str]:
        return list(self.sources) or [self.source]

    def sources_summary(self) -> str:
        return (
            ", ".join(f"{name} ({count:,})" for name, count in self.sources.items())
            if len(self.sources) > 1
            else self.source
        )

    def count(self, outcome: ImportOutcome) -> None:
        name = "conflicts" if outcome is ImportOutcome.CONFLICT else outcome.value
        setattr(self, name, getattr(self, name) + 1)

    def counts(self) -> dict[str, Any]:
        """All but the problems, which quote the rows."""
        return {name: value for name, value in asdict(self).items() if name not in ("problems", "notices")}

    def labels_summary(self) -> str:
        counts = f"{self.hateful:,} hateful, {self.not_hateful:,} not hateful, {self.unlabelled:,} with no label"
        meanings = sorted(set(self.label_meanings.values()))
        return counts if meanings in ([], [HATE]) else f"{counts}; these labels mean {' or '.join(meanings)}"

    def summary(self) -> str:
        parts = [f"{self.new:,} new", f"{self.unchanged:,} unchanged", f"{self.changed:,} changed"]
        parts += [f"{self.conflicts:,} in conflict"] if self.conflicts else []
        return ", ".join([*parts, f"{self.rejected:,} rejected"])
