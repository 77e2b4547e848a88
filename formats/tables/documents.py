"""JSON Lines, and JSON that holds a list of rows, rows keyed by id, or columns."""

import json
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.delimited import numbered_lines
from memeaudit.formats.tables.rows import (
    NOT_UTF8,
    TOO_DEEP,
    TOO_LONG,
    UNPARSED,
    IsKnownColumn,
    Row,
    is_text,
    mend_halves,
    plain_name,
)

_LINES_TO_TELL_THE_FORM = 5
# Data frames write a missing value as NaN.
_CONSTANTS = {"NaN": None, "Infinity": "Infinity", "-Infinity": "-Infinity"}
# An escaped backslash is matched too, so that it does not start an escape.
_ESCAPED_HALVES = re.compile(r"\\\\|((?:\\u[dD][89a-fA-F][0-9a-fA-F]{2})+)")


def read_json(text: IO[str], is_known: IsKnownColumn) -> Iterator[Row]:
    """Go by the content, since JSON Lines is often named .json and a JSON list .jsonl."""
    if _has_a_row_per_line(text):
        for number, line in numbered_lines(text):
            if line is None or line.strip():
                yield parse_line(f"line {number}", line)
        return
    content = _whole(text)
    if content.strip():
        yield from _document_rows(_loaded(content, in_line=False), is_known)


def _has_a_row_per_line(text: IO[str]) -> bool:
    filled = (line for _, line in numbered_lines(text) if line is None or line.strip())
    lines = [(line or "").strip("\ufeff \t\r\n") for line in islice(filled, _LINES_TO_TELL_THE_FORM)]
    text.seek(0)
    if lines and "\x00" in lines[0]:
        raise InputError(NOT_UTF8)
    if len(lines) < 2 or lines[0].startswith("[") or lines[0].endswith(("[", "{")):
        return False
    return any(line.startswith("{") and line.endswith("}") for line in lines)


def _whole(text: IO[str]) -> str:
    if text.seek(0, 2) > limits.DOCUMENT_BYTES:
        limit = limits.size_in_words(limits.DOCUMENT_BYTES)
        raise InputError(f"The JSON is larger than the limit of {limit}. Save it as JSON Lines.")
    text.seek(0)
    return text.read()


def _loaded(content: str, *, in_line: bool) -> Any:
    try:
        return json.loads(
            _mended(content.lstrip("\ufeff")), parse_constant=_CONSTANTS.get, parse_float=_finite, strict=False
        )
    except json.JSONDecodeError as error:
        place = f"column {error.colno}" if in_line else f"line {error.lineno}, column {error.colno}"
        cause = f"This is not valid JSON: {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} at {place}."
        raise InputError(cause if is_text(content[: error.pos + 1]) else NOT_UTF8) from error
    except RecursionError as error:
        raise InputError(TOO_DEEP) from error
    except ValueError as error:
        raise InputError("A number has too many digits.") from error


def _mended(content: str) -> str:
    """Done on the escapes, as after parsing half an emoji cannot be told from a byte that did not decode."""
    return _ESCAPED_HALVES.sub(
        lambda found: json.dumps(mend_halves(json.loads(f'"{found[1]}"')))[1:-1] if found[1] else found[0], content
    )


def _finite(number: str) -> float | str:
    return value if math.isfinite(value := float(number)) else number


def parse_line(place: str, line: str | None) -> Row:
    if line is None:
        return Row(place, problem=TOO_LONG)
    try:
        return _row(place, _loaded(line.rstrip().removesuffix(","), in_line=True))
    except InputError as error:
        return Row(place, {UNPARSED: line.strip()}, str(error))


def _row(place: str, value: Any) -> Row:
    if isinstance(value, dict):
        return Row(place, value)
    return Row(place, problem='A row must be a JSON object, such as {"id": "1", "img": "1.png"}.')


def _document_rows(document: Any, is_known: IsKnownColumn) -> Iterator[Row]:
    if isinstance(document, dict):
        document = _unwrapped(document, is_known)
    if not isinstance(document, list):
        raise InputError("The JSON holds no list of rows.")
    for number, value in enumerate(document, start=1):
        yield _row(f"item {number}", value)


def _unwrapped(document: dict[str, Any], is_known: IsKnownColumn) -> list[Any]:
    values = list(document.values())
    known = [value for key, value in document.items() if is_known(plain_name(key))]
    if len(known) > 1:
        if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
            return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
        if all(isinstance(value, dict) for value in values):  # A data frame's default: each column keyed by row.
            return [{name: column.get(key) for name, column in document.items()} for key in values[0]]
        if not any(_is_list_of_rows(value, is_known) for value in values):
            return [document]
    lists = {key: value for key, value in document.items() if _is_list_of_rows(value, is_known)}
    if len(lists) == 1:
        return next(iter(lists.values()))
    if lists:  # Such as {"train": [...], "test": [...]}.
        return [{"split": key, **row} if isinstance(row, dict) else row for key, rows in lists.items() for row in rows]
    if values and all(isinstance(value, dict) for value in values):
        return [{"id": key, **row} for key, row in document.items()]
    return [document]


def _is_list_of_rows(value: Any, is_known: IsKnownColumn) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and any(is_known(plain_name(key)) for key in first)
