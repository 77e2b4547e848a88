"""Recording, judging and listing pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from sqlalchemy import Select, func, or_, select, update
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.pairs import First, Second, sound, with_memes
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import CaptionOrigin, Meme
from memeaudit.db.tables.pairs import Conflict, Origin, Pair, PairKind, PairStatus
from memeaudit.db.tables.people import User
from memeaudit.workflows import memes
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import edits
from memeaudit.workflows.rules.matching import Comparer, Relation
from memeaudit.workflows.workspace import Workspace

__all__ = ["PairKind", "PairStatus"]

# Counting further would make the page slower with every pair.
MOST_COUNTED = 5000
HELD_FOR = timedelta(minutes=2)


class PairList(StrEnum):
    """The lists on the Pairs page."""

    CONFIRMED = "confirmed"
    CANDIDATES = "candidates"
    FLAGGED = "flagged"
    """Confirmed, but not trained on: the labels agree or are missing, or a meme was edited or no longer matches."""
    CONFLICTS = "conflicts"
    REJECTED = "rejected"


@dataclass(frozen=True)
class PairView:
    """The hateful meme is on the left, if the person may know which it is. A conflict has no key, kind or status."""

    key: int | None
    kind: PairKind | None
    left: MemeView
    right: MemeView
    flag: str | None
    authored: bool
    status: PairStatus | None = None
    edited: bool = False
    """Whether one of the memes has been edited since the pair was confirmed."""


def record_pair(
    workspace: Workspace, user: Person, one_key: int, other_key: int, *, shown: Sequence[MemeView] = ()
) -> Pair:
    """Confirm two memes as a pair. Recording it again changes nothing.

    A label may still be missing; the pair is then flagged until review gives the two different labels.
    """
    require(user, Permission.PAIR)
    with workspace.write() as db:
        one, other = memes.get(db, user, one_key), memes.get(db, user, other_key)
        for side in shown:
            edits.require_seen(db.get_one(Meme, side.key), side.revision)
        if one is other:
            raise UserError("A pair needs two different memes.")
        if CaptionOrigin.PENDING in (one.caption_origin, other.caption_origin):
            raise UserError("A caption is still being read. Try again once both memes are scored.")
        relation = Comparer(workspace, db).relation(one, other)
        if relation is None:
            raise UserError("These memes share neither their caption nor their picture.")
        if relation == Relation.REPEAT:
            raise UserError("These memes have the same caption and the same picture, so they are a repeat, not a pair.")
        if one.label is not None and one.label == other.label:
            raise UserError("These memes have the same label. A pair needs one hateful meme and one that is not.")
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


def judge(
    workspace: Workspace, user: Person, pair_key: int, status: PairStatus, *, shown: PairView | None = None
) -> None:
    """Confirm or reject a pair, or make it a candidate again. A rejected pair is never mined again.

    With `shown`, the verdict is refused if the pair is no longer as the person saw it.
    """
    require(user, Permission.PAIR)
    with workspace.write() as db:
        pair = _available(db, pair_key)
        if shown:
            if pair.status != shown.status:
                raise UserError(f"{_last_word(db, pair)}, so your verdict was not stored.")
            for side in (shown.left, shown.right):
                edits.require_seen(db.get_one(Meme, side.key), side.revision)
        _set_status(db, user, pair, status)


def undo(workspace: Workspace, user: Person, pair_key: int) -> None:
    """Take back one's own verdict on a candidate."""
    require(user, Permission.PAIR)
    with workspace.write() as db:
        pair = _available(db, pair_key)
        if pair.user_key != user.key:
            raise UserError(f"{_last_word(db, pair)}, so there is no verdict of yours to undo.")
        _set_status(db, user, pair, PairStatus.CANDIDATE)


def _available(db: Session, pair_key: int) -> Pair:
    if pair := db.scalar(with_memes(Pair, Pair).where(Pair.key == pair_key)):
        return pair
    raise NotFound("This pair is no longer available.")


def _last_word(db: Session, pair: Pair) -> str:
    name = db.scalar(select(User.name).where(User.key == pair.user_key)) or "Somebody"
    return f"{name} has {'restored' if pair.status == PairStatus.CANDIDATE else pair.status} this pair meanwhile"


def _set_status(db: Session, user: Person, pair: Pair, status: PairStatus) -> None:
    if pair.status != status or pair.edited:
        pair.status, pair.user_key = status, user.key
        pair.first_earlier_content = pair.second_earlier_content = pair.held_by = None
        log.record(db, user.key, f"pair.{status}", meme_key=pair.first_key, other=pair.second_key, kind=pair.kind)


def _on(which: PairList, *columns: object, kind: PairKind | None = None) -> Select:
    if which == PairList.CONFLICTS:
        return with_memes(Conflict, *columns).where(First.label != Second.label)
    conditions = {
        PairList.CONFIRMED: (Pair.status == PairStatus.CONFIRMED, sound()),
        PairList.CANDIDATES: (Pair.status == PairStatus.CANDIDATE, sound()),
        PairList.FLAGGED: (Pair.status == PairStatus.CONFIRMED, ~sound()),
        PairList.REJECTED: (Pair.status == PairStatus.REJECTED,),
    }
    query = with_memes(Pair, *columns).where(*conditions[which])
    return query.where(Pair.kind == kind) if kind else query


def count(
    workspace: Workspace,
    user: Person,
    which: PairList,
    *,
    kind: PairKind | None = None,
    up_to: int | None = MOST_COUNTED,
) -> int:
    require(user, Permission.VIEW)
    listed = _on(which, First.key, kind=kind).limit(up_to)
    with workspace.read() as db:
        return db.scalars(select(func.count()).select_from(listed.subquery())).one()


def list_pairs(
    workspace: Workspace, user: Person, which: PairList, *, kind: PairKind | None = None, offset: int = 0, limit: int
) -> list[PairView]:
    """A page of one list: candidates oldest first, the others newest first."""
    require(user, Permission.VIEW)
    if which == PairList.CONFLICTS:
        query = _on(which, Conflict, First, Second).order_by(Conflict.first_key.desc(), Conflict.second_key)
    else:
        order = Pair.key.asc() if which == PairList.CANDIDATES else Pair.key.desc()
        query = _on(which, Pair, First, Second, kind=kind).order_by(order)
    with workspace.read() as db:
        return _views(db, user, which, query.offset(offset).limit(limit))


def next_candidate(workspace: Workspace, user: Person, *, skipped: int = 0) -> PairView | None:
    """The oldest candidate after those `skipped`, which is held for the person. Colleagues' ones come only last."""
    require(user, Permission.PAIR)
    waiting = _on(PairList.CANDIDATES, Pair, First, Second).order_by(Pair.key)
    free = or_(Pair.held_by.is_(None), Pair.held_by == user.key, Pair.held_until < now())
    with workspace.read() as db:
        for query in (waiting.where(free), waiting):
            if total := db.scalar(select(func.count()).select_from(query.limit(skipped + 1).subquery())):
                [chosen] = _views(db, user, PairList.CANDIDATES, query.offset(skipped % total).limit(1))
                break
        else:
            return None
    with workspace.write() as db:
        db.execute(update(Pair).where(Pair.held_by == user.key).values(held_by=None))
        db.execute(
            update(Pair).where(Pair.key == chosen.key, free).values(held_by=user.key, held_until=now() + HELD_FOR)
        )
    return chosen


def _views(db: Session, user: Person, which: PairList, query: Select) -> list[PairView]:
    rows = db.execute(query).all()
    views = {view.key: view for view in memes.views(db, user, [meme for row in rows for meme in row[1:]])}
    origins = {*db.execute(select(Origin.origin_key, Origin.meme_key).where(Origin.meme_key.in_(views)))}
    listed = []
    for found, first, second in rows:
        left, right = sorted((views[first.key], views[second.key]), key=lambda view: view.label != 1)
        if isinstance(found, Conflict):
            listed.append(PairView(None, None, left, right, flag=None, authored=False))
        else:
            flag = _flag(found, first, second, blind=left.blind or right.blind) if which == PairList.FLAGGED else None
            authored = (first.key, second.key) in origins
            listed.append(PairView(found.key, found.kind, left, right, flag, authored, found.status, found.edited))
    return listed


def _flag(pair: Pair, first: Meme, second: Meme, *, blind: bool) -> str:
    if pair.edited:
        return "Edited"
    if not pair.matching or first.repost_key == second.repost_key:
        return "No longer a match"
    if blind:
        return "Labels hidden"
    return "A label is missing" if None in (first.label, second.label) else "Labels agree"
