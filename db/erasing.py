"""Taking memes out of a database's tables. It follows the references, so it covers every table of any release."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, delete, or_, select, union, update

Tables = Mapping[str, Table]

# The tables whose rows outlive their meme, each with the columns that are emptied. All other rows are deleted.
KEPT: dict[str, dict[str, Any]] = {
    "memes": {},
    "decisions": {"note": "", "words": [], "free_texts": {}},
    "appeals": {"reason": ""},
    "log": {},
    "events": {},
    "claims": {},
    "origins": {},
    "meme_splits": {},
    "batch_items": {},
    "snapshot_labels": {},
    "snapshot_pairs": {},
}
_FORM = ("caption", "post", "picture_sha256", "regions_sha256")


@dataclass
class Freed:
    """What erased memes held in each of their revisions, and the hashes of the files that no other meme uses."""

    forms: Sequence[Row[Any]]
    pictures: set[str] = field(default_factory=set)
    regions: set[str] = field(default_factory=set)


def erase_rows(db: Connection, tables: Tables, keys: Collection[int], emptied: Mapping[str, Any]) -> Freed:
    """`emptied` holds the values that the memes' own rows get."""
    memes, revisions = tables["memes"], tables["revisions"]
    now, earlier = (select(*table.c[_FORM]) for table in (memes, revisions))
    freed = Freed(
        db.execute(union(now.where(memes.c.key.in_(keys)), earlier.where(revisions.c.meme_key.in_(keys)))).all()
    )
    known = {name: value for name, value in emptied.items() if name in memes.c}
    db.execute(update(memes).where(memes.c.key.in_(keys)).values(known))
    for table in tables.values():
        naming = [each for each in table.c if each.name == "meme_key" or each.references(memes.c.key)]
        if not naming:
            continue
        theirs = or_(*(column.in_(keys) for column in naming))
        if table.name not in KEPT:
            _delete(db, tables, table, theirs)
        elif blanks := {name: value for name, value in KEPT[table.name].items() if name in table.c}:
            db.execute(update(table).where(theirs).values(blanks))
    pictures = {form.picture_sha256 for form in freed.forms} - {None}
    if (parts := tables.get("album_parts")) is not None:
        albums = parts.c.album_sha256.in_(unused(db, tables, "picture_sha256", pictures))
        pictures.update(db.scalars(delete(parts).where(albums).returning(parts.c.picture_sha256)))
    freed.pictures = unused(db, tables, "picture_sha256", pictures)
    freed.regions = unused(db, tables, "regions_sha256", {form.regions_sha256 for form in freed.forms} - {None})
    _delete(db, tables, tables["pictures"], tables["pictures"].c.sha256.in_(freed.pictures))
    return freed


def unused(db: Connection, tables: Tables, column: str, hashes: set[str]) -> set[str]:
    """Those that no meme has or had, alone or in an album."""
    holders = (tables[name].c for name in ("memes", "revisions", "album_parts") if name in tables)
    users = (columns[column] for columns in holders if column in columns)
    return hashes.difference(db.scalars(union(*(select(each).where(each.in_(hashes)) for each in users))))


def _delete(db: Connection, tables: Tables, table: Table, chosen: ColumnElement[bool]) -> None:
    """With the rows that depend on them, such as a pair's verdicts or a picture's reading."""
    for child in tables.values():
        for reference in child.foreign_keys:
            if reference.column.table is table and child is not table and child.name not in KEPT:
                _delete(db, tables, child, reference.parent.in_(select(reference.column).where(chosen)))
    db.execute(delete(table).where(chosen))
