"""Finding out what a folder holds: which tables list memes, or else which pictures."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch

from memeaudit.formats.datasets.class_folders import class_folders, class_of
from memeaudit.formats.datasets.columns import TableOptions, match_columns, split_in_path
from memeaudit.formats.datasets.layouts import PICTURES
from memeaudit.formats.datasets.table import Content, FoldersOf, Table, examine_file
from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import Folder, is_picture_name, suffix_of
from memeaudit.formats.pictures import looks_like_picture
from memeaudit.formats.tables.reading import TABLE_SUFFIXES
from memeaudit.formats.tables.rows import Row, as_text

_FILES_NAMED = 5
_VALUES_TRIED = 20


@dataclass
class FolderContents:
    tables: list[Table] = field(default_factory=list)
    passed_over: list[Table] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def examine_folder(folder: Folder, options: TableOptions, folders_of: FoldersOf) -> FolderContents:
    """The tables that list memes; where there is none, the pictures themselves."""
    contents = FolderContents()
    tables: list[Table] = []
    ignored: set[str] = set()
    for name in _table_names(folder):
        if not matches(name, ignored):
            try:
                tables += (found := examine_file(folder, name, options, folders_of))
            except InputError as error:
                contents.unreadable[name] = str(error)
            else:
                ignored |= {*found[0].layout.ignores, *(join.files for join in found[0].layout.joins)}
    tables = [table for table in tables if not matches(table.name, ignored)]
    # Text files beside a data set are mostly its licence and notes.
    contents.unreadable = {
        name: cause
        for name, cause in contents.unreadable.items()
        if suffix_of(name) != ".txt" and not matches(name, ignored) and folder.size(name)
    }

    contents.tables = _tables_of_memes(folder, tables)
    _mark_repeated_file_names(folder, contents.tables)
    is_being_mapped = any(any(table.options.columns.values()) for table in tables)
    if not (contents.tables or is_being_mapped):
        contents.tables = _pictures_as_table(folder, options, contents)
    contents.tables += [table for table in tables if table.content is Content.PAIRS]
    if not contents.tables:
        contents.tables = [table for table in tables if table.content is Content.LABELS]
    used = {table.name for table in contents.tables}
    contents.passed_over = [
        table for table in tables if table.name not in used and (suffix_of(table.name) != ".txt" or table.roles)
    ]
    if contents.passed_over:
        names = some([table.name for table in contents.passed_over])
        contents.notices.append(
            f"Passed over, as they are not known to list further memes: {names}. "
            "If one does, say in the column mapping which column names the picture."
        )
    return contents


def matches(name: str, patterns: set[str] | tuple[str, ...]) -> bool:
    name = name.lower()
    return any(fnmatch(name, pattern) or fnmatch(posixpath.basename(name), pattern) for pattern in patterns)


def picture_table(folder: Folder, names: list[str], options: TableOptions, notices: list[str]) -> Table:
    """Pictures with no manifest. Folders named as splits or labels give those, as in a Hugging Face image folder."""
    classes = class_folders(names, options.labels)
    if classes and (others := sorted({posixpath.dirname(name) for name in names if not class_of(name, classes)})):
        folders = some([other or "the top folder" for other in others])
        notices.append(f"The pictures in {folders} get no label, as no folder's name gives one.")

    def rows() -> Iterator[Row]:
        for name in names:
            parent, label = posixpath.dirname(name), class_of(name, classes)
            cells = {"file_name": name, "split": split_in_path(parent), **({"label": label} if classes else {})}
            yield Row(name, cells | {"folder": None if (own := posixpath.basename(parent)) == label else own})

    columns = list(next(rows()).cells)
    roles = match_columns(columns, options.columns, {"picture": "file_name", **PICTURES.columns})
    return Table("", PICTURES, rows, columns, roles, Content.MEMES, [folder], options)


def some(names: list[str]) -> str:
    more = f" and {len(names) - _FILES_NAMED:,} more" if len(names) > _FILES_NAMED else ""
    return ", ".join(names[:_FILES_NAMED]) + more


def _table_names(folder: Folder) -> list[str]:
    """The shallowest first, since a layout may rule out whole subfolders."""
    names = [name for name in folder.names if suffix_of(name) in TABLE_SUFFIXES]
    return sorted(names, key=lambda name: (name.count("/"), TABLE_SUFFIXES.index(suffix_of(name))))


def _tables_of_memes(folder: Folder, tables: list[Table]) -> list[Table]:
    def listed() -> list[Table]:
        """Beside pictures, a table that names none counts only if a person has said what it holds."""
        return [
            table
            for table in tables
            if (table.origin and table.content is not Content.PAIRS)
            or (table.content is Content.MEMES and (_names_pictures(table) or any(table.options.columns.values())))
        ]

    if not any(map(is_picture_name, folder.names)):
        listing = listed() or [table for table in tables if table.content is Content.MEMES]
    else:
        for table in [] if any(map(_names_pictures, listed())) else tables:
            _look_for_picture_names(table)
        listing = listed()
    # A download may hold one table in several formats. Only a published layout is known to mean the same by them.
    unique: dict[str | int, Table] = {}
    for number, table in enumerate(listing):
        is_published = table.layout.ignores and not table.origin
        unique.setdefault(posixpath.splitext(table.name)[0] if is_published else number, table)
    return sorted(unique.values(), key=lambda table: table.layout.annotates is not None)


def _names_pictures(table: Table) -> bool:
    return "picture" in table.roles or table.pictures_named_by_id


def _look_for_picture_names(table: Table) -> None:
    """The ids, or a column of any name, may name the folder's pictures without their endings or by address."""
    if "picture" in table.options.columns or table.content not in (Content.MEMES, Content.LABELS, Content.OTHER):
        return
    shares = {column: _share_found(table, column) for column in [*table.free_columns, table.roles.get("id", "")]}
    # Numbers may fit by chance, so names that are not numbers go first.
    best = max(
        shares, key=lambda column: (shares[column] > 0.5, not _values(table, column)[0].isdecimal(), shares[column])
    )
    is_id = best == table.roles.get("id")
    if shares[best] > 0.5 and not is_id:
        table.read_pictures_from(best)
    elif shares[table.roles.get("id", "")] and table.content is not Content.OTHER:
        table.content, table.pictures_named_by_id = Content.MEMES, True


def _values(table: Table, column: str) -> list[str]:
    return [text for cells in table.sample if (text := as_text(cells.get(column)).strip())][:_VALUES_TRIED] or [""]


def _share_found(table: Table, column: str) -> float:
    values, found = _values(table, column), set()
    for value in filter(None, values):
        with suppress(InputError):
            found.add(table.find_picture(value)[1])
    return sum(map(is_picture_name, found)) / len(values)


def _mark_repeated_file_names(folder: Folder, tables: list[Table]) -> None:
    """Without ids a file's name serves as one, unless the tables' folders use the same names."""
    without_ids = [table for table in tables if "id" not in table.roles and not table.origin]
    places = {table.beside + "/" for table in without_ids}
    if len(places) > 1:
        pictures = list(filter(is_picture_name, folder.names))
        names = Counter(name.removeprefix(place) for place in places for name in pictures if name.startswith(place))
        for table in without_ids:
            table.ids_are_paths = any(count > 1 for count in names.values())


def _pictures_as_table(folder: Folder, options: TableOptions, contents: FolderContents) -> list[Table]:
    if contents.unreadable:
        # Importing the pictures alone would give them other ids than their manifest does, and no labels.
        name, cause = next(iter(contents.unreadable.items()))
        raise InputError(f"{name}: {cause}")
    files = [name for name in folder.names if suffix_of(name) not in TABLE_SUFFIXES]
    pictures = [name for name in files if is_picture_name(name) or _holds_a_picture(folder, name)]
    if pictures and (others := sorted(set(files) - set(pictures))):
        contents.notices.append(f"Passed over, as they are not pictures: {some(others)}.")
    return [picture_table(folder, pictures, options, contents.notices)] if pictures else []


def _holds_a_picture(folder: Folder, name: str) -> bool:
    with suppress(InputError), folder.open(name) as file:
        return looks_like_picture(file.read(64))
    return False
