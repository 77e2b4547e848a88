"""Finding a meme by its key or its name."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from memeaudit.db import finding, reports
from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.memes import Meme, MemeSplit, Removal, Source
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules.visibility import seen_by
from memeaudit.workflows.workspace import Workspace


def get(db: Session, user: Person, key: int) -> Meme:
    if 0 < key < 2**31 and (meme := db.scalar(select(Meme).where(Meme.key == key, seen_by(user)))):
        return meme
    raise NotFound("This meme does not exist, or is no longer available.")


def named(db: Session, reference: str, *conditions: ColumnElement[bool]) -> list[Meme]:
    """The memes that `id` or `source:id` could mean."""
    ids = [reference, *(reference[at + 1 :] for at, character in enumerate(reference) if character == ":")]
    found = db.scalars(select(Meme).where(Meme.id.in_(ids), *conditions)).all()
    qualified = [meme for meme in found if f"{meme.source}:{meme.id}" == reference]
    return qualified or [meme for meme in found if meme.id == reference]


def resolve(workspace: Workspace, reference: str, *, withdrawn: bool = False) -> int:
    """The key of the meme that `id` or `source:id` names, also among the `withdrawn` if wanted."""
    present = Meme.removed.is_distinct_from(Removal.ERASED) if withdrawn else Meme.removed.is_(None)
    with workspace.read() as db:
        matches = named(db, reference, present)
    if not matches:
        raise NotFound(f"There is no meme {reference!r}.")
    if len(matches) > 1:
        names = ", ".join(f"{meme.source}:{meme.id}" for meme in matches)
        raise UserError(f"Several sources have a meme {reference!r}. Name one of: {names}.")
    return matches[0].key


def any_exist(workspace: Workspace) -> bool:
    with workspace.read() as db:
        return db.scalar(select(Meme.key).where(Meme.removed.is_(None)).limit(1)) is not None


def source_names(workspace: Workspace) -> list[str]:
    with workspace.read() as db:
        return list(db.scalars(select(Source.name).order_by(Source.name)))


def split_names(workspace: Workspace) -> list[str]:
    with workspace.read() as db:
        return finding.distinct(db, MemeSplit.name)


def language_codes(workspace: Workspace) -> list[str]:
    with workspace.read() as db:
        return finding.distinct(db, Meme.language)  # type: ignore[arg-type]


def reason_kinds(workspace: Workspace) -> list[str]:
    with workspace.read() as db:
        return reports.common_kinds(db)


def check_names(workspace: Workspace, chosen: MemeFilter) -> None:
    """A mistyped source or split would give an empty result that looks like a finding."""
    known = {"source": source_names(workspace), "split": split_names(workspace)}
    for noun, names in (("source", chosen.sources), ("split", chosen.splits)):
        if unknown := [name for name in names if name not in known[noun]]:
            listed = ", ".join(known[noun]) or "none yet"
            raise NotFound(f"There is no {noun} {unknown[0]!r}. The {noun}s are: {listed}.")
