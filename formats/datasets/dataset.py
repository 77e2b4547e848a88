"""A manifest, a data set's folder, a folder of pictures or a zip, as a stream of memes."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from pathlib import Path

from memeaudit.formats import limits
from memeaudit.formats.datasets.columns import TableOptions, is_known_column, match_columns, split_in_path
from memeaudit.formats.datasets.context import LIST_SEPARATOR, listed_pictures
from memeaudit.formats.datasets.discovery import FolderContents, examine_folder, matches, picture_table, some
from memeaudit.formats.datasets.layouts import CORRECTIONS, OWN_EXPORT, PICTURES, Join
from memeaudit.formats.datasets.records import MemeRecord, build_record, is_own_export, with_caption_in_id
from memeaudit.formats.datasets.refused_rows import RowOrigin
from memeaudit.formats.datasets.repeats import SeenIds
from memeaudit.formats.datasets.table import Content, FoldersOf, Table, examine_file, unescaped
from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import Folder, is_address, is_picture_name, open_folder, suffix_of
from memeaudit.formats.pictures import albums
from memeaudit.formats.tables.reading import TABLE_SUFFIXES, read_table
from memeaudit.formats.tables.rows import TOO_DEEP, Cells, Row, as_text, plain_name

_OPTIONAL_ROLES = ("post", "link", "reports", "author", "posted_at", "report_reason")
_NOT_MEMES = {
    Content.PREDICTIONS: "holds a model's predictions, not memes. Import it as predictions.",
    Content.DECISIONS: "records what people did, which cannot be imported. Export labels or corrections instead.",
}


class IdKind(Enum):
    GIVEN = auto()
    FILE_NAME = auto()
    ARBITRARY = auto()
    """Says nothing of the meme: another tool's running number, or the name of a loose picture such as image.png."""


@dataclass
class DatasetRow:
    """One row: its meme, or why it has none."""

    file: str
    place: str
    given: Cells
    """The cells as the file has them. `cells` holds them as the layout reads them."""
    cells: Cells
    table: Table | None = None
    record: MemeRecord | None = None
    problem: str | None = None
    missing_picture: str | None = None
    """Why the picture that the row names was not found. The meme may still be of use without it."""
    only_describes: bool = False
    """The row adds to a meme that must already be there."""
    repeats: bool = False
    """An earlier row gave the same meme."""
    id_kind: IdKind = IdKind.GIVEN

    @property
    def needs_its_picture(self) -> bool:
        """An export of ours is not expected to bring its pictures, nor is a row that only describes."""
        return not (self.only_describes or (self.record and self.record.source))

    @property
    def names_its_source(self) -> bool:
        return is_own_export(self.cells) or (self.table is not None and self.table.layout is CORRECTIONS)

    @property
    def origin(self) -> RowOrigin:
        """What a row that is handed back says of its first import."""
        return (self.table and self.table.origin) or RowOrigin()


class UnrecognisedColumnsError(InputError):
    """A person can put this right by saying which column is which."""

    def __init__(self, message: str, tables: list[Table]) -> None:
        self.columns, self.roles = _columns_of(tables), _roles_in(tables)
        super().__init__(message)


class Dataset:
    def __init__(self, name: str, folder: Folder, contents: FolderContents, *, is_one_file: bool) -> None:
        self.tables = [table for table in contents.tables if table.content is not Content.PAIRS]
        origin = contents.tables[0].origin
        self.name = (origin and origin.source) or name
        self.notices = contents.notices + self._unmapped()
        self.notices += [
            f"Sheets of {table.name} passed over, as they lack its known columns: {some(list(table.other_sheets))}."
            for table in self.tables
            if table.other_sheets
        ]
        self._contents = contents
        self._folder = folder
        self._is_one_file = is_one_file
        self._roles: dict[tuple[object, ...], dict[str, str]] = {}
        self._joined: dict[Join, dict[str, Cells]] = {}
        self._pictures_read: set[str] = set()
        self._unread_time = ""

    @property
    def layout(self) -> str:
        return " with ".join(dict.fromkeys(table.layout.name for table in self.tables)) or "Pairs"

    @property
    def columns(self) -> list[str]:
        """Those that a person can map, also in tables that were passed over."""
        return _columns_of([table for table in (*self.tables, *self._contents.passed_over) if table.name])

    @property
    def roles(self) -> dict[str, str]:
        """The column that each role is read from."""
        return _roles_in(self.tables)

    @property
    def names_its_sources(self) -> bool:
        return any(
            table.origin or table.layout is CORRECTIONS or any(map(is_own_export, table.sample))
            for table in self.tables
        )

    def _unmapped(self) -> list[str]:
        """Say so where a column may have been meant as the caption or the label, and was not known as one."""
        plain = (table for table in self.tables if table.layout not in (PICTURES, OWN_EXPORT))
        table = next((table for table in plain if not (table.layout.prepare or table.origin)), None)
        if table is None or not table.free_columns:
            return []
        lacking = [role for role in ("text", "label") if role not in (*self.roles, *table.options.columns)]
        result = ", so the rows can only label stored memes" if table.content is Content.LABELS else ""
        return [
            f"No column is known as the {' or the '.join(lacking)}{result}. "
            f"If it is among {', '.join(table.free_columns[:10])}, say so in the column mapping."
        ] * bool(lacking)

    def closing_notices(self) -> list[str]:
        """What only shows once every row is read."""
        notices = [
            f'Times such as "{self._unread_time[:40]}" could not be read, and are kept among the other columns. '
            "Write them like 2027-01-08 14:05 and import the file again."
        ] * bool(self._unread_time)
        if self._is_one_file or not any(table.name for table in self.tables):
            return notices
        unread = [name for name in self._folder.names if is_picture_name(name) and name not in self._pictures_read]
        return notices + [f"Pictures left out, as no usable row names them: {some(unread)}."] * bool(unread)

    def count(self) -> int:
        return len(self._contents.unreadable) + sum(1 for table in self.tables for _ in _rows(table))

    def entries(self, *, with_pictures: bool = True) -> Iterator[DatasetRow]:
        """A caller that refuses an entry sets its `problem`, which frees its id for a later row."""
        for name, cause in self._contents.unreadable.items():
            yield DatasetRow(name, "", {}, {}, problem=cause)
        seen = SeenIds()
        layouts = {table.layout.name for table in self.tables}
        for table in self.tables:
            annotates = table.layout.annotates in layouts
            split, home = table.split, table.home
            for row in _rows(table):
                cells = _as_given(row, table)
                entry = DatasetRow(table.name, row.place, cells, cells, table, problem=row.problem)
                if row.problem is None:
                    try:
                        entry.cells = self._prepared(cells, table, home)
                        self._read(entry, table, split, seen, annotates=annotates, with_pictures=with_pictures)
                    except InputError as error:
                        entry.record, entry.problem = None, str(error)
                    except RecursionError:
                        entry.record, entry.problem = None, TOO_DEEP
                yield entry
                if entry.problem and entry.record and not entry.repeats:
                    seen.forget(entry.record)

    def pairs(self) -> Iterator[DatasetRow]:
        """The rows of tables of pairs, with their cells as text under plain names."""
        for table in self._contents.tables:
            for row in _rows(table) if table.content is Content.PAIRS else ():
                given = _as_given(row, table)
                cells = {plain_name(name): as_text(value) for name, value in given.items()}
                yield DatasetRow(table.name, row.place, given, cells, table, problem=row.problem)

    def _prepared(self, cells: Cells, table: Table, home: Folder) -> Cells:
        for join in table.layout.joins:
            cells = {**self._joined_cells(join, cells, home, table.options.encoding), **cells}
        return table.layout.prepare(cells, home, table.beside) if table.layout.prepare else cells

    def _read(
        self, entry: DatasetRow, table: Table, split: str | None, seen: SeenIds, *, annotates: bool, with_pictures: bool
    ) -> None:
        cells = entry.cells
        roles = self._roles_of(table, cells)
        if "id" in table.roles and "id" not in roles:
            raise InputError("The row has no id.")
        entry.record = record = build_record(cells, roles, table.layout, table.options.labels)
        if "posted_at" in roles and not (record.posted_at or self._unread_time):
            self._unread_time = as_text(cells[roles["posted_at"]]).strip()
        if split and not record.splits and record.source is None:
            record.splits = (split,)
        if annotates and (stored_id := next(filter(seen.has, record.id_spellings()), None)):
            record.id = stored_id
            record.extras |= {roles["label"]: cells[roles["label"]]} if "label" in roles else {}
            record.caption = record.label = record.picture_name = None
            record.splits = ()
            entry.only_describes = entry.repeats = True
            return
        entry.only_describes = table.content is Content.LABELS
        if table.pictures_named_by_id:
            record.picture_name = record.id
        has_content = record.picture_name or record.picture or record.caption or record.post or record.source
        if not (has_content or entry.only_describes):
            raise InputError("The row has neither a picture nor any text.")
        if record.picture_name and roles.get("id", roles.get("picture")) == roles.get("picture"):
            entry.id_kind = IdKind.FILE_NAME
            record.id = posixpath.join(table.beside, record.id) if table.ids_are_paths else record.id
        elif roles.get("id") == "id" and table.layout.has_arbitrary_id(entry.given):
            entry.id_kind = IdKind.ARBITRARY
        if record.picture_name and record.picture is None and with_pictures:
            self._load_picture(entry, record, table)
            # Such annotations are published without the pictures, for memes that were imported before.
            entry.only_describes = bool(entry.missing_picture and table.layout.annotates)
        if "id" not in roles and seen.differs(record):
            record.id = with_caption_in_id(record)
        entry.repeats = seen.add(record, table.name, entry.place)

    def _roles_of(self, table: Table, cells: Cells) -> dict[str, str]:
        # Rows of JSON need not all have the same keys.
        if not table.name:
            return table.roles
        key = (id(table), *cells)
        if key not in self._roles:
            if len(self._roles) > 1000:
                self._roles.clear()
            exact = {role: "" for role in _OPTIONAL_ROLES if role not in cells} if is_own_export(cells) else {}
            self._roles[key] = match_columns(cells, table.options.columns, exact, table.layout.columns_among(cells))
        return self._roles[key]

    def _joined_cells(self, join: Join, cells: Cells, folder: Folder, encoding: str | None) -> Cells:
        if join not in self._joined:
            joined = self._joined[join] = {}
            for name in (name for name in folder.names if matches(name, (join.files,))):
                for row in read_table(folder, name, is_known_column, header=join.header, encoding=encoding):
                    key, rest = _key_and_rest(row.cells, join.key)
                    joined[key] = {"split": split_in_path(name)} if join.gives_split else rest
        return self._joined[join].get(_key_and_rest(cells, join.key)[0], {})

    def _load_picture(self, entry: DatasetRow, record: MemeRecord, table: Table) -> None:
        """A post with one picture missing has none, so that nobody judges a part of it for the whole."""
        try:
            found = [self._find(table, reference) for reference in record.picture_names or [record.picture_name or ""]]
        except InputError as error:
            entry.missing_picture = str(error)
            return
        self._pictures_read.update(name for _, name in found)
        record.picture = albums.pack([folder.read(name, limit=limits.PICTURE_BYTES) for folder, name in found])
        record.picture_name = LIST_SEPARATOR.join(name for _, name in found)

    def _find(self, table: Table, reference: str) -> tuple[Folder, str]:
        folder, name = table.find_picture(reference)
        if is_address(reference) and len(self._addresses[name]) > 1:
            raise InputError(f"Several addresses end in {name}, so it may be another's picture. Give its path.")
        return folder, name

    @cached_property
    def _addresses(self) -> dict[str, set[str]]:
        """For each file, the addresses that it would stand for."""
        addresses = defaultdict(set)
        for entry in self.entries(with_pictures=False):
            if table := entry.table:
                given = map(as_text, listed_pictures(entry.cells.get(table.roles.get("picture", ""))))
                for address in filter(is_address, given):
                    with suppress(InputError):
                        addresses[table.find_picture(address)[1]].add(address)
        return addresses


@contextmanager
def open_dataset(
    path: Path, options: TableOptions | None = None, *, find_files: Callable[[str], Path | None] = lambda token: None
) -> Iterator[Dataset]:
    """Recognise what `path` holds. Raises InputError where nothing in it can be imported.

    `find_files` gives the path that an earlier import read, for the pictures of its refused rows.
    """
    options = options or TableOptions()
    with ExitStack() as opened:
        folder, name, only = open_folder(path)
        opened.enter_context(closing(folder))

        @cache
        def earlier(token: str) -> Folder | None:
            found = find_files(token)
            return opened.enter_context(closing(open_folder(found)[0])) if found else None

        def folders_of(origin: RowOrigin) -> list[Folder]:
            # Pictures that come with the rows are mended ones, while a lone table may lie among any files.
            others = list(filter(None, map(earlier, origin.files)))
            return [*others, folder] if only else [folder, *others]

        contents = (
            _examine_one(folder, only, options, folders_of) if only else examine_folder(folder, options, folders_of)
        )
        _check_columns(path.name, contents, options)
        yield Dataset(name or "memes", folder, contents, is_one_file=bool(only))


def _examine_one(folder: Folder, name: str, options: TableOptions, folders_of: FoldersOf) -> FolderContents:
    if is_picture_name(name):
        return FolderContents([picture_table(folder, [name], options, [])])
    if suffix_of(name) not in TABLE_SUFFIXES:
        raise InputError(f"{name} is not a picture, a zip or a table ({', '.join(TABLE_SUFFIXES)}).")
    try:
        tables = examine_file(folder, name, options, folders_of)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    is_usable = tables[0].content not in (*_NOT_MEMES, Content.OTHER)
    return FolderContents(tables) if is_usable else FolderContents(passed_over=tables)


def _check_columns(name: str, contents: FolderContents, options: TableOptions) -> None:
    tables = contents.tables + contents.passed_over
    if not tables:
        raise InputError(f"{name} holds no pictures and no table.")
    columns = _columns_of(tables)
    for column in options.columns.values():
        if column and plain_name(column) not in map(plain_name, columns):
            message = f'There is no column "{column}". The columns are {", ".join(columns[:30])}.'
            raise UnrecognisedColumnsError(message, tables)
    if not contents.tables:
        cause = _NOT_MEMES.get(tables[0].content) or (
            "has no column that is known as a meme's picture or text. Its columns are "
            f"{', '.join(tables[0].columns[:30])}. Say which is which in the column mapping."
        )
        raise UnrecognisedColumnsError(f"{tables[0].name} {cause}", tables)


def _columns_of(tables: list[Table]) -> list[str]:
    return list(dict.fromkeys(column for table in tables for column in table.columns))


def _roles_in(tables: list[Table]) -> dict[str, str]:
    roles = {role: column for table in reversed(tables) for role, column in table.roles.items()}
    return roles | {
        role: table.roles[role] for table in tables for role in table.options.columns if role in table.roles
    }


def _rows(table: Table) -> Iterator[Row]:
    try:
        yield from table.rows()
    except InputError as error:
        yield Row("the rest of the file", problem=str(error))


def _as_given(row: Row, table: Table) -> Cells:
    if row.sheet and "split" not in table.roles and (split := split_in_path(row.sheet)):
        return row.cells | {"split": split}
    is_ours = is_own_export(row.cells) or table.layout is CORRECTIONS or table.content is Content.PAIRS
    return unescaped(row.cells, table.name) if is_ours and not table.origin else row.cells


def _key_and_rest(cells: Cells, key: str) -> tuple[str, Cells]:
    column = next((column for column in cells if plain_name(column) == plain_name(key)), None)
    return as_text(cells.get(column or "")).strip(), {name: value for name, value in cells.items() if name != column}
