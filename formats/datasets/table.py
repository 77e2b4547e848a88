"""One table of a data set: its layout, what its columns are, and what it lists."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from itertools import islice

from memeaudit.formats.datasets.annotators import annotator_column, one_row_per_meme
from memeaudit.formats.datasets.columns import TableOptions, is_known_column, match_columns, split_in_path
from memeaudit.formats.datasets.context import listed_pictures
from memeaudit.formats.datasets.layouts import Layout, recognise
from memeaudit.formats.datasets.refused_rows import RowOrigin, by_origin, is_refused_row
from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import Folder, is_address, is_picture_name, suffix_of
from memeaudit.formats.tables.reading import read_table
from memeaudit.formats.tables.rows import Cells, Row, plain_name
from memeaudit.formats.tables.writing import unescape_formula

_SAMPLE_ROWS = 100

FoldersOf = Callable[[RowOrigin], list[Folder]]
"""Where to look for the pictures of rows that are handed back."""


class Content(Enum):
    MEMES = auto()
    LABELS = auto()
    """Ids with labels or other columns, for memes that are already stored."""
    PAIRS = auto()
    PREDICTIONS = auto()
    DECISIONS = auto()
    OTHER = auto()


@dataclass
class Table:
    name: str
    layout: Layout
    rows: Callable[[], Iterator[Row]]
    columns: list[str]
    roles: dict[str, str]
    content: Content
    folders: list[Folder]
    options: TableOptions
    """What a person has said that applies to this table."""
    sample: list[Cells] = field(default_factory=list)
    pictures_named_by_id: bool = False
    ids_are_paths: bool = False
    other_sheets: tuple[str, ...] = ()
    origin: RowOrigin | None = None
    """For rows that an earlier import refused."""

    @property
    def first_name(self) -> str:
        return self.origin.file if self.origin else self.name

    @property
    def beside(self) -> str:
        return posixpath.dirname(self.first_name)

    @property
    def split(self) -> str | None:
        return split_in_path(self.first_name)

    @property
    def home(self) -> Folder:
        """The folder that holds the table's own file, and so the other files of its data set."""
        return next((folder for folder in self.folders if folder.has(self.first_name)), self.folders[0])

    def find_picture(self, reference: str) -> tuple[Folder, str]:
        errors = []
        for folder in self.folders:
            for name in self.layout.picture_names(reference, folder):
                try:
                    return folder, folder.find_picture(name, beside=self.beside)
                except InputError as error:
                    errors.append(error)
        if self.origin and len(self.folders) == 1:
            raise InputError(f"{errors[0]} The files that the row first came with are no longer at hand.")
        raise errors[0]

    def read_pictures_from(self, column: str) -> None:
        self.layout = replace(self.layout, columns={**self.layout.columns, "picture": column})
        self.roles = match_columns(self.columns, self.options.columns, self.layout.columns_among(self.columns))
        self.content = _content(self.columns, self.roles, self.options)

    @property
    def free_columns(self) -> list[str]:
        return [column for column in self.columns if column not in self.roles.values()]


def examine_file(folder: Folder, name: str, options: TableOptions, folders_of: FoldersOf) -> list[Table]:
    """One table, or for a file of refused rows as many as they came from."""
    chosen = {plain_name(column) for column in options.columns.values()}
    rows = partial(
        read_table, folder, name, lambda column: is_known_column(column) or column in chosen, encoding=options.encoding
    )
    sample = list(islice(rows(), _SAMPLE_ROWS))
    if all(row.problem for row in sample):
        raise InputError(f"On {sample[0].place}: {sample[0].problem}" if sample else "The table has no rows.")
    if not any(is_refused_row(row.cells) for row in sample):
        return [_examine(name, rows, sample, [folder], options)]
    tables = []
    for origin, its_rows in by_origin(lambda: (replace(row, cells=unescaped(row.cells, name)) for row in rows())):
        both = TableOptions(
            {**origin.columns, **options.columns}, {**origin.labels, **options.labels}, options.encoding
        )
        table = _examine(name, its_rows, list(islice(its_rows(), _SAMPLE_ROWS)), folders_of(origin), both, origin)
        table.pictures_named_by_id, table.ids_are_paths = origin.pictures_named_by_id, origin.ids_are_paths
        if table.pictures_named_by_id or table.content not in (Content.LABELS, Content.PAIRS):
            table.content = Content.MEMES
        tables.append(table)
    return tables


def unescaped(cells: Cells, file: str) -> Cells:
    """The cells of a file that memeaudit wrote, without what kept a spreadsheet from taking them for formulas."""
    if suffix_of(file) not in (".csv", ".tsv"):
        return cells
    return {
        unescape_formula(name): unescape_formula(value) if isinstance(value, str) else value
        for name, value in cells.items()
    }


def _examine(
    name: str,
    rows: Callable[[], Iterator[Row]],
    sample: list[Row],
    folders: list[Folder],
    options: TableOptions,
    origin: RowOrigin | None = None,
) -> Table:
    good = [row.cells for row in sample if row.problem is None] or [row.cells for row in sample]
    layout = recognise(column for cells in good for column in cells)
    table = Table(
        name, layout, rows, [], {}, Content.OTHER, folders, options, other_sheets=sample[0].other_sheets, origin=origin
    )
    if layout.prepare:
        for cells in good:
            with suppress(InputError):
                table.sample.append(layout.prepare(cells, table.home, table.beside))
    table.sample = table.sample or good
    table.columns = columns = list(dict.fromkeys(column for cells in table.sample for column in cells))
    if picture := next(filter(is_picture_name, columns), None):
        raise InputError(f"The first row holds {picture}, so it is no header. Add one, such as id,img,text,label.")
    # The tables of one folder may name their columns differently.
    present = {"", *map(plain_name, columns)}
    applying = {role: column for role, column in options.columns.items() if plain_name(column) in present}
    table.options = replace(options, columns=applying)
    if answers := layout.find_label and layout.find_label(table.sample):
        table.layout = replace(layout, columns={**layout.columns, "label": answers})
    table.roles = match_columns(columns, applying, table.layout.columns_among(columns))
    table.content = _content(columns, table.roles, table.options)
    if "picture" not in (*table.roles, *applying) and (column := _column_of_paths(table)):
        table.read_pictures_from(column)
    if gather := layout.gather:
        is_sure = bool(answers) or "label" in applying
        table.rows = lambda: gather(rows(), table.roles.get("label"), is_sure)
    elif "label" in table.roles and not layout.prepare and (annotator := annotator_column(table.free_columns)):
        table.rows = lambda: one_row_per_meme(rows, annotator, table.roles, {**layout.labels, **options.labels})
    return table


def _column_of_paths(table: Table) -> str | None:
    """A column of any name that mostly holds pictures' paths. An id may only look like one."""
    for column in table.free_columns:
        listed = (value for cells in table.sample for value in listed_pictures(cells.get(column)))
        values = [text for value in listed if isinstance(value, str) and (text := value.strip())]
        if 2 * sum(is_picture_name(value) and not is_address(value) for value in values) >= max(len(values), 1):
            return column
    return None


def _content(columns: list[str], roles: dict[str, str], options: TableOptions) -> Content:
    names = set(map(plain_name, columns))
    if any(options.columns.get(role) for role in ("picture", "text", "post")):
        return Content.MEMES
    if names >= {"hatefulid", "benignid"}:
        return Content.PAIRS
    if names >= {"source", "person", "time"} and "picture" not in roles:
        return Content.DECISIONS
    if "proba" in names and "text" not in roles:
        return Content.PREDICTIONS
    if roles.keys() & {"picture", "text", "post"}:
        return Content.MEMES
    return Content.LABELS if {"id", "label"} <= roles.keys() else Content.OTHER
