"""Pairs that come in a table, as memeaudit exports them."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.pairs import Pair, PairKind, PairStatus
from memeaudit.formats.datasets.columns import as_whole_number
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.rows import Cells, check_storable
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules.matching import Comparer, Relation
from memeaudit.workflows.workspace import Workspace


def store_pair(
    workspace: Workspace, db: Session, user: Person, cells: Cells, source: str | None, *, default: str
) -> bool:
    """Returns whether it is news. What a person here has confirmed or rejected stands.

    The memes are looked for in `source`; without it, in the sources that the row names, or else in `default`.
    """
    check_storable(cells)
    first, second = sorted(
        (
            _meme(db, source or cells.get(f"{side}source") or default, cells.get(f"{side}id", ""))
            for side in ("hateful", "benign")
        ),
        key=lambda meme: meme.key,
    )
    try:
        status = PairStatus(cells.get("status", "").strip().lower() or PairStatus.CONFIRMED)
    except ValueError:
        raise InputError(f"A pair's status is one of {', '.join(PairStatus)}.") from None
    pair = db.scalar(select(Pair).where(Pair.first_key == first.key, Pair.second_key == second.key))
    if pair and (pair.status is not PairStatus.CANDIDATE or status is PairStatus.CANDIDATE):
        return False
    relation = Comparer(workspace, db).relation(first, second)
    if relation in (None, Relation.REPEAT):
        raise InputError("The two memes of a pair share either their caption or their picture, and these do not.")
    pair = pair or Pair(first_key=first.key, second_key=second.key)
    pair.kind, pair.status, pair.user_key = PairKind(str(relation)), status, user.key
    db.add(pair)
    log.record(db, user.key, "pair.imported", meme_key=first.key, other=second.key, status=status)
    return True


def _meme(db: Session, source: str, meme_id: str) -> Meme:
    for spelling in (meme_id.strip(), as_whole_number(meme_id.strip())):
        if meme := db.scalar(select(Meme).where(Meme.source == source, Meme.id == spelling, visible())):
            return meme
    raise InputError(f"There is no meme {meme_id} in the source {source}.")
