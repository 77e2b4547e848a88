"""Recording, judging and listing pairs."""

from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from db import log
from db.pairs import First, Second, sound, with_memes
from db.tables.memes import CaptionOrigin, Meme
from db.tables.pairs import Conflict, Origin, Pair, PairKind, PairStatus
from workflows import memes
from workflows.errors import NotFound, Refusal
from workflows.memes import MemeView
from workflows.pairs.relations import Comparer, Relation
from workflows.permissions import Permission, Person, require
from workflows.workspace import Workspace

__all__ = ["PairKind", "PairStatus"]

# Counting further would make the page slower with every pair.
MOST_COUNTED = 5000


class Shelf(StrEnum):
    """The lists on the Pairs page."""

    CONFIRMED = "confirmed"
    CANDIDATES = "candidates"
    FLAGGED = "flagged"
    """Confirmed, but not trained on: the labels agree or are missing, or an edit ended the match."""
    CONFLICTS = "conflicts"
    REJECTED = "rejected"


@dataclass(frozen=True)
class PairView:
    """The hateful meme is on the left, if the person may know which it is. A conflict has no key and no kind."""

    key: int | None
    kind: PairKind | None
    left: MemeView
    right: MemeView
    flag: str | None
    authored: bool


def record_pair(workspace: Workspace, user: Person, one_key: int, other_key: int) -> Pair:
    """Confirm two memes as a pair. Recording it again changes nothing.

    A label may still be missing; the pair is then flagged until review gives the two different labels.
    """
    require(user, Permission.PAIR)
    with workspace.write() as db:
        one, other = memes.get(db, user, one_key), memes.get(db, user, other_key)
        if one is other:
            raise Refusal("A pair needs two different memes.")
        if CaptionOrigin.PENDING in (one.caption_origin, other.caption_origin):
            raise Refusal("A caption is still being read. Try again once both memes are scored.")
        relation = Comparer(workspace, db).relation(one, other)
        if relation is None:
            raise Refusal("These memes share neither their caption nor their picture.")
        if relation == Relation.REPEAT:
            raise Refusal("These memes have the same caption and the same picture, so they are a repeat, not a pair.")
        if one.label is not None and one.label == other.label:
            raise Refusal("These memes have the same label. A pair needs one hateful meme and one that is not.")
        return confirm(db, user, one.key, other.key, PairKind(relation))


def confirm(db: Session, user: Person, one_key: int, other_key: int, kind: PairKind) -> Pair:
    """Store a pair that the caller has checked."""
    first, second = sorted((one_key, other_key))
    if (pair := _between(db, first, second)) is None:
        pair = Pair(first_key=first, second_key=second, status=PairStatus.CANDIDATE)
        db.add(pair)
    pair.kind, pair.matching = kind, True
    _set_status(db, user, pair, PairStatus.CONFIRMED)
    return pair


def _between(db: Session, first_key: int, second_key: int) -> Pair | None:
    return db.scalar(select(Pair).where(Pair.first_key == first_key, Pair.second_key == second_key))


def key_of(workspace: Workspace, one_key: int, other_key: int) -> int:
    with workspace.read() as db:
        if pair := _between(db, *sorted((one_key, other_key))):
            return pair.key
    raise NotFound("These two memes are neither a pair nor a candidate.")


def judge(workspace: Workspace, user: Person, pair_key: int, status: PairStatus) -> None:
    """Confirm or reject a pair, or make it a candidate again. A rejected pair is never mined again."""
    require(user, Permission.PAIR)
    with workspace.write() as db:
        pair = db.scalar(with_memes(Pair, Pair).where(Pair.key == pair_key))
        if pair is None:
            raise NotFound("This pair is no longer available.")
        _set_status(db, user, pair, status)


def _set_status(db: Session, user: Person, pair: Pair, status: PairStatus) -> None:
    if pair.status != status:
        pair.status, pair.user_key = status, user.key
        log.record(db, user.key, f"pair.{status}", meme_key=pair.first_key, other=pair.second_key, kind=pair.kind)


def _on(shelf: Shelf, *columns: object, kind: PairKind | None = None) -> Select:
    if shelf == Shelf.CONFLICTS:
        return with_memes(Conflict, *columns).where(First.label != Second.label)
    conditions = {
        Shelf.CONFIRMED: (Pair.status == PairStatus.CONFIRMED, sound()),
        Shelf.CANDIDATES: (Pair.status == PairStatus.CANDIDATE, sound()),
        Shelf.FLAGGED: (Pair.status == PairStatus.CONFIRMED, ~sound()),
        Shelf.REJECTED: (Pair.status == PairStatus.REJECTED,),
    }
    query = with_memes(Pair, *columns).where(*conditions[shelf])
    return query.where(Pair.kind == kind) if kind else query


def count(
    workspace: Workspace, user: Person, shelf: Shelf, *, kind: PairKind | None = None, up_to: int | None = MOST_COUNTED
) -> int:
    require(user, Permission.VIEW)
    with workspace.read() as db:
        return (
            db.scalar(select(func.count()).select_from(_on(shelf, First.key, kind=kind).limit(up_to).subquery())) or 0
        )


def list_pairs(
    workspace: Workspace, user: Person, shelf: Shelf, *, kind: PairKind | None = None, offset: int = 0, limit: int
) -> list[PairView]:
    """A page of one shelf: candidates oldest first, the others newest first."""
    require(user, Permission.VIEW)
    if shelf == Shelf.CONFLICTS:
        query = _on(shelf, Conflict, First, Second).order_by(Conflict.first_key.desc(), Conflict.second_key)
    else:
        order = Pair.key.asc() if shelf == Shelf.CANDIDATES else Pair.key.desc()
        query = _on(shelf, Pair, First, Second, kind=kind).order_by(order)
    with workspace.read() as db:
        rows = db.execute(query.offset(offset).limit(limit)).all()
        views = {view.key: view for view in memes.views(db, user, [meme for row in rows for meme in row[1:]])}
        origins = {*db.execute(select(Origin.origin_key, Origin.meme_key).where(Origin.meme_key.in_(views)))}
    listed = []
    for found, first, second in rows:
        left, right = sorted((views[first.key], views[second.key]), key=lambda view: view.label != 1)
        if isinstance(found, Conflict):
            listed.append(PairView(None, None, left, right, flag=None, authored=False))
        else:
            flag = _flag(found, first, second, blind=left.blind or right.blind) if shelf == Shelf.FLAGGED else None
            listed.append(PairView(found.key, found.kind, left, right, flag, (first.key, second.key) in origins))
    return listed


def _flag(pair: Pair, first: Meme, second: Meme, *, blind: bool) -> str:
    if not pair.matching or first.repost_key == second.repost_key:
        return "No longer a match"
    if blind:
        return "Labels hidden"
    return "A label is missing" if None in (first.label, second.label) else "Labels agree"
