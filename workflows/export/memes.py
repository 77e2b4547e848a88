"""Memes and their labels as rows, in the form that import reads back."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, select, true

from db.memes import splits_of
from db.tables.memes import Meme, Picture, Source
from formats.datasets.columns import SPLIT_SEPARATOR
from formats.datasets.records import OTHER_COLUMN_PREFIX
from formats.pictures import EXTENSIONS
from formats.tables.rows import Cells
from formats.tables.writing import Columns
from workflows.export.scope import Scope

MEME_COLUMNS: Columns = {
    "source": str,
    "id": str,
    "img": str,
    "text": str,
    "label": int,
    "label_origin": str,
    "split": str,
    "post": str,
    "link": str,
    "reports": int,
    "measure_only": bool,
    "picture_sha256": str,
}
LABEL_COLUMNS: Columns = {
    name: MEME_COLUMNS[name] for name in ("source", "id", "label", "label_origin", "picture_sha256")
}

_LARGEST_INTEGER = 2**63 - 1


def described_memes(
    scope: Scope, among: ColumnElement[bool] | None = None
) -> Iterator[tuple[Meme, Picture | None, Cells]]:
    query = (
        select(Meme, Picture, scope.view.label, scope.view.origin, Source.measure_only)
        .join(Source, Source.name == Meme.source)
        .outerjoin(Picture, Picture.sha256 == Meme.picture_sha256)
        .where(scope.memes, true() if among is None else among)
        .order_by(Meme.key)
    )
    for chunk in scope.chunks(query):
        splits = splits_of(scope.db, [row[0].key for row in chunk])
        for meme, picture, label, origin, measure_only in chunk:
            row = {
                "source": meme.source,
                "id": meme.id,
                "img": picture and (meme.picture_name or picture.sha256 + EXTENSIONS[picture.mime]),
                "text": meme.caption,
                "label": label,
                "label_origin": origin and str(origin),
                "split": SPLIT_SEPARATOR.join(splits.get(meme.key, [])) or None,
                "post": meme.post or None,
                "link": meme.link,
                "reports": meme.reports,
                "measure_only": measure_only,
                "picture_sha256": meme.picture_sha256,
            }
            yield meme, picture, row | {_column_for(name): value for name, value in meme.extras.items()}


def meme_table(scope: Scope) -> tuple[Columns, Iterator[Cells]]:
    return {**MEME_COLUMNS, **_other_columns(scope)}, (row for *_, row in described_memes(scope))


def label_table(scope: Scope) -> tuple[Columns, Iterator[Cells]]:
    return LABEL_COLUMNS, (row for *_, row in described_memes(scope, scope.view.label.is_not(None)))


def _other_columns(scope: Scope) -> Columns:
    columns: dict[str, type] = {}
    for chunk in scope.chunks(select(Meme.extras).where(scope.memes), "Listing the columns"):
        for (extras,) in chunk:
            for name, value in extras.items():
                kind = object if type(value) is int and abs(value) > _LARGEST_INTEGER else type(value)
                columns[name] = kind if columns.setdefault(name, kind) is kind else object
    return {_column_for(name): kind for name, kind in columns.items()}


def _column_for(name: str) -> str:
    """One of a meme's other columns keeps its name, unless import would then take it for something else."""
    is_taken = name in MEME_COLUMNS or name.startswith(OTHER_COLUMN_PREFIX) or name != name.strip() or not name
    return OTHER_COLUMN_PREFIX + name if is_taken else name
