"""Which memes a person gets next. Each browser tab holds a small hand of them under lease."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from functools import lru_cache
from itertools import chain
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, case, delete, exists, func, or_, select
from sqlalchemy.orm import Session, aliased

from db import decisions, finding
from db.memes import MemeFilter, visible
from db.tables.base import now
from db.tables.memes import LabelOrigin, Meme, Status
from db.tables.review import Decision, Lease, Served, Skip
from workflows import memes
from workflows.lately import Lately
from workflows.permissions import Permission, Person, require
from workflows.review import settings
from workflows.review.settings import ReviewSettings
from workflows.workspace import Workspace

HAND = 10
# The cards that a person may reach before an answer arrives. Those behind them are dealt anew each time.
KEPT = 4
SAMPLE_EVERY = 5
MOST_COUNTED = 10_000
SHORTLIST = 200
# A person's other tab that has not been heard from for this long is taken to be closed.
_SILENT_TAB = timedelta(seconds=10)
_lately = Lately(quick=0.005)


class Order(StrEnum):
    LIKELY_HATEFUL = "Most likely hateful"
    REPORTED = "Most reported"
    UNCERTAIN = "Most uncertain"
    DISAGREEMENT = "Members disagree"
    OLDEST = "Oldest"


class Pile(StrEnum):
    QUEUE = "Queue"
    LABELLED = "Labelled"
    FOR_LEAD = "For a lead"

    @property
    def permission(self) -> Permission:
        return Permission.LEAD if self == Pile.FOR_LEAD else Permission.REVIEW


ORDER_BY: dict[Order, tuple[ColumnElement[Any], ...]] = {
    Order.LIKELY_HATEFUL: (Meme.flagged.desc(), Meme.score.desc().nulls_last()),
    Order.REPORTED: (Meme.reports.desc(),),
    Order.UNCERTAIN: (Meme.margin.asc().nulls_last(),),
    Order.DISAGREEMENT: (Meme.spread.desc().nulls_last(),),
    Order.OLDEST: (Meme.key.asc(),),
}
_STATUSES = {
    Pile.QUEUE: [Status.OPEN],
    Pile.LABELLED: [Status.SETTLED],
    Pile.FOR_LEAD: [Status.APPEALED, Status.ESCALATED, Status.DISPUTED],
}


@dataclass(frozen=True)
class Choice:
    pile: Pile = Pile.QUEUE
    order: Order = Order.LIKELY_HATEFUL
    filter: MemeFilter = field(default_factory=MemeFilter)

    @property
    def mixes_in_sample(self) -> bool:
        """A filter would bend the sample towards what it lets through."""
        return self.pile == Pile.QUEUE and self.filter == MemeFilter()


@dataclass(frozen=True)
class Hand:
    """`gone` are held memes that the person may no longer have. `left` stops at `MOST_COUNTED`."""

    cards: list[tuple[Meme, Served]]
    gone: list[int]
    left: int


def deal(
    workspace: Workspace, user: Person, tab: str, choice: Choice, *, held: Sequence[int] | None = None, done: int = 0
) -> Hand:
    """Renew a tab's leases and fill its hand. `held` is its hand, the card on screen first; by default its last.

    `done` counts the cards that the tab has been through, which fixes where the random ones fall.
    """
    require(user, choice.pile.permission)
    with workspace.read() as db:
        passes = memes.allowed(db, user, choice.filter)
    # Both may read many memes, so they are done before the write lock is taken.
    left = _left(workspace, user, choice)
    shortlist = None if choice.mixes_in_sample else _shortlist(workspace, user, choice)
    with workspace.write() as db:
        rules = settings.stored(db)
        lasts = timedelta(minutes=rules.lease_minutes)
        own = Lease.user_key == user.key
        if held is None:
            held = db.scalars(select(Lease.meme_key).where(own, Lease.tab == tab).order_by(Lease.position)).all()
        silent = Lease.expires_at < now() + lasts - _SILENT_TAB
        db.execute(delete(Lease).where(or_(Lease.expires_at < now(), own & or_(Lease.tab == tab, silent))))

        free = and_(_in_pile(user.key, choice.pile), finding.tested(passes), _free(user, choice.pile, rules))
        still_held = select(Meme).where(Meme.key.in_(held), finding.tested(free))
        still_free = {meme.key: meme for meme in db.scalars(still_held)}
        kept = [still_free[key] for key in held if key in still_free][:KEPT]
        # With few memes left, a full hand would leave none for a colleague.
        size = min(HAND, max(2, left // 4))
        dealt = _fill(db, user, choice, free, kept, shortlist, size=size, done=done)
        cards = [(meme, _why(meme, choice)) for meme in dealt]
        lease = {"user_key": user.key, "tab": tab, "expires_at": now() + lasts}
        db.add_all(
            Lease(meme_key=meme.key, repost_key=meme.repost_key, position=position, **lease)
            for position, (meme, _) in enumerate(cards)
        )
        return Hand(cards, [key for key in held if key not in still_free], max(left, len(cards)))


def put_down(workspace: Workspace, user: Person, tab: str) -> None:
    with workspace.write() as db:
        db.execute(delete(Lease).where(Lease.user_key == user.key, Lease.tab == tab))


def count(workspace: Workspace, user: Person, pile: Pile) -> int:
    require(user, pile.permission)
    return _left(workspace, user, Choice(pile))


def _left(workspace: Workspace, user: Person, choice: Choice) -> int:
    def counted() -> int:
        with workspace.read() as db:
            some = select(Meme.key).where(finding.narrowed(db, choice.filter, _in_pile(user.key, choice.pile)))
            return db.scalars(select(func.count()).select_from(some.limit(MOST_COUNTED).subquery())).one()

    return _lately(workspace, (user.key, choice.pile, choice.filter), counted)


def _shortlist(workspace: Workspace, user: Person, choice: Choice) -> list[int]:
    """The first memes of a choice that no index gives in order. Each is checked again when it is dealt."""

    def listed() -> list[int]:
        with workspace.read() as db:
            # A lease that the deal is about to end must not keep its meme off the list.
            lasting = (Lease.user_key != user.key) & (Lease.expires_at >= now())
            free = _free(user, choice.pile, settings.stored(db), lasting)
            among = and_(_in_pile(user.key, choice.pile), free, ~exists().where(_is_skip(user)))
            first = select(Meme.key).where(finding.narrowed(db, choice.filter, among))
            return list(db.scalars(first.order_by(*ORDER_BY[choice.order]).limit(SHORTLIST)))

    return _lately(workspace, (user.key, choice), listed)


@lru_cache(maxsize=512)  # Building it takes longer than running it.
def _in_pile(user_key: int, pile: Pile) -> ColumnElement[bool]:
    conditions = [visible(), Meme.status.in_(_STATUSES[pile])]
    if pile == Pile.LABELLED:
        conditions.append(Meme.label_origin.is_distinct_from(LabelOrigin.RULING))
    if pile != Pile.FOR_LEAD:
        repost = aliased(Meme)
        decided_by_user = exists().where(
            repost.repost_key == Meme.repost_key,
            Decision.meme_key == repost.key,
            # "+ 0" keeps SQLite from scanning all of the person's decisions for each meme.
            Decision.user_key + 0 == user_key,
            Decision.round == Meme.round,
            decisions.live(),
        )
        conditions.append(or_(Meme.verdicts == 0, ~decided_by_user))
    return and_(*conditions)


def _free(user: Person, pile: Pile, rules: ReviewSettings, *counting: ColumnElement[bool]) -> ColumnElement[bool]:
    """`counting` chooses the leases that count."""
    on_group = and_(Lease.repost_key == Meme.repost_key, *counting)
    if pile != Pile.QUEUE:
        return ~exists().where(on_group)
    wanted = func.coalesce(Meme.wanted, case((Meme.overlap_draw < rules.overlap_share, rules.overlap_people), else_=1))
    holders = select(func.count()).where(on_group).correlate(Meme).scalar_subquery()
    return and_(Meme.verdicts + holders < wanted, ~exists().where(on_group, Lease.user_key == user.key))


def _is_skip(user: Person) -> ColumnElement[bool]:
    return (Skip.repost_key == Meme.repost_key) & (Skip.user_key == user.key) & (Skip.until > now())


def _fill(
    db: Session,
    user: Person,
    choice: Choice,
    free: ColumnElement[bool],
    kept: list[Meme],
    shortlist: list[int] | None,
    *,
    size: int,
    done: int,
) -> list[Meme]:
    hand: dict[str, Meme] = {}
    for held in kept:
        hand.setdefault(held.repost_key, held)

    def not_in_hand(query: Select[Meme]) -> Iterator[Meme]:
        while found := db.scalars(query.where(Meme.repost_key.not_in(hand)).limit(size)).all():
            yield from (meme for meme in found if meme.repost_key not in hand)

    fresh = and_(free, ~exists().where(_is_skip(user)))
    by_order = select(Meme).order_by(*ORDER_BY[choice.order])
    if shortlist is None:
        # The sample is served in random order and only as such, so the part of it that is decided is random too.
        ranked: Iterator[Meme] = not_in_hand(by_order.where(fresh, ~Meme.sampled))
        sample = not_in_hand(select(Meme).where(fresh, Meme.sampled).order_by(Meme.sample_draw))
    else:
        listed = not_in_hand(by_order.where(Meme.key.in_(shortlist), finding.tested(fresh)))
        ranked = chain(listed, not_in_hand(by_order.where(fresh)) if len(shortlist) == SHORTLIST else ())
        sample = iter(())
    skipped = not_in_hand(select(Meme).join(Skip, _is_skip(user)).where(finding.tested(free)).order_by(Skip.until))
    while len(hand) < size:
        samples_turn = (done + len(hand) + 1) % SAMPLE_EVERY == 0
        first, second = (sample, ranked) if samples_turn else (ranked, sample)
        meme = next(first, None) or next(second, None) or next(skipped, None)
        if meme is None:
            break
        hand[meme.repost_key] = meme
    return list(hand.values())


def _why(meme: Meme, choice: Choice) -> Served:
    if choice.pile == Pile.FOR_LEAD:
        return Served.APPEAL if meme.status == Status.APPEALED else Served.REFERRED
    if choice.pile == Pile.LABELLED:
        return Served.CHOSEN
    if meme.sampled and meme.round == 0 and choice.mixes_in_sample:
        return Served.RANDOM
    return Served.OVERLAP if meme.verdicts else Served.RANKED
