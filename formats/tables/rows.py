"""What every table reader gives: rows of named cells, each with its place in the file."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError

Cells = dict[str, Any]
IsKnownColumn = Callable[[str], bool]

HEADER_SEARCH_ROWS = 50
UNPARSED = "problem_text"
"""The cell of a bad row that holds what could not be put under any column."""
NOT_UTF8 = "The text is not UTF-8. Save the file as UTF-8, or give its encoding (such as cp1252 or utf-16)."
TOO_LONG = f"The row is longer than the limit of {limits.ROW_CHARACTERS:,} characters."
TOO_DEEP = f"The values are nested deeper than the limit of {limits.NESTING} levels."

# Bytes that did not decode, halves of characters, and NUL: no database stores them.
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")


@dataclass(frozen=True)
class Row:
    place: str
    """Where a person finds it: "line 7", "row 3"."""
    cells: Cells = field(default_factory=dict)
    problem: str | None = None
    sheet: str = ""
    other_sheets: tuple[str, ...] = ()
    """Those of its workbook that hold something, but were not read."""


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A name without what people vary: letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def as_text(value: Any) -> str:
    """A cell as it would be typed. Spreadsheets and data frames turn 7 into 7.0, so that is undone."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, ensure_ascii=False, default=str)


def is_text(text: str) -> bool:
    return _NOT_TEXT.search(text) is None


def mend_halves(text: str) -> str:
    """A post that was cut to length may end in half an emoji, which becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def printable(value: Any) -> str:
    """Any cell of a bad row, as text that can be shown and written."""
    try:
        return "" if isinstance(value, bytes) else _NOT_TEXT.sub("\ufffd", as_text(value))
    except RecursionError:
        return ""


def check_storable(value: Any, depth: int = 0) -> None:
    if isinstance(value, str):
        if not is_text(value):
            raise InputError("The row holds a NUL character." if "\x00" in value else NOT_UTF8)
    elif isinstance(value, bytes):
        raise InputError("The row holds binary data outside the picture's column.")
    elif isinstance(value, dict | list):
        if depth > limits.NESTING:
            raise InputError(TOO_DEEP)
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            check_storable(part, depth + 1)


def find_header(rows: Sequence[Sequence[Any]], is_known: IsKnownColumn) -> tuple[tuple[int, int], int]:
    """How well the best of `rows` would serve as the header, and its index. Titles and notes may lie above it."""

    def quality(row: Sequence[Any]) -> tuple[int, int]:
        names = {plain_name(text) for cell in row if (text := as_text(cell).strip())}
        return sum(map(is_known, names)), len(names)

    qualities = [quality(row) for row in rows]
    if not qualities:
        return (0, 0), 0
    widths = Counter(width for _, width in qualities if width)
    usual_width = max(widths, key=lambda width: (widths[width], width), default=0)
    # The first full row is the header unless another has several known names. One proves little: a title may be it.
    first_full = next(index for index, (_, width) in enumerate(qualities) if width >= usual_width)
    most_known = max(range(len(rows)), key=lambda index: qualities[index][0])
    index = most_known if qualities[most_known][0] > 1 else first_full
    return (qualities[index][0], usual_width), index


def column_names(header: Sequence[Any]) -> list[str]:
    if len(header) > limits.COLUMNS:
        raise InputError(f"The table has more than the limit of {limits.COLUMNS:,} columns.")
    names: list[str] = []
    seen: Counter[str] = Counter()
    for position, cell in enumerate(header, start=1):
        name = as_text(cell).strip().lstrip("\ufeff") or f"column {position}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def named_rows(header: Sequence[Any], lines: Iterable[tuple[str, Sequence[Any]] | Row]) -> Iterator[Row]:
    """Give the cells of a grid their column names. Empty rows, and the header where it is repeated, are left out."""
    names = column_names(header)
    for line in lines:
        if isinstance(line, Row):
            yield Row(line.place, dict.fromkeys(names) | line.cells, line.problem)
            continue
        place, values = line
        if all(map(is_blank, values)) or list(values) == list(header):
            continue
        cells = dict(zip_longest(names, values[: len(names)]))
        if all(map(is_blank, values[len(names) :])):
            yield Row(place, cells)
        else:
            problem = f"The row has {len(values)} cells, and the header {len(names)}."
            cells[UNPARSED] = ",".join(map(as_text, values[len(names) :]))
            yield Row(place, cells, f"{problem} Put quotes around a cell that holds the separator.")


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
