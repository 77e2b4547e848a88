"""Tags: a researcher's own names for the causes of errors. The whole team shares them."""

from collections.abc import Sequence

from sqlalchemy import delete, exists, func, insert, literal, select

from memeaudit.db import log
from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.tags import Tag
from memeaudit.model.api.inputs import in_slices
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.workspace import Workspace

LONGEST_NAME = 60
_MEMES_AT_ONCE = 500


def tidy(name: str) -> str:
    """Case and spacing do not make another tag."""
    tidied = " ".join(name.lower().split())
    if not 0 < len(tidied) <= LONGEST_NAME:
        raise UserError(f"A tag needs a name of at most {LONGEST_NAME} characters.")
    return tidied


def add(workspace: Workspace, user: Person, meme_keys: Sequence[int], name: str) -> int:
    """Tag these memes. Returns how many lacked the tag."""
    require(user, Permission.AUDIT)
    name, added = tidy(name), 0
    lacking = select(Meme.key, literal(name), literal(user.key)).where(
        visible(), ~exists().where(Tag.meme_key == Meme.key, Tag.name == name)
    )
    for keys in in_slices(meme_keys, _MEMES_AT_ONCE):
        some = lacking.where(Meme.key.in_(keys))
        with workspace.write() as db:
            tagging = insert(Tag).from_select(["meme_key", "name", "user_key"], some).returning(Tag.meme_key)
            for key in db.scalars(tagging).all():
                log.record(db, user.key, "tag.added", meme_key=key)
                added += 1
    return added


def remove(workspace: Workspace, user: Person, name: str, *, meme_key: int | None = None) -> list[int]:
    """Take a tag off one meme, or off all. Returns the keys of those that had it."""
    require(user, Permission.AUDIT)
    removal = delete(Tag).where(Tag.name == tidy(name)).returning(Tag.meme_key)
    with workspace.write() as db:
        keys = db.scalars(removal if meme_key is None else removal.where(Tag.meme_key == meme_key)).all()
        for key in keys:
            log.record(db, user.key, "tag.removed", meme_key=key)
    return list(keys)


def of(workspace: Workspace, user: Person, meme_key: int) -> list[str]:
    require(user, Permission.AUDIT)
    with workspace.read() as db:
        return list(db.scalars(select(Tag.name).where(Tag.meme_key == meme_key).order_by(Tag.name)))


def names(workspace: Workspace, user: Person) -> list[str]:
    """The tags in use, the commonest first."""
    require(user, Permission.AUDIT)
    query = select(Tag.name).join(Meme).where(visible()).group_by(Tag.name).order_by(func.count().desc(), Tag.name)
    with workspace.read() as db:
        return list(db.scalars(query))
