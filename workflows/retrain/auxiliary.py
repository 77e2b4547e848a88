"""The texts and classes of an auxiliary task, from any labelled table."""

import random
import re
import tempfile
from pathlib import Path
from typing import Any

from memeaudit.formats import limits
from memeaudit.formats.datasets.columns import is_known_column, is_test_split, match_columns, parse_splits
from memeaudit.formats.folders import Directory
from memeaudit.formats.tables.reading import TABLE_SUFFIXES, read_table
from memeaudit.formats.tables.rows import as_text, plain_name
from memeaudit.model.api.inputs import LabelledText
from memeaudit.workflows.errors import UserError

__all__ = ["TABLE_SUFFIXES"]

MOST_TEXTS = 5000


def read_auxiliary(path: Path, label_column: str, *, most: int = MOST_TEXTS) -> list[LabelledText]:
    """The rows that have a text and a class, outside any test split. Of more, the same random `most` each time."""
    wanted, found = plain_name(label_column), []
    columns: dict[str, None] = {}
    for row in read_table(Directory(path.parent), path.name, lambda name: name == wanted or is_known_column(name)):
        if row.problem:
            raise UserError(f"{path.name}, {row.place}: {row.problem}")
        columns |= dict.fromkeys(row.cells)
        roles = match_columns(row.cells)
        text = as_text(row.cells.get(roles.get("text") or roles.get("post") or "")).strip()
        classes = [name for column, cell in row.cells.items() if plain_name(column) == wanted for name in _names(cell)]
        for_measuring = any(map(is_test_split, parse_splits(row.cells.get(roles.get("split", "")))))
        if text and classes and not for_measuring:
            found.append(LabelledText(text[: limits.CAPTION_CHARACTERS], tuple(classes)))
    if not found:
        raise UserError(
            f"No row of {path.name} has both a text, in a column such as text or post, and a class in the column "
            f"{label_column!r}. Its columns are: {', '.join(columns) or 'none'}."
        )
    return random.Random(0).sample(found, most) if len(found) > most else found


def read_uploaded(file_name: str, content: bytes, label_column: str) -> list[LabelledText]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / Path(file_name).name).write_bytes(content)
        return read_auxiliary(path, label_column)


def _names(cell: Any) -> list[str]:
    """Tables write several classes as `1,5`, as `['women', 'trans']` or as a real list."""
    return [name for part in re.split(r"[,;|]", as_text(cell)) if (name := part.strip("[]'\" "))]
