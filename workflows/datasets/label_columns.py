"""An imported column as the labels, such as one country's or one annotator's."""

from collections import defaultdict
from contextlib import suppress

from sqlalchemy import ColumnElement, Text, case, cast, func, select
from sqlalchemy.orm import Session

from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme, Source
from memeaudit.formats.datasets.columns import VOTES, parse_label
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.rows import is_text
from memeaudit.workflows.errors import UserError

_SAMPLE_OF_A_SOURCE = 200
_MOST_SPELLINGS = 100


def labels_in(db: Session, column: str) -> ColumnElement[int | None]:
    """Each meme's label in that column, or among its votes. Values are read as an import reads labels."""
    cell = cast(func.coalesce(Meme.extras[column].as_string(), Meme.extras[VOTES][column].as_string()), Text)
    found = select(cell).where(visible(), cell.is_not(None)).distinct().limit(_MOST_SPELLINGS)
    # SQLite's paths into JSON cannot hold these two signs.
    values = db.scalars(found).all() if is_text(column) and set(column).isdisjoint('"\\') else []
    if not values:
        names = ", ".join(["current", "imported", *label_columns(db)])
        raise UserError(f"No meme has labels in a column {column!r}. Choose from: {names}.")
    labels = {}
    for value in values:
        try:
            labels[value] = parse_label(value)
        except InputError:
            raise UserError(
                f'The column {column!r} holds "{value[:80]}", which is no label. Use 1 and 0, or words such as hateful.'
            ) from None
    known = {value: label for value, label in labels.items() if label is not None}
    if not known:
        raise UserError(f"The column {column!r} holds no label.")
    return case(known, value=cell)


def label_columns(db: Session) -> list[str]:
    """The columns and annotators that hold only labels, going by the first memes of each source."""
    cells = defaultdict(list)
    for source in db.scalars(select(Source.name)).all():
        first = select(Meme.extras).where(visible(), Meme.source == source).order_by(Meme.key)
        for extras in db.scalars(first.limit(_SAMPLE_OF_A_SOURCE)):
            votes = extras.get(VOTES)
            for column, value in ((votes if isinstance(votes, dict) else {}) | extras).items():
                cells[column].append(value)
    found = []
    for column, values in cells.items():
        with suppress(InputError):
            if not any(isinstance(value, list) for value in values) and set(map(parse_label, values)) - {None}:
                found.append(column)
    return sorted(found)
