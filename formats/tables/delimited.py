"""CSV and its relatives, with any usual separator and whatever lies above the header."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.rows import (
    HEADER_SEARCH_ROWS,
    NOT_UTF8,
    TOO_LONG,
    UNPARSED,
    IsKnownColumn,
    Row,
    find_header,
    is_text,
    named_rows,
)

_SEPARATORS = ",\t;|"

csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))

NumberedLine = tuple[int, str | None]


def numbered_lines(text: IO[str]) -> Iterator[NumberedLine]:
    """Each line with its number. One past the limit is None, and is never held whole."""
    number = 0
    while line := text.readline(limits.ROW_CHARACTERS + 2):
        number += 1
        too_long = len(line) > limits.ROW_CHARACTERS + 1
        while line and not line.endswith(("\n", "\r")):
            line = text.readline(limits.ROW_CHARACTERS) if too_long else line + "\n"
        yield number, None if too_long else line


def read_delimited(text: IO[str], is_known: IsKnownColumn, header: Sequence[str] | None) -> Iterator[Row]:
    """`header` names the columns of a file that has no header of its own."""
    lines = numbered_lines(text)
    top = list(islice(lines, HEADER_SEARCH_ROWS))
    grids = {separator: [_split(line, separator) for _, line in top] for separator in _SEPARATORS}
    found = {separator: find_header(grid, is_known) for separator, grid in grids.items()}
    separator = max(found, key=lambda separator: found[separator][0])
    if header is not None:
        yield from named_rows(header, _records(chain(top, lines), separator, len(header), padded=False))
    elif top:
        start = found[separator][1]
        line = top[start][1]
        if line is None or not is_text(line):
            raise InputError(TOO_LONG if line is None else NOT_UTF8)
        # Where the header is laid out with spaces, so are the rows. Elsewhere spaces belong to the caption.
        padded = separator + " " in line
        records = _records(chain(top[start:], lines), separator, len(grids[separator][start]), padded=padded)
        first = next(records)
        if isinstance(first, Row):
            raise InputError(f"The header, on {first.place}, cannot be read. {first.problem}")
        yield from named_rows(first[1], records)


def _split(line: str | None, separator: str) -> list[str]:
    return next(csv.reader([(line or "")[: limits.ROW_CHARACTERS]], delimiter=separator, skipinitialspace=True), [])


def _records(
    lines: Iterable[NumberedLine], separator: str, width: int, *, padded: bool
) -> Iterator[tuple[str, list[str]] | Row]:
    """A record may span lines. A stray quote costs only its own line: the lines that it swallowed are read again."""
    lines = iter(lines)
    again: deque[NumberedLine] = deque()
    taken: list[NumberedLine] = []

    def feed() -> Iterator[str]:
        while item := (again.popleft() if again else next(lines, None)):
            taken.append(item)
            if item[1] is None:
                raise csv.Error(TOO_LONG)
            yield item[1]

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=padded):
                yield f"line {taken[0][0]}", [cell.strip() for cell in cells] if padded else cells
                taken.clear()
            return
        except csv.Error:
            (number, line), *swallowed = taken
            again.extendleft(reversed(swallowed))
            taken.clear()
            yield _misquoted(f"line {number}", line, separator, width, padded=padded)


def _misquoted(
    place: str, line: str | None, separator: str, width: int, *, padded: bool
) -> tuple[str, list[str]] | Row:
    if line is None:
        return Row(place, problem=TOO_LONG)
    # Tab-separated files are often written with no quoting at all, and padding may follow a closing quote.
    if separator == "\t" and line.count("\t") == width - 1:
        return place, line.rstrip("\r\n").split("\t")
    if padded and line.count('"') % 2 == 0:
        return place, [cell.strip() for cell in _split(line, separator)]
    problem = 'A quote is not closed, or text follows it. Inside a quoted cell, write a quote as "".'
    return Row(place, {UNPARSED: line.rstrip("\r\n")}, problem)
