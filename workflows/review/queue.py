"""Which memes a person gets next. Each browser tab holds a small batch of them under lease."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from enum import StrEnum
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, bindparam, case, delete, exists, func, literal, or_, select
from sqlalchemy.orm import Session, aliased

from memeaudit.db import decisions, finding, second_opinions
from memeaudit.db.memes import MARGIN, MemeFilter, nearest_to_threshold, visible
from memeaudit.db.tables.base import now
from memeaudit.db.tables.known_memes import MATCHED
from memeaudit.db.tables.memes import LabelOrigin, Meme, Status
from memeaudit.db.tables.priorities import Priority
from memeaudit.db.tables.review import Decision, Lease, Served, Skip
from memeaudit.model.api.inputs import in_slices
from memeaudit.workflows import memes
from memeaudit.workflows.cache import RefreshingCache
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import settings
from memeaudit.workflows.rules.labels import FOR_A_LEAD
from memeaudit.workflows.rules.settings import ReviewSettings
from memeaudit.workflows.workspace import Workspace

BATCH_SIZE = 10
# The cards that a person may reach before an answer arrives. Those behind them are leased anew each time.
KEPT = 4
SAMPLE_EVERY = 5
# In the learned order, one card in so many goes to a flagged meme that has waited this long.
OVERDUE_EVERY = 10
OVERDUE_AFTER = timedelta(hours=1)
MOST_COUNTED = 10_000
SHORTLIST = 200
# The first batch of a new choice does not wait for those two. It counts so far, and looks so deep into the order.
FIRST_COUNTED = 100
_FIRST_LOOKS = (64, 512, 4_096)
# A person's other tab that has not been heard from for this long is taken to be closed.
_SILENT_TAB = timedelta(seconds=10)
_cached = RefreshingCache(quick=0.005)


class QueueOrder(StrEnum):
    LEARNED = "Learned from decisions"
    LIKELY_HATEFUL = "Most likely hateful"
    REPORTED = "Most reported"
    UNCERTAIN = "Most uncertain"
    DISAGREEMENT = "Members disagree"
    MODELS_DISAGREE = "The models disagree"
    OLDEST = "Oldest"


class QueueKind(StrEnum):
    QUEUE = "Queue"
    LABELLED = "Labelled"
    FOR_LEAD = "For a lead"

    @property
    def permission(self) -> Permission:
        return Permission.LEAD if self == QueueKind.FOR_LEAD else Permission.REVIEW


_BY_SCORE = (Meme.flagged.desc(), Meme.score.desc().nulls_last())
_priority = select(Priority.logit).where(Priority.meme_key == Meme.key).correlate(Meme)
_risen = _priority.where(Priority.like_key.is_not(None)).exists()
ORDER_BY: dict[QueueOrder, tuple[ColumnElement[Any], ...]] = {
    # This one has to sort, so it is for a few memes. `in_order` gives the same order from indexes.
    QueueOrder.LEARNED: (
        MATCHED.desc(),
        (Meme.flagged | _risen).desc(),
        _priority.scalar_subquery().desc().nulls_last(),
        *_BY_SCORE,
    ),
    QueueOrder.LIKELY_HATEFUL: _BY_SCORE,
    QueueOrder.REPORTED: (Meme.reports.desc(),),
    QueueOrder.UNCERTAIN: (MARGIN.asc().nulls_last(),),
    QueueOrder.DISAGREEMENT: (Meme.spread.desc().nulls_last(),),
    QueueOrder.MODELS_DISAGREE: (second_opinions.DISAGREEMENT.desc().nulls_last(), *_BY_SCORE),
    QueueOrder.OLDEST: (Meme.key.asc(),),
}
_NOT_IN_BATCH = Meme.repost_key.not_in(bindparam("batch", expanding=True))
_STATUSES = {
    QueueKind.QUEUE: [Status.OPEN],
    QueueKind.LABELLED: [Status.SETTLED],
    QueueKind.FOR_LEAD: FOR_A_LEAD,
}


@dataclass(frozen=True)
class QueueChoice:
    kind: QueueKind = QueueKind.QUEUE
    order: QueueOrder = QueueOrder.LEARNED
    filter: MemeFilter = field(default_factory=MemeFilter)

    @property
    def learned(self) -> bool:
        return self.kind == QueueKind.QUEUE and self.order == QueueOrder.LEARNED

    @property
    def mixes_in_sample(self) -> bool:
        """A filter would bend the sample towards what it lets through."""
        return self.kind == QueueKind.QUEUE and self.filter == MemeFilter()


@dataclass(frozen=True)
class LeasedBatch:
    """`gone` are held memes that the person may no longer have. `left` stops at `counted_to`."""

    cards: list[tuple[Meme, Served]]
    gone: list[int]
    left: int
    learned: bool = False
    counted_to: int = MOST_COUNTED


@dataclass(frozen=True)
class _Shortlist:
    keys: list[int]
    complete: bool


def lease(
    workspace: Workspace,
    user: Person,
    tab: str,
    choice: QueueChoice,
    *,
    held: Sequence[int] | None = None,
    done: int = 0,
) -> LeasedBatch:
    """Renew a tab's leases and fill its batch. `held` is its batch, the card on screen first; by default its last.

    `done` counts the cards that the tab has been through, which fixes where the random ones fall.
    """
    require(user, choice.kind.permission)
    with workspace.read() as db:
        passes = memes.allowed(db, user, choice.filter)
    # Both may read many memes, so they are done before the write lock is taken.
    left, counted_to = _left(workspace, user, choice, roughly=not choice.mixes_in_sample)
    shortlist = None if choice.mixes_in_sample else _shortlist(workspace, user, choice)
    with workspace.write() as db:
        rules = settings.stored(db)
        lasts = timedelta(minutes=rules.lease_minutes)
        own = Lease.user_key == user.key
        if held is None:
            held = db.scalars(select(Lease.meme_key).where(own, Lease.tab == tab).order_by(Lease.position)).all()
        silent = Lease.expires_at < now() + lasts - _SILENT_TAB
        db.execute(delete(Lease).where(or_(Lease.expires_at < now(), own & or_(Lease.tab == tab, silent))))

        free = and_(_of_kind(user.key, choice.kind), finding.tested(passes), _free(user, choice.kind, rules))
        still_held = select(Meme).where(Meme.key.in_(held), finding.tested(free))
        still_free = {meme.key: meme for meme in db.scalars(still_held)}
        kept = [still_free[key] for key in held if key in still_free][:KEPT]
        # With few memes left, a full batch would leave none for a colleague.
        size = min(BATCH_SIZE, max(2, left // 4))
        leased = _fill(db, user, choice, free, kept, shortlist, size=size, done=done)
        cards = [(meme, _why(meme, choice)) for meme in leased]
        holder = {"user_key": user.key, "tab": tab, "expires_at": now() + lasts}
        db.add_all(
            Lease(meme_key=meme.key, repost_key=meme.repost_key, position=position, **holder)
            for position, (meme, _) in enumerate(cards)
        )
        gone = [key for key in held if key not in still_free]
        return LeasedBatch(cards, gone, max(left, len(cards)), choice.learned, counted_to)


def peek(workspace: Workspace, user: Person, count: int) -> list[Meme]:
    """The first undecided memes in the default order, whoever holds them. It leases none, and draws none at random."""
    require(user, Permission.REVIEW)
    with workspace.read() as db:
        keys = first_keys(db, count, _of_kind(user.key, QueueKind.QUEUE))
        found = {
            meme.key: meme for some in in_slices(keys) for meme in db.scalars(select(Meme).where(Meme.key.in_(some)))
        }
        return [found[key] for key in keys]


def first_keys(
    db: Session, count: int, among: ColumnElement[bool], order: QueueOrder = QueueOrder.LEARNED
) -> list[int]:
    keys: dict[int, None] = {}
    for query in in_order(order, count, among):
        if len(keys) < count:
            keys |= dict.fromkeys(db.scalars(query.with_only_columns(Meme.key).limit(count)))
    return list(keys)[:count]


def in_order(order: QueueOrder, count: int, *among: ColumnElement[bool]) -> list[Select[Meme]]:
    """Index scans that give the first `count` memes in this order, one after another. A later one may repeat some.

    Copies of known memes come first, oldest first.
    The learner ranks only the head of the queue. Behind it, and before it has learnt anything, the score decides.
    """
    if order == QueueOrder.MODELS_DISAGREE:
        opposed = second_opinions.HAS_ONE, finding.tested(second_opinions.DISAGREEMENT.is_not(None), *among)
        rest = in_order(QueueOrder.LIKELY_HATEFUL, count, *among)
        return [select(Meme).where(*opposed).order_by(*ORDER_BY[order]), *rest]
    if order == QueueOrder.UNCERTAIN:
        return [nearest_to_threshold(count, *among), select(Meme).where(*among, Meme.score.is_(None))]
    if order != QueueOrder.LEARNED:
        return [select(Meme).where(*among).order_by(*ORDER_BY[order])]
    head = select(Meme).join_from(Priority, Meme, Meme.key == Priority.meme_key).order_by(Priority.logit.desc())
    head = head.where(finding.tested(*among))
    by_score = select(Meme).where(*among).order_by(*_BY_SCORE)
    in_front = finding.tested(Meme.flagged | Priority.like_key.is_not(None))
    known = select(Meme).where(MATCHED, *among).order_by(Meme.key)
    # "Greater" is a range of the index by score, where "true" would lead SQLite to the index by wait.
    return [known, head.where(in_front), by_score.where(Meme.flagged > literal(False)), head, by_score]


def release(workspace: Workspace, user: Person, tab: str) -> None:
    with workspace.write() as db:
        db.execute(delete(Lease).where(Lease.user_key == user.key, Lease.tab == tab))


def count(workspace: Workspace, user: Person, kind: QueueKind) -> int:
    require(user, kind.permission)
    return _left(workspace, user, QueueChoice(kind), roughly=False)[0]


def _left(workspace: Workspace, user: Person, choice: QueueChoice, *, roughly: bool) -> tuple[int, int]:
    """How many memes wait, and where counting stops."""
    of_kind = _of_kind(user.key, choice.kind)

    def counted() -> tuple[int, int]:
        with workspace.read() as db:
            some = select(Meme.key).where(finding.narrowed(db, choice.filter, of_kind)).limit(MOST_COUNTED)
            return db.scalars(select(func.count()).select_from(some.subquery())).one(), MOST_COUNTED

    def at_first() -> tuple[int, int] | None:
        if not roughly:
            return None
        chosen = replace(choice.filter, statuses=choice.filter.statuses or tuple(_STATUSES[choice.kind]))
        with workspace.read() as db:
            return len(finding.newest(db, chosen, of_kind, limit=FIRST_COUNTED)), FIRST_COUNTED

    return _cached(workspace, (user.key, choice.kind, choice.filter, roughly), counted, at_first)


def _shortlist(workspace: Workspace, user: Person, choice: QueueChoice) -> _Shortlist:
    """The first memes of a choice that no index gives in order. Each is checked again when it is leased."""
    order = QueueOrder.LIKELY_HATEFUL if choice.order == QueueOrder.LEARNED else choice.order

    def available(db: Session) -> ColumnElement[bool]:
        # A lease that this request is about to end must not keep its meme off the list.
        lasting = (Lease.user_key != user.key) & (Lease.expires_at >= now())
        free = _free(user, choice.kind, settings.stored(db), lasting)
        return and_(_of_kind(user.key, choice.kind), free, ~exists().where(_is_skip(user)))

    def listed() -> _Shortlist:
        with workspace.read() as db:
            keys = first_keys(db, SHORTLIST, finding.narrowed(db, choice.filter, available(db)), order)
        return _Shortlist(keys, len(keys) < SHORTLIST)

    def at_first() -> _Shortlist | None:
        """Unless the filter is a narrow one, the head of the order holds enough."""
        indexed = and_(visible(), Meme.status.in_(_STATUSES[choice.kind]))
        if choice.filter.limits_score and order in (QueueOrder.LIKELY_HATEFUL, QueueOrder.UNCERTAIN):
            indexed &= choice.filter.scores()
        with workspace.read() as db:
            passing = select(Meme.key).where(finding.tested(choice.filter.condition()), finding.tested(available(db)))
            for depth in _FIRST_LOOKS:
                head = first_keys(db, depth, indexed, order)
                passed = set(db.scalars(passing.where(Meme.key.in_(head))))
                if len(passed) >= 2 * BATCH_SIZE:
                    return _Shortlist([key for key in head if key in passed][:SHORTLIST], complete=False)
        return None

    return _cached(workspace, (user.key, choice), listed, at_first)


@lru_cache(maxsize=512)  # Building it takes longer than running it.
def _of_kind(user_key: int, kind: QueueKind) -> ColumnElement[bool]:
    conditions = [visible(), Meme.status.in_(_STATUSES[kind])]
    if kind == QueueKind.LABELLED:
        conditions.append(Meme.label_origin.is_distinct_from(LabelOrigin.RULING))
    if kind != QueueKind.FOR_LEAD:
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


def _free(user: Person, kind: QueueKind, rules: ReviewSettings, *counting: ColumnElement[bool]) -> ColumnElement[bool]:
    """`counting` chooses the leases that count."""
    on_group = and_(Lease.repost_key == Meme.repost_key, *counting)
    if kind != QueueKind.QUEUE:
        return ~exists().where(on_group)
    wanted = func.coalesce(Meme.wanted, case((Meme.overlap_draw < rules.overlap_share, rules.overlap_people), else_=1))
    holders = select(func.count()).where(on_group).correlate(Meme).scalar_subquery()
    return and_(Meme.verdicts + holders < wanted, ~exists().where(on_group, Lease.user_key == user.key))


def _is_skip(user: Person) -> ColumnElement[bool]:
    return (Skip.repost_key == Meme.repost_key) & (Skip.user_key == user.key) & (Skip.until > now())


def _fill(
    db: Session,
    user: Person,
    choice: QueueChoice,
    free: ColumnElement[bool],
    kept: list[Meme],
    shortlist: _Shortlist | None,
    *,
    size: int,
    done: int,
) -> list[Meme]:
    batch: dict[str, Meme] = {}
    for held in kept:
        batch.setdefault(held.repost_key, held)

    def not_in_batch(*queries: Select[Meme]) -> Iterator[Meme]:
        for query in queries:
            while found := db.scalars(query.where(_NOT_IN_BATCH).limit(size), {"batch": list(batch)}).all():
                yield from (meme for meme in found if meme.repost_key not in batch)

    fresh = and_(free, ~exists().where(_is_skip(user)))
    sample = overdue = not_in_batch()
    if shortlist is None:
        # The sample is served in random order and only as such, so the part of it that is decided is random too.
        ranked = not_in_batch(*in_order(choice.order, size, fresh, _NOT_IN_BATCH, ~Meme.sampled))
        sample = not_in_batch(select(Meme).where(fresh, Meme.sampled).order_by(Meme.sample_draw))
        if choice.learned:
            waited = select(Meme).where(fresh, Meme.flagged, Meme.created_at < now() - OVERDUE_AFTER)
            overdue = not_in_batch(waited.order_by(Meme.created_at))
    else:
        listed = select(Meme).where(Meme.key.in_(shortlist.keys), finding.tested(fresh))
        if choice.learned:  # The head is read anew, since each decision changes it.
            listed = select(Meme).where(
                Meme.key.in_([*shortlist.keys, *_head_keys(db, fresh, size)]), finding.tested(fresh)
            )
        rest = [] if shortlist.complete else in_order(choice.order, size, fresh, _NOT_IN_BATCH)
        ranked = not_in_batch(listed.order_by(*ORDER_BY[choice.order]), *rest)
    skipped = not_in_batch(select(Meme).join(Skip, _is_skip(user)).where(finding.tested(free)).order_by(Skip.until))
    while len(batch) < size:
        number = done + len(batch) + 1
        # The turn of an overdue meme is the one before a sample's, so that the two never fall together.
        turn = sample if number % SAMPLE_EVERY == 0 else overdue if (number + 1) % OVERDUE_EVERY == 0 else ranked
        meme = next(turn, None) or next(ranked, None) or next(sample, None) or next(skipped, None)
        if meme is None:
            break
        batch[meme.repost_key] = meme
    return list(batch.values())


def _head_keys(db: Session, among: ColumnElement[bool], count: int) -> list[int]:
    known, in_front, _, head, _ = in_order(QueueOrder.LEARNED, count, among)
    return [
        key for query in (known, in_front, head) for key in db.scalars(query.with_only_columns(Meme.key).limit(count))
    ]


def _why(meme: Meme, choice: QueueChoice) -> Served:
    if choice.kind == QueueKind.FOR_LEAD:
        return Served.APPEAL if meme.status == Status.APPEALED else Served.REFERRED
    if choice.kind == QueueKind.LABELLED:
        return Served.CHOSEN
    if meme.sampled and meme.round == 0 and choice.mixes_in_sample:
        return Served.RANDOM
    return Served.OVERLAP if meme.verdicts else Served.RANKED
