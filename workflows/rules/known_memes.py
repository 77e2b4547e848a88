"""The rule that says which memes are known: those that the team itself has judged hateful."""

from sqlalchemy import ColumnElement, and_, update
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import CopyCheck, LabelOrigin, Meme, Removal, Status

_BY_THE_TEAM = (LabelOrigin.DECISIONS, LabelOrigin.RULING)
KNOWN = and_(Meme.label == 1, Meme.label_origin.in_(_BY_THE_TEAM), Meme.removed.is_distinct_from(Removal.ERASED))
"""A withdrawn meme stays known, since a hateful post is often deleted and then posted again."""


def is_known(meme: Meme) -> bool:
    return meme.label == 1 and meme.label_origin in _BY_THE_TEAM and meme.removed != Removal.ERASED


def is_undecided(meme: Meme) -> bool:
    return meme.status != Status.SETTLED and meme.removed != Removal.ERASED and not is_known(meme)


def standing(meme: Meme) -> tuple[bool, bool]:
    return is_known(meme), is_undecided(meme)


def note_new_standing(meme: Meme, before: tuple[bool, bool]) -> None:
    """Have the worker look at a meme whose label or status has changed."""
    if standing(meme) != before:
        urgent = before[0] or is_known(meme) or meme.copy_check == CopyCheck.URGENT
        meme.copy_check = CopyCheck.URGENT if urgent else CopyCheck.IN_TURN


def check_again(db: Session, *among: ColumnElement[bool]) -> None:
    db.execute(update(Meme).where(*among).values(copy_check=CopyCheck.URGENT))
