"""The table of rows that an import refused. Each row says where it was going, so that it can be handed back."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.documents import parse_line
from memeaudit.formats.tables.rows import UNPARSED, Cells, Row, as_text, is_blank, printable
from memeaudit.formats.tables.writing import write_table

_CAUSE_COLUMNS = ("problem_in", "problem_at", "problem")
_NOTE_COLUMN = "problem_import"
_OURS = (*_CAUSE_COLUMNS, _NOTE_COLUMN)
# For a row's own column that bears one of those names.
_RENAMED = {name: f"your_{name}" for name in _OURS}
_ORIGINAL = {renamed: name for name, renamed in _RENAMED.items()}
_LONGEST_CELL = 30_000
_WITHHELD = "(too large for this file)"


@dataclass(frozen=True)
class RowOrigin:
    """The table that a row came from, and how that was being imported."""

    file: str = ""
    source: str | None = None
    split: str | None = None
    label_meaning: str | None = None
    measure_only: bool = False
    update: bool = False
    columns: dict[str, str] = field(default_factory=dict)
    labels: dict[str, int | None] = field(default_factory=dict)
    pictures_named_by_id: bool = False
    ids_are_paths: bool = False
    files: tuple[str, ...] = ()
    """Tokens by which the workspace finds the files that the row came with, the newest first."""
    features: str | None = None
    """Such a token for the folder of region features."""


@dataclass(frozen=True)
class _RowNote:
    """With what a flat table, or a spreadsheet that saves it, would lose of the row."""

    origin: RowOrigin
    not_text: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    zero_padded: dict[str, str] = field(default_factory=dict)


class RefusedRows:
    """Collects the rows on disk, with their causes."""

    def __init__(self) -> None:
        self._spool = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        self._columns: dict[str, type] = {}

    def add(self, cells: Cells, origin: RowOrigin, *, file: str, place: str, cause: str) -> None:
        cells = {_RENAMED.get(name, printable(name)): value for name, value in cells.items()}
        texts = {name: _as_cell(value) for name, value in cells.items()}
        if len(self._columns) < limits.COLUMNS:
            self._columns |= dict.fromkeys(texts, str)
        note = _RowNote(
            origin,
            not_text=tuple(name for name, value in cells.items() if not isinstance(value, str | None)),
            zero_padded={name: text for name, text in texts.items() if re.fullmatch(r"0\d{1,30}", text)},
        )
        causes = dict(zip(_CAUSE_COLUMNS, (file, place, cause), strict=True))
        self._spool.write(json.dumps([texts | causes, asdict(note)]) + "\n")

    def save(self, path: Path) -> None:
        write_table(path, dict.fromkeys((*_CAUSE_COLUMNS, *self._columns, _NOTE_COLUMN), str), self._rows())

    def close(self) -> None:
        self._spool.close()

    def _rows(self) -> Iterator[Cells]:
        self._spool.seek(0)
        for cells, note in map(json.loads, self._spool):
            note |= {"absent": [name for name in self._columns if name not in cells]}
            yield cells | {_NOTE_COLUMN: json.dumps(_filled(note) | {"origin": _filled(note["origin"])})}


def is_refused_row(cells: Cells) -> bool:
    return _NOTE_COLUMN in cells or ("problem_in" in cells and "problem_at" in cells)


def by_origin(rows: Callable[[], Iterator[Row]]) -> list[tuple[RowOrigin, Callable[[], Iterator[Row]]]]:
    """The rows as they were before they were refused, with a person's changes, as one table for each origin."""

    def rows_from(wanted: RowOrigin) -> Iterator[Row]:
        return (_restored(row, note) for row, note in _with_notes(rows()) if note.origin == wanted)

    origins = {repr(note.origin): note.origin for _, note in _with_notes(rows())}
    return [(origin, partial(rows_from, origin)) for origin in origins.values()]


def _with_notes(rows: Iterator[Row]) -> Iterator[tuple[Row, _RowNote]]:
    origin = RowOrigin()
    for row in rows:
        if text := as_text(row.cells.get(_NOTE_COLUMN)).strip() * (row.problem is None):
            try:
                note = _note_reader()(text)
            except ValueError as error:
                raise InputError(f"On {row.place}, the cell {_NOTE_COLUMN} was changed. Leave it as it was.") from error
        else:  # A row that a person has added goes where the one above it goes.
            note = _RowNote(replace(origin, file=as_text(row.cells.get("problem_in")) or origin.file))
        origin = note.origin
        yield row, note


@cache
def _note_reader() -> Callable[[str], _RowNote]:
    from pydantic import TypeAdapter

    return TypeAdapter(_RowNote).validate_json


def _restored(row: Row, note: _RowNote) -> Row:
    cells = {
        _ORIGINAL.get(name, name): _restored_cell(name, value, note)
        for name, value in row.cells.items()
        if name not in _OURS and not (name in (*note.absent, UNPARSED) and is_blank(value))
    }
    problem = row.problem
    if large := next((name for name, value in cells.items() if value == _WITHHELD), None):
        problem = f"The cell {large} was too large for this file. Mend the row in {note.origin.file}, and import that."
    elif not problem and as_text(cells.get(UNPARSED)).lstrip().startswith("{"):
        parsed = parse_line(row.place, cells.pop(UNPARSED))
        cells, problem = cells | parsed.cells, parsed.problem
        if problem:
            problem += f" Mend the cell {UNPARSED}, or empty it and fill in the other columns."
    elif not problem and UNPARSED in cells:
        problem = f"Move the text of the cell {UNPARSED} to the columns where it belongs, and leave that cell empty."
    return Row(row.place, cells, problem)


def _restored_cell(name: str, value: Any, note: _RowNote) -> Any:
    if name in note.zero_padded and as_text(value) == str(note.zero_padded[name].lstrip("0") or 0):
        return note.zero_padded[name]
    if name in note.not_text and isinstance(value, str):
        parsed = parse_line("", f'{{"value": {value}}}')
        return value if parsed.problem else parsed.cells["value"]
    return value


def _as_cell(value: Any) -> str:
    try:
        text = printable(value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False))
    except TypeError, RecursionError:  # A picture's bytes, or values nested without end.
        return _WITHHELD
    return text if len(text) <= _LONGEST_CELL else _WITHHELD


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
