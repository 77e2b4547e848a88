"""Sharing known memes with other teams, as lists of PDQ hashes."""

from dataclasses import dataclass
from datetime import datetime

from cachetools import LRUCache
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.memes import visible
from memeaudit.db.tables.known_memes import HashList, PictureHashes
from memeaudit.db.tables.memes import Meme, Picture, Status
from memeaudit.formats import pdq
from memeaudit.formats.pictures import albums
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import known_memes
from memeaudit.workflows.workspace import Workspace

LONGEST_NAME = 80
# One slice of a sweep takes at most so many memes, and compares at most so many couples of a meme and a hash.
_SWEPT, _COUPLES = 2_000, 20_000_000
_loaded: LRUCache[tuple[object, ...], bytes] = LRUCache(2**28, getsizeof=len)


@dataclass(frozen=True)
class HashListView:
    key: int
    name: str
    size: int
    created_at: datetime
    matches: int
    checking: bool
    """Whether memes that were there before it are still to be compared."""


def import_list(workspace: Workspace, user: Person, name: str, data: bytes, *, replace: bool = False) -> str:
    """Returns what was imported and what was skipped, in words."""
    require(user, Permission.LEAD)
    name = " ".join(name.split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise UserError(f"A list needs a name of 1 to {LONGEST_NAME} printable characters.")
    read = pdq.read_hash_list(data)
    size = len(read.hashes) // pdq.HASH_BYTES
    with workspace.write() as db:
        earlier = db.scalar(select(HashList.key).where(HashList.name == name))
        if earlier and not replace:
            raise UserError(f"There is already a list named {name}. Choose another name, or replace that list.")
        if earlier:
            _remove(db, earlier)
        db.add(HashList(name=name, size=size, hashes=read.hashes, checked_to=0))
        log.record(db, user.key, "hash_list.imported", name=name, hashes=size)
    report = f"Imported {size:,} hash{'es' * (size != 1)} as {name}."
    if skipped := read.skipped_lines:
        report += f" Lines skipped for holding no usable PDQ hash: {len(skipped):,}, starting with line {skipped[0]:,}."
    return report


def remove(workspace: Workspace, user: Person, name: str) -> None:
    require(user, Permission.LEAD)
    with workspace.write() as db:
        if not (key := db.scalar(select(HashList.key).where(HashList.name == name))):
            raise NotFound(f"There is no hash list named {name}.")
        _remove(db, key)
        log.record(db, user.key, "hash_list.removed", name=name)


def _remove(db: Session, key: int) -> None:
    db.execute(delete(HashList).where(HashList.key == key))
    known_memes.check_again(db, Meme.hash_list_key == key)


def listed(workspace: Workspace, user: Person) -> list[HashListView]:
    require(user, Permission.LEAD)
    matches = select(func.count()).where(Meme.hash_list_key == HashList.key, visible()).scalar_subquery()
    columns = (HashList.key, HashList.name, HashList.size, HashList.created_at)
    with workspace.read() as db:
        rows = db.execute(select(*columns, matches, HashList.checked_to.is_not(None)).order_by(HashList.name))
        return [HashListView(*row) for row in rows]


def own_list(workspace: Workspace, user: Person) -> str:
    """The known memes' hashes, one to a line. A verdict on an album does not say which of its pictures is hateful."""
    require(user, Permission.LEAD)
    # The hash of a bare template would flag every joke on it, when the hate was in words that it does not show.
    hashes = select(PictureHashes.pdq, Picture.text_boxes, (Meme.caption != "") | (Meme.post != ""))
    hashes = hashes.select_from(Meme).join(Picture).join(PictureHashes)
    with workspace.read() as db:
        rows = db.execute(hashes.where(known_memes.KNOWN, visible(), Picture.mime != albums.MIME))
        return pdq.hash_list_text(
            both[: pdq.HASH_BYTES] for both, boxes, has_words in rows if both and not (boxes == [] and has_words)
        )


def export(workspace: Workspace, user: Person) -> str:
    text = own_list(workspace, user)
    with workspace.write() as db:
        log.record(db, user.key, "hash_list.exported", hashes=text.count("\n"))
    return text


def _hashes(workspace: Workspace, db: Session, stored: HashList) -> bytes:
    # A list never changes, but a restore can give its key to another.
    name = (workspace.root, stored.key, stored.created_at)
    _loaded[name] = found = _loaded.get(name) or db.scalars(select(HashList.hashes).filter_by(key=stored.key)).one()
    return found


def first_match(workspace: Workspace, db: Session, hashes: bytes) -> int | None:
    lists = db.scalars(select(HashList).order_by(HashList.key)).all()
    return next((each.key for each in lists if pdq.matches(hashes, _hashes(workspace, db, each))), None)


def sweep(workspace: Workspace) -> bool:
    """Compare a new list with the next of the memes that were there before it. False if no list is new."""
    with workspace.read() as db:
        if not (new := db.scalars(select(HashList).where(HashList.checked_to.is_not(None)).limit(1)).first()):
            return False
        count, hashes = min(_SWEPT, _COUPLES // new.size), _hashes(workspace, db, new)
        later = select(Meme.key, PictureHashes.pdq).outerjoin(
            PictureHashes, PictureHashes.sha256 == Meme.picture_sha256
        )
        later = later.where(Meme.key > new.checked_to).order_by(Meme.key).limit(count)
        undecided = (status for status in Status if status != Status.SETTLED)
        rows = sorted((key, own) for status in undecided for key, own in db.execute(later.where(Meme.status == status)))
    rows = rows[:count]
    matched = [key for key, own in rows if own and pdq.matches(own, hashes)]
    with workspace.write() as db:
        known_memes.check_again(db, Meme.key.in_(matched))
        db.execute(
            update(HashList).filter_by(key=new.key).values(checked_to=rows[-1][0] if len(rows) == count else None)
        )
    return True
