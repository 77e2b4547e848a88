"""Memes and their labels as rows, in the form that import reads back."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from sqlalchemy import ColumnElement, Row, select, true

from memeaudit.db.albums import parts_of
from memeaudit.db.memes import splits_of
from memeaudit.db.reports import reasons_of
from memeaudit.db.tables.memes import LabelOrigin, Meme, Picture, Source
from memeaudit.formats.datasets.columns import SPLIT_SEPARATOR, names_an_author
from memeaudit.formats.datasets.context import LIST_SEPARATOR
from memeaudit.formats.datasets.records import OTHER_COLUMN_PREFIX
from memeaudit.formats.pictures import EXTENSIONS
from memeaudit.formats.tables.rows import Cells, as_text
from memeaudit.formats.tables.writing import Columns
from memeaudit.workflows.datasets.meanings import meanings_of
from memeaudit.workflows.export.scope import ExportScope, timestamp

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
    "label_meaning": str,
    "author": str,
    "posted_at": str,
    "report_reason": object,
}
LABEL_COLUMNS: Columns = {
    name: MEME_COLUMNS[name] for name in ("source", "id", "label", "label_origin", "picture_sha256", "label_meaning")
}

_LARGEST_INTEGER = 2**63 - 1
_NOT_A_WORD = re.compile(r"[\W_]+")


def described_memes(
    scope: ExportScope, among: ColumnElement[bool] | None = None
) -> Iterator[tuple[Meme, Picture | None, Cells]]:
    query = (
        select(Meme, Picture, scope.view.label, scope.view.origin, Source)
        .join(Source, Source.name == Meme.source)
        .outerjoin(Picture, Picture.sha256 == Meme.picture_sha256)
        .where(scope.memes, true() if among is None else among)
        .order_by(Meme.key)
    )
    for chunk in scope.chunks(query):
        splits = splits_of(scope.db, [row[0].key for row in chunk])
        reasons = reasons_of(scope.db, [row[0].key for row in chunk if row[0].reports])
        parts = parts_of(scope.db, (row[1] for row in chunk))
        for meme, picture, label, origin, source in chunk:
            shown = parts.get(picture.sha256, [picture]) if picture else []
            files = (each.sha256 + EXTENSIONS[each.mime] for each in shown)
            names = _other_names(meme.extras, meme.author)
            may_link = scope.selection.real_names or not _link_names(meme.link, [meme.author, *names.values()])
            row = {
                "source": meme.source,
                "id": meme.id,
                "img": picture and (meme.picture_name or LIST_SEPARATOR.join(files)),
                "text": meme.caption,
                "label": label,
                "label_origin": origin and str(origin),
                "split": SPLIT_SEPARATOR.join(splits.get(meme.key, [])) or None,
                "post": meme.post or None,
                "link": meme.link if may_link else None,
                "reports": meme.reports,
                "measure_only": source.measure_only,
                "picture_sha256": meme.picture_sha256,
                "label_meaning": None if label is None else label_meanings(meme, origin, source.label_meaning)[0],
                "author": meme.author and scope.author(meme.source, meme.author),
                "posted_at": meme.posted_at and timestamp(meme.posted_at),
                "report_reason": reasons.get(meme.key),
            }
            for name, value in meme.extras.items():
                row[_column_for(name)] = scope.author(meme.source, names[name]) if name in names else value
            yield meme, picture, row


def _other_names(extras: Cells, author: str | None) -> dict[str, str]:
    """Those of a meme's other columns that name its author, such as a handle beside an id."""
    return {name: as_text(value).strip() for name, value in extras.items() if names_an_author(name, value, author)}


def _link_names(link: str | None, names: list[str | None]) -> bool:
    """`Ana%20Lee`, `ana_lee` and `analee` all name Ana Lee, but `banana` does not name Ana."""
    if not link:
        return False
    words = _NOT_A_WORD.sub(" ", f" {unquote(link)} ").casefold()
    spaced = (_NOT_A_WORD.sub(" ", name).casefold().strip() for name in names if name)
    # A name without letters, such as an emoji, cannot be ruled out.
    return any(not name or f" {name} " in words or f" {name.replace(' ', '')} " in words for name in spaced)


def label_meanings(meme: Meme | Row[*tuple[Any, ...]], origin: str | None, source_meaning: str) -> tuple[str, ...]:
    decided = origin != LabelOrigin.IMPORTED
    return meanings_of(source_meaning, decided=decided, has_imported_label=meme.imported_label is not None)


def meme_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    return {**MEME_COLUMNS, **_other_columns(scope)}, (row for *_, row in described_memes(scope))


def label_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    return LABEL_COLUMNS, (row for *_, row in described_memes(scope, scope.view.label.is_not(None)))


def _other_columns(scope: ExportScope) -> Columns:
    columns: dict[str, type] = {}
    for chunk in scope.chunks(select(Meme.extras, Meme.author).where(scope.memes), "Listing the columns"):
        for extras, author in chunk:
            for name, value in extras.items():
                kind = object if type(value) is int and abs(value) > _LARGEST_INTEGER else type(value)
                kind = str if names_an_author(name, value, author) else kind
                columns[name] = kind if columns.setdefault(name, kind) is kind else object
    return {_column_for(name): kind for name, kind in columns.items()}


def _column_for(name: str) -> str:
    """One of a meme's other columns keeps its name, unless import would then take it for something else."""
    is_taken = name in MEME_COLUMNS or name.startswith(OTHER_COLUMN_PREFIX) or name != name.strip() or not name
    return OTHER_COLUMN_PREFIX + name if is_taken else name
