"""Every kind of export, and writing one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from memeaudit.db import log
from memeaudit.formats.tables.rows import Cells
from memeaudit.formats.tables.writing import WRITTEN_SUFFIXES, Columns, write_table
from memeaudit.workflows.datasets.snapshots import CURRENT
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.export import label_studio, memes, reviews, scores, statements, training
from memeaudit.workflows.export.scope import ExportOptions, ExportScope, pseudonym_secret
from memeaudit.workflows.memes import check_names
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

FOLDER = ""
Writer = Callable[[ExportScope, Path], int]


@dataclass(frozen=True)
class ExportKind:
    title: str
    summary: str
    writers: Mapping[str, Writer]
    """By the ending of the file's name. Each returns the number of rows that it wrote."""
    uses_labels: bool = False
    uses_version: bool = False
    uses_meanings: bool = False
    names_people: bool = False
    permission: Permission = Permission.EXPORT


@dataclass(frozen=True)
class Exported:
    rows: int
    made_with: str
    """Which labels and version it holds, in words."""
    notices: list[str]


@dataclass(frozen=True)
class _TableWriter:
    read: Callable[[ExportScope], tuple[Columns, Iterable[Cells]]]

    def __call__(self, scope: ExportScope, path: Path) -> int:
        return write_table(path, *self.read(scope))


def _table(
    read: Callable[[ExportScope], tuple[Columns, Iterable[Cells]]], suffixes: Iterable[str] = WRITTEN_SUFFIXES
) -> dict[str, Writer]:
    return dict.fromkeys(suffixes, _TableWriter(read))


KINDS = {
    "memes": ExportKind(
        "Memes",
        "Captions, labels, splits and other columns. A zip holds the pictures too.",
        _table(memes.meme_table) | {".zip": training.write_memes_with_pictures},
        uses_labels=True,
        names_people=True,
    ),
    "training": ExportKind(
        "Training set",
        "Labelled memes in the Hateful Memes layout, with pictures, pairs and a data card.",
        dict.fromkeys((".zip", FOLDER), training.write_training_set),
        uses_labels=True,
        uses_meanings=True,
    ),
    "labels": ExportKind(
        "Labels only",
        "Ids and labels with no captions or pictures, to apply to another copy of the data.",
        _table(memes.label_table),
        uses_labels=True,
    ),
    "decisions": ExportKind(
        "Decisions",
        "Each person's verdicts, with their notes and what was on screen.",
        _table(reviews.decision_table),
        names_people=True,
    ),
    "corrections": ExportKind(
        "Corrections",
        "Labels that overrule the model or the imported label.",
        _table(reviews.correction_table),
        names_people=True,
    ),
    "statements": ExportKind(
        "Statements of reasons",
        "For each hateful verdict, a text for the poster and the fields of the EU's transparency database.",
        _table(statements.statement_table),
    ),
    "pairs": ExportKind(
        "Pairs", "Confounder pairs: confirmed, rejected and candidates.", _table(reviews.pair_table), uses_labels=True
    ),
    "predictions": ExportKind(
        "Predictions", "One version's score for each meme.", _table(scores.prediction_table), uses_version=True
    ),
    "explanations": ExportKind(
        "Explanations",
        "The stored attributions by modality, word and region.",
        _table(scores.explanation_table),
        uses_version=True,
    ),
    "submission": ExportKind(
        "Challenge submission",
        "The id,proba,label file of the Hateful Memes challenge.",
        _table(scores.submission_table, [".csv"]),
        uses_version=True,
    ),
    "label-studio": ExportKind(
        "Label Studio tasks",
        "Tasks with their pictures and the model's predictions.",
        _table(label_studio.task_table, [".json"]),
        uses_labels=True,
        uses_version=True,
    ),
    "tags": ExportKind(
        "Tags", "The causes that people noted on the model's errors.", _table(reviews.tag_table), names_people=True
    ),
    "log": ExportKind(
        "Log",
        "Who changed what, and when.",
        _table(reviews.log_table),
        names_people=True,
        permission=Permission.OVERSEE,
    ),
}


def export(
    workspace: Workspace,
    user: Person,
    what: str,
    path: Path,
    selection: ExportOptions | None = None,
    *,
    on_progress: OnProgress = silent,
) -> Exported:
    """Write one kind of export to `path`, whose ending names the format. It holds no quarantined or erased meme."""
    selection = selection or ExportOptions()
    kind = checked_kind(user, what, selection)
    write = kind.writers.get(path.suffix.lower())
    if write is None and FOLDER in kind.writers and path.suffix.lower() not in WRITTEN_SUFFIXES:
        write = kind.writers[FOLDER]
    if write is None:
        endings = ", ".join(suffix or "or be a folder" for suffix in kind.writers)
        raise UserError(f"For {what}, the name must end in {endings}.")
    check_names(workspace, selection.filter)
    secret = pseudonym_secret(workspace)
    with workspace.read() as db:
        scope = ExportScope(workspace, db, selection, secret, on_progress)
        made_with = [scope.labels_in_words] * kind.uses_labels + [f"version {scope.version.name}"] * kind.uses_version
        rows = write(scope, path)
    with workspace.write() as db:
        log.record(db, user.key, "data.exported", kind=what, rows=rows, real_names=selection.real_names)
    return Exported(rows, " and ".join(made_with), scope.notices)


def read_frame(workspace: Workspace, user: Person, what: str, selection: ExportOptions) -> pd.DataFrame:
    """An export that is a table, in memory."""
    import pandas as pd  # Slow to import, and no file export needs it.

    if not isinstance(writer := checked_kind(user, what, selection).writers.get(".csv"), _TableWriter):
        raise UserError(f"The export of {what} is not a table. Write it with `memeaudit export`.")
    check_names(workspace, selection.filter)
    secret = pseudonym_secret(workspace)
    with workspace.read() as db:
        columns, rows = writer.read(ExportScope(workspace, db, selection, secret, silent))
        return pd.DataFrame(list(rows), columns=list(columns))


def checked_kind(user: Person, what: str, selection: ExportOptions) -> ExportKind:
    require(user, Permission.EXPORT)
    if what not in KINDS:
        raise NotFound(f"There is no export {what!r}. Choose from {', '.join(KINDS)}.")
    kind = KINDS[what]
    require(user, kind.permission)
    # Choosing another person's rows would tell whose pseudonym is whose.
    if selection.real_names or selection.person not in (None, user.name):
        require(user, Permission.OVERSEE)
    if not kind.uses_labels and (selection.labels != CURRENT or (selection.snapshot and not kind.uses_version)):
        raise UserError(f"The export of {what} does not depend on a choice of labels or on a snapshot.")
    if selection.meanings and not kind.uses_meanings:
        raise UserError(f"The export of {what} takes no choice of meanings. Choose sources instead.")
    if selection.since and selection.until and selection.since > selection.until:
        raise UserError("The first day is after the last.")
    return kind
