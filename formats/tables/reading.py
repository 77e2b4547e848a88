"""The one way in for every table."""

import io
from collections.abc import Iterator, Sequence

from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import Folder, suffix_of
from memeaudit.formats.tables.binary import read_parquet, read_workbook
from memeaudit.formats.tables.delimited import read_delimited
from memeaudit.formats.tables.documents import read_json
from memeaudit.formats.tables.rows import IsKnownColumn, Row

DEFAULT_ENCODING = "utf-8-sig"

_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (*_JSON, ".parquet", *_DELIMITED, *_WORKBOOKS)


def read_table(
    folder: Folder,
    name: str,
    is_known: IsKnownColumn,
    *,
    encoding: str | None = None,
    header: Sequence[str] | None = None,
) -> Iterator[Row]:
    """Stream the rows of a table. A bad row is given with its problem; a file that is unreadable raises InputError.

    `is_known` says whether a plain name is one that the caller looks for, which is how the header is found.
    """
    suffix = suffix_of(name)
    with folder.open(name) as file:
        if suffix == ".parquet":
            yield from read_parquet(file)
        elif suffix in _WORKBOOKS:
            yield from read_workbook(file, is_known)
        else:
            try:
                # Bytes that do not decode are carried along, so that only their own row is refused.
                text = io.TextIOWrapper(file, encoding or DEFAULT_ENCODING, "surrogateescape", newline="")
            except LookupError as error:
                raise InputError(f"There is no encoding named {encoding}.") from error
            try:
                yield from read_json(text, is_known) if suffix in _JSON else read_delimited(text, is_known, header)
            except UnicodeError as error:
                raise InputError(f"The text is not in the encoding {encoding}.") from error
