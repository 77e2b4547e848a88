"""The rule that gives a meme its current label. Reposts share their decisions, so it runs on a whole group."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import decisions, log
from memeaudit.db.tables.memes import LabelOrigin, Meme, Status
from memeaudit.db.tables.review import Appeal, Decision, Verdict
from memeaudit.workflows.rules import known_memes

FOR_A_LEAD = [Status.APPEALED, Status.ESCALATED, Status.DISPUTED]
NEEDS_A_LEAD = Meme.status.in_(FOR_A_LEAD)


@dataclass(frozen=True)
class RoundOutcome:
    """Where one round of review stands. `basis` holds the decisions that settled it."""

    status: Status
    basis: Sequence[Decision] = ()


def verdicts(round_decisions: Iterable[Decision]) -> list[Decision]:
    """Each person's last word in a round, rulings and escalations aside, oldest first."""
    last = {decision.user_key: decision for decision in round_decisions if not decision.ruling}
    return sorted((each for each in last.values() if each.verdict != Verdict.ESCALATE), key=lambda each: each.key)


def outcome(round_decisions: Sequence[Decision], *, appealed: bool = False) -> RoundOutcome:
    """Judge one round's live decisions, given oldest first."""
    if rulings := [decision for decision in round_decisions if decision.ruling]:
        return RoundOutcome(Status.SETTLED, rulings[-1:])
    if appealed:
        return RoundOutcome(Status.APPEALED)
    given = verdicts(round_decisions)
    if len({decision.verdict for decision in given}) > 1:
        return RoundOutcome(Status.DISPUTED)
    if any(decision.verdict == Verdict.ESCALATE for decision in round_decisions):
        return RoundOutcome(Status.ESCALATED)
    if given and len(given) >= round_decisions[0].wanted:
        return RoundOutcome(Status.SETTLED, given)
    return RoundOutcome(Status.OPEN)


def relabel(db: Session, repost_keys: Iterable[str], *, only: Collection[int] | None = None) -> None:
    """Bring label and status up to date for these groups of reposts, and log each label that changed.

    Where nothing has changed for most members, `only` names the others, and one that holds each group's round.
    """
    keys = set(repost_keys)
    live = decisions.live_by_repost(db, keys)
    appealed = select(decisions.content_of(Appeal), Appeal.round).join_from(Appeal, Meme)
    appeals = {*db.execute(appealed.where(decisions.about(Appeal, keys)))}
    members = Meme.repost_key.in_(keys) if only is None else Meme.key.in_(only)
    memes = db.scalars(select(Meme).where(members).order_by(Meme.repost_key)).all()
    for repost_key, group in groupby(memes, key=lambda meme: meme.repost_key):
        appealed_rounds = {number for key, number in appeals if key == repost_key}
        _relabel_group(db, list(group), live.get(repost_key, []), appealed_rounds)


def _relabel_group(db: Session, group: list[Meme], live: list[Decision], appealed_rounds: set[int]) -> None:
    latest = max(*(meme.round for meme in group), *(decision.round for decision in live), *appealed_rounds, 0)
    rounds = [[decision for decision in live if decision.round == number] for number in range(latest + 1)]
    outcomes = [outcome(given, appealed=number in appealed_rounds) for number, given in enumerate(rounds)]
    # A meme that is under review again keeps its last label until the new round ends.
    decisive = next((each for each in reversed(outcomes) if each.status in (Status.SETTLED, Status.DISPUTED)), None)
    for meme in group:
        before, standing = meme.label, known_memes.standing(meme)
        meme.label, meme.label_origin, meme.label_decision_key = _label(meme, decisive)
        meme.round = latest
        meme.verdicts = len(verdicts(rounds[-1]))
        meme.wanted = rounds[-1][0].wanted if rounds[-1] else None
        needs_no_review = latest == 0 and not live and meme.imported_label is not None
        meme.status = Status.SETTLED if needs_no_review else outcomes[-1].status
        known_memes.note_new_standing(meme, standing)
        if meme.label != before:
            log.record(db, None, "label.changed", meme_key=meme.key, old=before, new=meme.label)


def _label(meme: Meme, decisive: RoundOutcome | None) -> tuple[int | None, LabelOrigin | None, int | None]:
    if decisive is None:
        return meme.imported_label, None if meme.imported_label is None else LabelOrigin.IMPORTED, None
    if not decisive.basis:
        return None, None, None
    last = decisive.basis[-1]
    if all(decision.meme_key != meme.key for decision in decisive.basis):
        return last.verdict.label, LabelOrigin.INHERITED, last.key
    return last.verdict.label, LabelOrigin.RULING if last.ruling else LabelOrigin.DECISIONS, last.key


def reopen(db: Session, repost_key: str) -> int:
    """Start a new round of review for a group, and return its number. The caller relabels."""
    group = db.scalars(select(Meme).where(Meme.repost_key == repost_key)).all()
    number = max(meme.round for meme in group) + 1
    for meme in group:
        meme.round = number
    return number
