"""Workbooks and Parquet."""

import datetime
import json
import math
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import IO, Any

import python_calamine

from formats import limits
from formats.errors import InputError
from formats.tables.rows import HEADER_SEARCH_ROWS, IsKnownColumn, Row, find_header, named_rows

# A batch may hold the pictures themselves.
_PARQUET_BATCH_ROWS = 64


def read_workbook(file: IO[bytes], is_known: IsKnownColumn) -> Iterator[Row]:
    """The rows of every sheet that has the best header, so that a sheet of notes is passed over."""
    _check_unpacked_size(file)
    try:
        workbook = python_calamine.CalamineWorkbook.from_filelike(file)
        sheets = [workbook.get_sheet_by_name(name) for name in workbook.sheet_names]
    except python_calamine.PasswordError as error:
        raise InputError("The workbook is protected by a password.") from error
    except python_calamine.CalamineError as error:
        raise InputError("The file is not a workbook, or is damaged.") from error
    sheets = [sheet for sheet in sheets if sheet.height]
    headers = [find_header(list(islice(sheet.iter_rows(), HEADER_SEARCH_ROWS)), is_known) for sheet in sheets]
    best = max((quality[0] for quality, _ in headers), default=0)
    for sheet, (quality, start) in zip(sheets, headers, strict=True):
        if quality[0] >= min(best, 2):
            title = f"sheet {sheet.name}, " if len(sheets) > 1 else ""
            rows = islice(enumerate(sheet.iter_rows(), start=1), start, None)
            lines = ((f"{title}row {number}", [_workbook_value(cell) for cell in row]) for number, row in rows)
            yield from named_rows(next(lines)[1], lines)


def read_parquet(file: IO[bytes]) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(file)
        class_names = _class_names(table.schema_arrow.metadata or {})
        batches = table.iter_batches(_PARQUET_BATCH_ROWS, use_threads=False)
        for number, cells in enumerate((row for batch in batches for row in batch.to_pylist()), start=1):
            named = {column: names.get(cells.get(column)) for column, names in class_names.items()}
            yield Row(f"row {number}", _plain_value(cells) | named)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError("The file is not Parquet, or is damaged.") from error


def _check_unpacked_size(file: IO[bytes]) -> None:
    size = file.seek(0, 2)
    if size <= limits.DOCUMENT_BYTES and zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as parts:
            size = sum(part.file_size for part in parts.infolist())
    if size > limits.DOCUMENT_BYTES:
        raise InputError(f"A workbook may unpack to at most {limits.size_in_words(limits.DOCUMENT_BYTES)}.")
    file.seek(0)


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, dict[Any, str]]:
    """Hugging Face numbers its classes alphabetically, so there 0 may well stand for "hateful"."""
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    return {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and "names" in feature
    }


def _workbook_value(value: Any) -> Any:
    # A workbook has only floats, and only up to 15 digits of them are what was typed.
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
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
    return str(value) if isinstance(value, Decimal | datetime.timedelta) else value
