"""Workbooks and Parquet."""

import datetime
import json
import math
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.rows import HEADER_SEARCH_ROWS, IsKnownColumn, Row, find_header, mend_halves, named_rows

# A batch may hold the pictures themselves.
_PARQUET_BATCH_ROWS = 64
_PARQUET_ROW_BYTES = limits.PICTURE_BYTES + limits.ROW_CHARACTERS
_ESCAPED_CHARACTER = re.compile("_x([0-9A-Fa-f]{4})_")


def read_workbook(file: IO[bytes], is_known: IsKnownColumn) -> Iterator[Row]:
    """The rows of every sheet that has a fit header, so that a sheet of notes is passed over."""
    import openpyxl

    try:
        _check_unpacked_size(file)
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets
        tops = [list(islice(_sheet_rows(sheet), HEADER_SEARCH_ROWS)) for sheet in sheets]
        headers = [find_header([values for _, values in top], is_known) for top in tops]
        best = max((known for (known, _), _ in headers), default=0)
        filled = [
            (sheet, known, start) for sheet, top, ((known, _), start) in zip(sheets, tops, headers, strict=True) if top
        ]
        unread = tuple(sheet.title for sheet, known, _ in filled if known < min(best, 2))
        for sheet, _, start in filled:
            if sheet.title not in unread:
                title = f"sheet {sheet.title}, " if len(sheets) > 1 else ""
                lines = ((f"{title}row {number}", values) for number, values in islice(_sheet_rows(sheet), start, None))
                for row in named_rows(next(lines)[1], lines):
                    yield Row(row.place, row.cells, row.problem, sheet.title if len(filled) > 1 else "", unread)
    except (zipfile.BadZipFile, KeyError, IndexError, ValueError, TypeError, SyntaxError, OSError) as error:
        raise InputError("The file is not a workbook, or is damaged or protected by a password.") from error


def _sheet_rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, and rows past it would be lost.
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        if len(cells) > limits.COLUMNS and any(cell.value is not None for cell in cells[limits.COLUMNS :]):
            raise InputError(f"Row {number} has more than the limit of {limits.COLUMNS:,} columns.")
        if any(cell.value is not None for cell in cells):
            yield number, [_workbook_value(cell) for cell in cells[: limits.COLUMNS]]


def read_parquet(file: IO[bytes]) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(file)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        if any(group.total_byte_size > max(group.num_rows, 1) * _PARQUET_ROW_BYTES for group in groups):
            raise InputError(f"Its rows are larger than the limit of {limits.size_in_words(limits.PICTURE_BYTES)}.")
        class_names = _class_names(table.schema_arrow.metadata or {})
        batches = table.iter_batches(_PARQUET_BATCH_ROWS, use_threads=False)
        for number, cells in enumerate((row for batch in batches for row in batch.to_pylist()), start=1):
            named = {column: names.get(cells.get(column)) for column, names in class_names.items()}
            yield Row(f"row {number}", _plain_value(cells) | named)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError("The file is not Parquet, or is damaged.") from error


def _check_unpacked_size(file: IO[bytes]) -> None:
    with zipfile.ZipFile(file) as parts:
        if sum(part.file_size for part in parts.infolist()) > limits.DOCUMENT_BYTES:
            limit = limits.size_in_words(limits.DOCUMENT_BYTES)
            raise InputError(f"The workbook unpacks to more than the limit of {limit}.")


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, dict[Any, str]]:
    """Hugging Face numbers its classes alphabetically, so there 0 may well stand for "hateful"."""
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    return {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and "names" in feature
    }


def _workbook_value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return mend_halves(_ESCAPED_CHARACTER.sub(lambda found: chr(int(found[1], 16)), value))
    if type(value) is int and abs(value) >= 10**15:
        return float(value)  # A spreadsheet keeps 15 digits of a number, so the rest are not what was typed.
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # Shown, and meant, with its leading zeros.
    return _plain_value(value)


def _plain_value(value: Any) -> Any:
    """A value as JSON could hold it, except that a picture's bytes stay bytes."""
    if isinstance(value, dict):
        return {str(key): _plain_value(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain_value(part) for part in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int | float | bytes) else str(value)
