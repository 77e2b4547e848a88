"""Second opinions as one person may see them."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from memeaudit.db import second_opinions
from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.second_opinions import SecondOpinion
from memeaudit.db.tables.versions import Version
from memeaudit.model.api.contract import is_flagged
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.workspace import Workspace


@dataclass(frozen=True)
class SecondOpinionView:
    """`hateful` is None if the model gave no verdict. `disagrees` is about the score that is shown beside it."""

    version: str
    hateful: bool | None
    proba: float | None
    reason: str | None
    caveat: str | None
    disagrees: bool


def beside(db: Session, memes: Iterable[MemeView]) -> dict[int, SecondOpinionView]:
    """By key. Blind mode hides a second opinion as it does the score."""
    shown = {meme.key: meme for meme in memes if not meme.blind}
    found = {}
    for row, version in db.execute(
        select(SecondOpinion, Version).join(Version).where(SecondOpinion.meme_key.in_(shown))
    ):
        if row.revision == (meme := shown[row.meme_key]).revision:
            hateful = None if row.proba is None else is_flagged(row.proba, version.threshold)
            first = None if meme.score is None else is_flagged(meme.score, meme.version.threshold)
            disagrees = {hateful, first} == {True, False}
            found[meme.key] = SecondOpinionView(version.name, hateful, row.proba, row.reason, row.caveat, disagrees)
    return found


def counts(workspace: Workspace, user: Person) -> dict[str, int]:
    """Of the memes in the queue."""
    require(user, Permission.TRAIN)
    figures = func.count(), func.count(SecondOpinion.proba), func.count(second_opinions.DISAGREEMENT)
    theirs = select(*figures).select_from(SecondOpinion).join(Meme, second_opinions.current())
    with workspace.read() as db:
        asked, answered, disagreeing = db.execute(theirs.where(Meme.status == Status.OPEN, visible())).one()
    return {"answered": answered, "disagreeing": disagreeing, "unanswered": asked - answered}
