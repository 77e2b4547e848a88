"""The one way out for every table. Rows stream, and a file appears whole or not at all."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import batched
from pathlib import Path
from typing import Any

from memeaudit.formats.disk import atomic_write
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.rows import Cells, as_text

Columns = Mapping[str, type]
"""Each column's name and type: str, int, float, bool, or object for whatever JSON can hold."""

_PARQUET_BATCH_ROWS = 10_000
_WORKBOOK_ROWS = 1_048_575
_WORKBOOK_CELL_CHARACTERS = 32_767
_EXACT_IN_A_WORKBOOK = 10**15
# Text that already starts with the escape is escaped again, so that undoing it is never ambiguous.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")


def escape_formula(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"The name {path.name} must end in one of {', '.join(WRITTEN_SUFFIXES)}.")


def write_table(path: Path, columns: Columns, rows: Iterable[Cells]) -> int:
    """Write the format that the file's ending names, and return the number of rows."""
    check_table_name(path)
    count = 0

    def counted() -> Iterator[Cells]:
        nonlocal count
        for row in rows:
            count += 1
            yield row

    with atomic_write(path) as draft:
        _WRITERS[path.suffix.lower()](draft, columns, counted())
    return count


def json_line(row: Cells) -> str:
    # Some readers take these three for line ends.
    line = json.dumps(row, ensure_ascii=False)
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")


def _write_json_lines(path: Path, columns: Columns, rows: Iterable[Cells]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(json_line({name: row.get(name) for name in columns}) + "\n" for row in rows)


def _write_json(path: Path, columns: Columns, rows: Iterable[Cells]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("[")
        for index, row in enumerate(rows):
            file.write((",\n" if index else "\n") + json_line({name: row.get(name) for name in columns}))
        file.write("\n]\n")


def _write_delimited(path: Path, columns: Columns, rows: Iterable[Cells]) -> None:
    def cell(value: Any) -> Any:
        return escape_formula(value) if isinstance(value, str) else as_text(value)

    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(map(escape_formula, columns))
        writer.writerows([cell(row.get(name)) for name in columns] for row in rows)


def _write_workbook(path: Path, columns: Columns, rows: Iterable[Cells]) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns), 16)
        bold = workbook.add_format({"bold": True})
        for column, name in enumerate(columns):
            sheet.write_string(0, column, name, bold)
        for number, row in enumerate(rows, start=1):
            if number > _WORKBOOK_ROWS:
                raise InputError(f"A workbook holds at most {_WORKBOOK_ROWS:,} rows. Export CSV or Parquet instead.")
            for column, name in enumerate(columns):
                _write_cell(sheet, number, column, row.get(name))


def _write_cell(sheet: Any, number: int, column: int, value: Any) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(number, column, value)
    elif isinstance(value, int | float) and abs(value) < _EXACT_IN_A_WORKBOOK:
        sheet.write_number(number, column, value)
    elif text := as_text(value):
        if len(text) > _WORKBOOK_CELL_CHARACTERS:
            raise InputError(f"Row {number} has a cell that is too long for a workbook. Export CSV or Parquet instead.")
        # Typed as text, a cell is never a formula, and so needs no escape.
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for its own markup.
            sheet.write_rich_string(number, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(number, column, text)


def _write_parquet(path: Path, columns: Columns, rows: Iterable[Cells]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema([(name, types.get(kind, pa.string())) for name, kind in columns.items()])

    def cell(value: Any, kind: type) -> Any:
        return value if value is None or kind in types else as_text(value)

    with pq.ParquetWriter(path, schema) as writer:
        for batch in batched(rows, _PARQUET_BATCH_ROWS, strict=False):
            data = {name: [cell(row.get(name), kind) for row in batch] for name, kind in columns.items()}
            writer.write_table(pa.table(data, schema))


_WRITERS: dict[str, Callable[[Path, Columns, Iterable[Cells]], None]] = {
    ".jsonl": _write_json_lines,
    ".csv": _write_delimited,
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".tsv": _write_delimited,
    ".json": _write_json,
}
WRITTEN_SUFFIXES = tuple(_WRITERS)
