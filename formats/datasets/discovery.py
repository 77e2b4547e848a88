"""Finding out what a folder holds: which tables list memes, and in what layout."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from fnmatch import fnmatch
from functools import partial
from itertools import islice

from formats.datasets.columns import TableOptions, is_known_column, match_columns, parse_label, split_in_path
from formats.datasets.layouts import PICTURES, Layout, recognise
from formats.errors import InputError
from formats.folders import Folder, is_picture_name, suffix_of
from formats.pictures import looks_like_picture
from formats.tables.reading import TABLE_SUFFIXES, read_table
from formats.tables.rows import Cells, Row, as_text, plain_name

_SAMPLE_ROWS = 100
_FILES_NAMED = 5


class Content(Enum):
    MEMES = auto()
    LABELS = auto()
    """Ids with labels or other columns, for memes that are already stored."""
    PAIRS = auto()
    PREDICTIONS = auto()
    OTHER = auto()


@dataclass
class Table:
    name: str
    layout: Layout
    rows: Callable[[], Iterator[Row]]
    columns: list[str]
    roles: dict[str, str]
    content: Content
    first: Cells = field(default_factory=dict)
    pictures_named_by_id: bool = False

    @property
    def beside(self) -> str:
        return posixpath.dirname(self.name)

    @property
    def split(self) -> str | None:
        return split_in_path(self.name)


@dataclass
class Findings:
    tables: list[Table] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def examine_table(folder: Folder, name: str, options: TableOptions) -> Table:
    chosen = {plain_name(column) for column in options.columns.values()}
    rows = partial(
        read_table, folder, name, lambda column: is_known_column(column) or column in chosen, encoding=options.encoding
    )
    sample = list(islice(rows(), _SAMPLE_ROWS))
    good = [row.cells for row in sample if row.problem is None]
    if not good:
        raise InputError(f"On {sample[0].place}: {sample[0].problem}" if sample else "The table has no rows.")
    layout = recognise(column for cells in good for column in cells)
    if layout.prepare:
        prepared = []
        for cells in good:
            with suppress(InputError):
                prepared.append(layout.prepare(cells, folder, posixpath.dirname(name)))
        good = prepared or good
    columns = list(dict.fromkeys(column for cells in good for column in cells))
    if picture := next(filter(is_picture_name, columns), None):
        raise InputError(f"The first row holds {picture}, so it is no header. Add one, such as id,img,text,label.")
    roles = match_columns(columns, options.columns, layout.columns_among(columns))
    if "picture" not in roles and (column := _column_of_pictures(good[0])):
        layout = replace(layout, columns={"picture": column, **layout.columns})
        roles = match_columns(columns, options.columns, layout.columns_among(columns))
    return Table(name, layout, rows, columns, roles, _content(columns, roles), good[0])


def _column_of_pictures(cells: Cells) -> str | None:
    """A column of any name that holds a picture's path. An id may only look like one."""
    taken = match_columns(cells).values()
    paths = {column: value.strip() for column, value in cells.items() if isinstance(value, str) and column not in taken}
    return next((column for column, path in paths.items() if is_picture_name(path) and "//" not in path), None)


def examine_folder(folder: Folder, options: TableOptions) -> Findings:
    """The tables that list memes; where there is none, the pictures themselves."""
    findings = Findings()
    tables: list[Table] = []
    ignored: set[str] = set()
    for name in _table_names(folder):
        if not matches(name, ignored):
            try:
                tables.append(table := examine_table(folder, name, options))
            except InputError as error:
                findings.unreadable[name] = str(error)
            else:
                ignored |= {*table.layout.ignores, *(join.files for join in table.layout.joins)}
    tables = [table for table in tables if not matches(table.name, ignored)]
    # Text files beside a data set are mostly its licence and notes.
    findings.unreadable = {
        name: cause
        for name, cause in findings.unreadable.items()
        if suffix_of(name) != ".txt" and not matches(name, ignored) and folder.size(name)
    }

    listing = _tables_of_memes(folder, tables)
    findings.tables = listing or _pictures_as_table(folder, options, findings)
    findings.tables += [table for table in tables if table.content is Content.PAIRS]
    if not findings.tables:
        findings.tables = [table for table in tables if table.content is Content.LABELS]
    used = {table.name for table in findings.tables}
    passed_over = [table.name for table in tables if table.name not in used and suffix_of(table.name) != ".txt"]
    if passed_over:
        findings.notices.append(f"Passed over, as they list no further memes: {_some(passed_over)}.")
    return findings


def matches(name: str, patterns: set[str] | tuple[str, ...]) -> bool:
    name = name.lower()
    return any(fnmatch(name, pattern) or fnmatch(posixpath.basename(name), pattern) for pattern in patterns)


def picture_table(names: list[str], options: TableOptions) -> Table:
    """Pictures with no manifest. Folders named as splits or labels give those, as in a Hugging Face image folder."""
    classes = {posixpath.basename(posixpath.dirname(name)) for name in names}
    labelled = _are_labels(classes, options)

    def rows() -> Iterator[Row]:
        for name in names:
            parent = posixpath.dirname(name)
            cells = {"file_name": name, "label" if labelled else "folder": posixpath.basename(parent)}
            yield Row(name, cells | {"split": split_in_path(parent)})

    first = next(rows()).cells
    roles = match_columns(first, options.columns, {"picture": "file_name", **PICTURES.columns})
    return Table("", PICTURES, rows, list(first), roles, Content.MEMES, first)


def _are_labels(classes: set[str], options: TableOptions) -> bool:
    try:
        labels = {parse_label(name, options.labels) for name in classes}
    except InputError:
        return False
    # A lone folder named 0 or 1 is more likely the first of many parts.
    return labels >= {0, 1} or (labels != {None} and not any(name.isdecimal() for name in classes))


def _content(columns: list[str], roles: dict[str, str]) -> Content:
    names = set(map(plain_name, columns))
    if names >= {"hatefulid", "benignid"}:
        return Content.PAIRS
    if "proba" in names and "text" not in roles and "person" not in names:
        return Content.PREDICTIONS
    if "picture" in roles:
        return Content.MEMES
    if names >= {"source", "person", "time"}:  # Exported decisions and corrections.
        return Content.OTHER
    if "text" in roles or "post" in roles:
        return Content.MEMES
    return Content.LABELS if {"id", "label"} <= roles.keys() else Content.OTHER


def _table_names(folder: Folder) -> list[str]:
    """The shallowest first, since a layout may rule out whole subfolders."""
    names = [name for name in folder.names if suffix_of(name) in TABLE_SUFFIXES]
    return sorted(names, key=lambda name: (name.count("/"), TABLE_SUFFIXES.index(suffix_of(name))))


def _tables_of_memes(folder: Folder, tables: list[Table]) -> list[Table]:
    listing = [table for table in tables if table.content is Content.MEMES and "picture" in table.roles]
    if not listing and any(map(is_picture_name, folder.names)):
        listing = [
            table
            for table in tables
            if table.content in (Content.MEMES, Content.LABELS) and _id_names_a_picture(folder, table)
        ]
        for table in listing:
            table.content, table.pictures_named_by_id = Content.MEMES, True
    elif not listing:
        listing = [table for table in tables if table.content is Content.MEMES]
    # A download may hold one table in several formats. Only a published layout is known to mean the same by them.
    unique: dict[str, Table] = {}
    for table in listing:
        unique.setdefault(posixpath.splitext(table.name)[0] if table.layout.ignores else table.name, table)
    return sorted(unique.values(), key=lambda table: table.layout.annotates is not None)


def _id_names_a_picture(folder: Folder, table: Table) -> bool:
    try:
        return bool(
            folder.find_picture(as_text(table.first.get(table.roles.get("id", ""))).strip(), beside=table.beside)
        )
    except InputError:
        return False


def _pictures_as_table(folder: Folder, options: TableOptions, findings: Findings) -> list[Table]:
    if findings.unreadable:
        # Importing the pictures alone would give them other ids than their manifest does, and no labels.
        name, cause = next(iter(findings.unreadable.items()))
        raise InputError(f"{name}: {cause}")
    files = [name for name in folder.names if suffix_of(name) not in TABLE_SUFFIXES]
    pictures = [name for name in files if is_picture_name(name) or _holds_a_picture(folder, name)]
    if pictures and (others := sorted(set(files) - set(pictures))):
        findings.notices.append(f"Passed over, as they are not pictures: {_some(others)}.")
    return [picture_table(pictures, options)] if pictures else []


def _holds_a_picture(folder: Folder, name: str) -> bool:
    with suppress(InputError), folder.open(name) as file:
        return looks_like_picture(file.read(64))
    return False


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _FILES_NAMED:,} more" if len(names) > _FILES_NAMED else ""
    return ", ".join(names[:_FILES_NAMED]) + more
