"""A manifest, a data set's folder, a folder of pictures or a zip, as a stream of memes."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from formats import limits
from formats.datasets.columns import TableOptions, is_known_column, match_columns, split_in_path
from formats.datasets.discovery import Content, Findings, Table, examine_folder, examine_table, matches, picture_table
from formats.datasets.layouts import PICTURES, Join
from formats.datasets.records import MemeRecord, build_record, is_own_export, with_caption_in_id
from formats.errors import InputError
from formats.folders import Folder, is_picture_name, open_folder, suffix_of
from formats.tables.reading import TABLE_SUFFIXES, read_table
from formats.tables.rows import TOO_DEEP, Cells, Row, as_text, plain_name
from formats.tables.writing import unescape_formula


@dataclass
class Entry:
    """One row: its meme, or why it has none."""

    file: str
    place: str
    cells: Cells
    record: MemeRecord | None = None
    problem: str | None = None
    missing_picture: str | None = None
    """Why the picture that the row names was not found. The meme may still be of use without it."""
    only_describes: bool = False
    """The row adds to a meme that must already be there."""
    repeats: bool = False
    """An earlier row gave the same meme."""

    @property
    def needs_its_picture(self) -> bool:
        """An export of ours is not expected to bring its pictures, nor is a row that only describes."""
        return not (self.only_describes or (self.record and self.record.source))


class Dataset:
    def __init__(self, name: str, folder: Folder, findings: Findings, options: TableOptions) -> None:
        self.name = name
        self.tables = [table for table in findings.tables if table.content is not Content.PAIRS]
        self.notices = findings.notices + self._unmapped(options)
        self._pair_tables = [table for table in findings.tables if table.content is Content.PAIRS]
        self._unreadable = findings.unreadable
        self._folder = folder
        self._options = options
        self._roles: dict[tuple[str, ...], dict[str, str]] = {}
        self._joined: dict[Join, dict[str, Cells]] = {}

    @property
    def layout(self) -> str:
        return " with ".join(dict.fromkeys(table.layout.name for table in self.tables)) or "Pairs"

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for table in self.tables for column in table.columns))

    @property
    def roles(self) -> dict[str, str]:
        """The column that each role is read from."""
        return {role: column for table in reversed(self.tables) for role, column in table.roles.items()}

    def _unmapped(self, options: TableOptions) -> list[str]:
        """Say so where a column may have been meant as the caption or the label, and was not known as one."""
        plain = [table for table in self.tables if table.layout is not PICTURES and not table.layout.prepare]
        others = [column for table in plain[:1] for column in table.columns if column not in self.roles.values()]
        lacking = [role for role in ("text", "label") if role not in self.roles and role not in options.columns]
        if not (others and lacking and plain[0].content is Content.MEMES):
            return []
        return [
            f"No column is known as the {' or the '.join(lacking)}. "
            f"If it is among {', '.join(others[:10])}, say so in the column mapping."
        ]

    def count(self) -> int:
        return len(self._unreadable) + sum(1 for table in self.tables for _ in _rows(table))

    def entries(self, *, with_pictures: bool = True) -> Iterator[Entry]:
        """A caller that refuses an entry sets its `problem`, which frees its id for a later row."""
        for name, cause in self._unreadable.items():
            yield Entry(name, "", {}, problem=cause)
        seen = _SeenIds()
        layouts = {table.layout.name for table in self.tables}
        for table in self.tables:
            annotates = table.layout.annotates in layouts
            split = table.split
            for row in _rows(table):
                entry = Entry(table.name, row.place, row.cells, problem=row.problem)
                if row.problem is None:
                    try:
                        self._read(entry, table, split, seen, annotates=annotates, with_pictures=with_pictures)
                    except InputError as error:
                        entry.record, entry.problem = None, str(error)
                    except RecursionError:
                        entry.record, entry.problem = None, TOO_DEEP
                yield entry
                if entry.problem and entry.record and not entry.repeats:
                    seen.forget(entry.record)

    def pairs(self) -> Iterator[Entry]:
        """The rows of tables of pairs, with their cells as text under plain names."""
        for table in self._pair_tables:
            for row in _rows(table):
                cells = {plain_name(name): as_text(value) for name, value in _unescaped(row.cells, table).items()}
                yield Entry(table.name, row.place, cells, problem=row.problem)

    def _read(
        self, entry: Entry, table: Table, split: str | None, seen: "_SeenIds", *, annotates: bool, with_pictures: bool
    ) -> None:
        cells = _unescaped(entry.cells, table) if is_own_export(entry.cells) else entry.cells
        for join in table.layout.joins:
            cells = {**self._joined_cells(join, cells), **cells}
        if table.layout.prepare:
            cells = table.layout.prepare(cells, self._folder, table.beside)
        entry.cells = cells
        roles = self._roles_of(table, cells)
        if "id" in table.roles and "id" not in roles:
            raise InputError("The row has no id.")
        entry.record = record = build_record(cells, roles, table.layout, self._options.labels)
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
        key = (table.name, *cells)
        if key not in self._roles:
            if len(self._roles) > 1000:
                self._roles.clear()
            exact = (
                {role: "" for role in ("post", "link", "reports") if role not in cells} if is_own_export(cells) else {}
            )
            self._roles[key] = match_columns(cells, self._options.columns, exact, table.layout.columns_among(cells))
        return self._roles[key]

    def _joined_cells(self, join: Join, cells: Cells) -> Cells:
        if join not in self._joined:
            joined = self._joined[join] = {}
            for name in (name for name in self._folder.names if matches(name, (join.files,))):
                for row in read_table(
                    self._folder, name, is_known_column, header=join.header, encoding=self._options.encoding
                ):
                    key, rest = _key_and_rest(row.cells, join.key)
                    joined[key] = {"split": split_in_path(name)} if join.gives_split else rest
        return self._joined[join].get(_key_and_rest(cells, join.key)[0], {})

    def _load_picture(self, entry: Entry, record: MemeRecord, table: Table) -> None:
        for reference in table.layout.picture_names(record.picture_name or ""):
            try:
                name = self._folder.find_picture(reference, beside=table.beside)
            except InputError as error:
                entry.missing_picture = entry.missing_picture or str(error)
            else:
                record.picture = self._folder.read(name, limit=limits.PICTURE_BYTES)
                record.picture_name, entry.missing_picture = name, None
                return


class _SeenIds:
    """Where each id first came, and a digest of what it stood for."""

    def __init__(self) -> None:
        self._first: dict[tuple[str | None, str], tuple[bytes, int | None, str, str]] = {}

    def has(self, meme_id: str) -> bool:
        return (None, meme_id) in self._first

    def forget(self, record: MemeRecord) -> None:
        self._first.pop((record.source, record.id), None)

    def differs(self, record: MemeRecord) -> bool:
        return self.has(record.id) and self._first[None, record.id][0] != self._digest(record)

    def add(self, record: MemeRecord, file: str, place: str) -> bool:
        """Whether it repeats an earlier row, as a meme in two splits does. Another meme with that id is refused."""
        mine = (self._digest(record), record.label, file, place)
        first = self._first.setdefault((record.source, record.id), mine)
        if first[0] != mine[0] or {first[1], mine[1]} == {0, 1}:
            where = first[3] if first[2] == file else f"{first[2]}, {first[3]}"
            what = "label" if first[0] == mine[0] else "caption or picture"
            raise InputError(f"The id {record.id} is already used on {where}, with another {what}.")
        return first is not mine

    @staticmethod
    def _digest(record: MemeRecord) -> bytes:
        content = f"{record.caption or ''}\0{record.post}\0{len(record.picture or b'')}\0{record.picture_name}"
        return hashlib.blake2b(content.encode(errors="replace"), digest_size=8).digest()


@contextmanager
def open_dataset(path: Path, options: TableOptions | None = None) -> Iterator[Dataset]:
    """Recognise what `path` holds. Raises InputError where nothing in it can be imported."""
    options = options or TableOptions()
    folder, name, only = open_folder(path)
    with closing(folder):
        findings = Findings([_examine_file(folder, only, options)]) if only else examine_folder(folder, options)
        if not findings.tables:
            raise InputError(f"{path.name} holds no pictures, and no table with a column for the picture or the text.")
        dataset = Dataset(name or "memes", folder, findings, options)
        _check_chosen_columns(dataset.columns, options)
        yield dataset


def _check_chosen_columns(columns: list[str], options: TableOptions) -> None:
    for column in options.columns.values():
        if column and columns and plain_name(column) not in map(plain_name, columns):
            raise InputError(f'There is no column "{column}". The columns are {", ".join(columns[:30])}.')


class UnrecognisedColumnsError(InputError):
    def __init__(self, table: Table) -> None:
        self.columns, self.roles = table.columns, table.roles
        super().__init__(
            f"{table.name} has no column that is known as a meme's picture or text. Its columns are "
            f"{', '.join(table.columns[:30])}. Say which is which in the column mapping."
        )


def _examine_file(folder: Folder, name: str, options: TableOptions) -> Table:
    if is_picture_name(name):
        return picture_table([name], options)
    if suffix_of(name) not in TABLE_SUFFIXES:
        raise InputError(f"{name} is not a picture, a zip or a table ({', '.join(TABLE_SUFFIXES)}).")
    try:
        table = examine_table(folder, name, options)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    _check_chosen_columns(table.columns, options)
    if table.content is Content.PREDICTIONS:
        raise InputError(f"{name} holds a model's predictions, not memes. Import it as predictions.")
    if table.content is Content.OTHER:
        raise UnrecognisedColumnsError(table)
    return table


def _rows(table: Table) -> Iterator[Row]:
    try:
        yield from table.rows()
    except InputError as error:
        yield Row("the rest of the file", problem=str(error))


def _unescaped(cells: Cells, table: Table) -> Cells:
    if suffix_of(table.name) not in (".csv", ".tsv"):
        return cells
    return {unescape_formula(name): value and unescape_formula(value) for name, value in cells.items()}


def _key_and_rest(cells: Cells, key: str) -> tuple[str, Cells]:
    column = next((column for column in cells if plain_name(column) == plain_name(key)), None)
    return as_text(cells.get(column or "")).strip(), {name: value for name, value in cells.items() if name != column}
