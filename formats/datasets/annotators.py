"""Tables with a row for each annotator of a meme."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from memeaudit.formats.datasets.columns import VOTES, majority, parse_label
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.rows import Cells, Row, plain_name, printable

_PEOPLE = ("annotator", "rater", "coder", "worker", "labeler", "labeller")
_NAMES = [person + ending for ending in ("id", "", "name") for person in _PEOPLE]
_CONTENT = ("picture", "text", "post")


def annotator_column(columns: Iterable[str]) -> str | None:
    by_plain_name = {plain_name(column): column for column in columns}
    return next((by_plain_name[name] for name in _NAMES if name in by_plain_name), None)


def one_row_per_meme(
    rows: Callable[[], Iterator[Row]], annotator: str, roles: Mapping[str, str], words: Mapping[str, int | None]
) -> Iterator[Row]:
    """The annotators' labels become the meme's votes, and their majority its label. `words` are labels' spellings.

    It reads twice, so that a meme is held in memory only until its last row has come.
    """

    def meme_of(row: Row) -> int:
        naming = ("id", "split") if row.cells.get(roles.get("id", "")) not in (None, "") else (*_CONTENT, "split")
        return hash((row.sheet, *(_plain(row.cells.get(roles.get(role, ""))) for role in naming)))

    expected: Counter[int] = Counter()
    with suppress(InputError):  # The second reading raises it, after the rows that could be read.
        expected.update(meme_of(row) for row in rows() if not row.problem)
    if max(expected.values(), default=0) < 2:
        yield from rows()
        return
    waiting = defaultdict(list)
    for row in rows():
        if row.problem:
            yield row
            continue
        waiting[meme := meme_of(row)].append(row)
        if len(waiting[meme]) == expected[meme]:
            theirs = waiting.pop(meme)
            try:
                yield replace(theirs[0], cells=_joined(theirs, annotator, roles, words))
            except InputError as error:
                # All are refused, so that they are mended and counted together.
                yield from (replace(each, problem=str(error)) for each in theirs)


def _plain(cell: Any) -> str | bytes:
    return cell if isinstance(cell, bytes) else printable(cell).strip()


def _joined(rows: list[Row], annotator: str, roles: Mapping[str, str], words: Mapping[str, int | None]) -> Cells:
    """Any other column in which the annotators differ holds each one's value."""
    by_person: dict[str, Cells] = {}
    labels: dict[str, int | None] = {}
    for row in rows:
        person = printable(row.cells.get(annotator)).strip() or row.place
        try:
            label = parse_label(row.cells.get(roles["label"]), words)
        except InputError as error:
            raise InputError(f"On {row.place}: {error}") from error
        if labels.setdefault(person, label) != label:
            raise InputError(f"On {row.place}, {person[:80]} gives this meme another label than before.")
        by_person.setdefault(person, row.cells)
    for column in filter(None, map(roles.get, _CONTENT)):
        if len({_plain(row.cells.get(column)) for row in rows} - {""}) > 1:
            raise InputError(f"The rows of this id, from {rows[0].place} on, differ in the column {column}.")
    cells = {}
    for column in dict.fromkeys(name for row in rows for name in row.cells if name != annotator):
        values = {person: own[column] for person, own in by_person.items() if own.get(column) not in (None, "")}
        is_shared = len(values) == len(by_person) and len(set(map(_plain, values.values()))) == 1
        cells[column] = next(iter(values.values()), None) if is_shared or column in roles.values() else values
    votes = {person: label for person, label in labels.items() if label is not None}
    label = majority(list(votes.values()))
    # In the table's own spelling, since a person's mapping may give 1 and 0 another sense.
    spelt = (by_person[person][roles["label"]] for person in votes if votes[person] == label)
    return cells | {roles["label"]: next(spelt, None), VOTES: votes}
