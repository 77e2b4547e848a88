"""Recording what a person decides, and taking it back."""

from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from typing import Any
from uuid import uuid4

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from memeaudit.db import decisions, log
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision, Lease, Policy, Served, Skip, Verdict
from memeaudit.db.tables.versions import Prediction, Version
from memeaudit.formats import limits
from memeaudit.model.api.contract import is_flagged
from memeaudit.model.external.prompts import is_answered
from memeaudit.workflows import memes
from memeaudit.workflows.errors import Forbidden, NotFound, UserError
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import content, edits, labels, policy, questions, settings
from memeaudit.workflows.workspace import Workspace

__all__ = ["Served", "Verdict"]


@dataclass(frozen=True)
class Shown:
    """What was on screen when the person decided, and why."""

    revision: int
    version_key: int | None
    policy_key: int
    blind: bool
    served: Served


@dataclass(frozen=True)
class Details:
    """What a person may add to a verdict. `region` is x1, y1, x2, y2 in 0-1.

    `answers` and `free_texts` are by the title of the policy's question.
    """

    note: str = ""
    groups: list[str] = field(default_factory=list)
    attacks: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    region: list[float] | None = None
    explanation_wrong: bool = False
    answers: dict[str, Any] = field(default_factory=dict)
    free_texts: dict[str, str] = field(default_factory=dict)


NO_DETAILS = Details()


def decide(
    workspace: Workspace,
    user: Person,
    meme_key: int,
    verdict: Verdict,
    *,
    uuid: str | None = None,
    ruling: bool = False,
    shown: Shown | None = None,
    revision: int | None = None,
    details: Details = NO_DETAILS,
    seconds: float | None = None,
) -> Decision:
    """Record a verdict on a meme and its reposts. Sending the same `uuid` again returns the first decision.

    It supersedes the person's earlier verdict in this round of review. A lead's `ruling` settles the label.
    A page that has no `shown` to give names the `revision` that it showed.
    """
    require(user, Permission.LEAD if ruling else Permission.REVIEW)
    _check(verdict, details, ruling=ruling)
    with workspace.write() as db:
        if uuid and (first := decisions.by_uuid(db, uuid)):
            return first
        # Not `memes.get`: a verdict given just before someone else's quarantine still counts.
        meme = db.get(Meme, meme_key)
        if meme is None or meme.removed:
            raise NotFound("This meme has been removed.")
        edits.require_seen(meme, shown.revision if shown else revision)
        from_card = shown is not None
        shown = _checked(db, user, meme, shown) if shown else _as_it_stands(db, user, meme)
        if (asking := db.get(Policy, shown.policy_key)) is None:
            raise UserError("This decision names a policy that the workspace does not have.")
        questions.check_answers(asking, details.answers, details.free_texts)
        if from_card:  # Nothing else puts the questions.
            questions.check_required(asking, verdict, [*details.answers, *details.free_texts])
        live = decisions.live_by_repost(db, [meme.repost_key]).get(meme.repost_key, [])
        own = [each for each in live if (each.user_key, each.round, each.ruling) == (user.key, meme.round, ruling)]
        _release(db, user, meme)
        if own and own[-1].verdict == verdict and details == NO_DETAILS and not own[-1].earlier_content:
            return own[-1]
        prediction = shown.version_key and db.get(Prediction, (meme.key, shown.revision, shown.version_key))
        prediction = prediction if prediction and is_answered(prediction.unread) else None
        decision = Decision(
            uuid=uuid or str(uuid4()),
            meme_key=meme.key,
            user_key=user.key,
            verdict=verdict,
            ruling=ruling,
            supersedes=own[-1].key if own else None,
            round=meme.round,
            wanted=meme.wanted or settings.stored(db).wanted_for(meme),
            seconds=seconds,
            proba=prediction.proba if prediction else None,
            predicted_label=_predicted_label(db, prediction) if prediction else None,
            sample_probability=meme.sample_probability if shown.served == Served.RANDOM else None,
            **asdict(shown),
            **asdict(details),
        )
        return _append(db, meme, decision, "decision.made")


def _predicted_label(db: Session, prediction: Prediction) -> int:
    return int(is_flagged(prediction.proba, db.get_one(Version, prediction.version_key).threshold))


def _check(verdict: Verdict, details: Details, *, ruling: bool) -> None:
    if verdict == Verdict.UNDO or (ruling and verdict == Verdict.ESCALATE):
        raise UserError("That is not a verdict that can be given here.")
    if verdict == Verdict.ESCALATE and not details.note.strip():
        raise UserError("Say why you escalate this meme.")
    if len(details.note) > limits.CAPTION_CHARACTERS:
        raise UserError(f"A note can have at most {limits.CAPTION_CHARACTERS:,} characters.")
    if details.region is not None and not (len(details.region) == 4 and all(0 <= at <= 1 for at in details.region)):
        raise UserError("The marked region lies outside the picture.")


def _checked(db: Session, user: Person, meme: Meme, shown: Shown) -> Shown:
    if shown.version_key and not db.get(Version, shown.version_key):
        raise UserError("This decision names a version that the workspace does not have.")
    # Deciding reveals the score, so a verdict after an undo is not blind. "+ 0" keeps SQLite on the memes' index.
    earlier = select(Decision.key).where(decisions.about(Decision, [meme.repost_key]), Decision.round == meme.round)
    if shown.blind and db.scalar(earlier.where(Decision.user_key + 0 == user.key).limit(1)):
        return replace(shown, blind=False)
    return shown


def _as_it_stands(db: Session, user: Person, meme: Meme) -> Shown:
    view = memes.views(db, user, [memes.get(db, user, meme.key)])[0]
    return Shown(meme.revision, versions.active(db).key, policy.latest(db).key, view.blind, Served.CHOSEN)


def _release(db: Session, user: Person, meme: Meme) -> None:
    db.execute(delete(Lease).where(Lease.user_key == user.key, Lease.repost_key == meme.repost_key))


def _append(db: Session, meme: Meme, decision: Decision, action: str) -> Decision:
    db.add(decision)
    db.flush()
    detail: dict[str, Any] = {"verdict": decision.verdict} | ({"ruling": True} if decision.ruling else {})
    log.record(db, decision.user_key, action, meme_key=meme.key, decision=decision.key, **detail)
    labels.relabel(db, [decision.earlier_content or meme.repost_key])
    return decision


def undo(workspace: Workspace, user: Person, decision_uuid: str) -> None:
    """Take back one's own decision. Doing so twice, or for one that was never stored, changes nothing."""
    require(user, Permission.REVIEW)
    with workspace.write() as db:
        undone = decisions.by_uuid(db, decision_uuid, decisions.standing())
        if undone is None:
            return
        if undone.user_key != user.key:
            raise Forbidden("Only the person who made a decision can undo it.")
        taken_back = Decision(
            uuid=str(uuid4()),
            meme_key=undone.meme_key,
            user_key=user.key,
            verdict=Verdict.UNDO,
            supersedes=undone.key,
            round=undone.round,
            revision=undone.revision,
            earlier_content=undone.earlier_content,
        )
        _append(db, db.get_one(Meme, undone.meme_key), taken_back, "decision.undone")
        if undone.earlier_content:
            content.note_left_behind(db, undone.earlier_content)


def skip(workspace: Workspace, user: Person, meme_key: int) -> None:
    """Put a meme at the back of this person's queue for a while. Others can take it at once."""
    require(user, Permission.REVIEW)
    with workspace.write() as db:
        if meme := db.get(Meme, meme_key):
            until = now() + timedelta(minutes=settings.stored(db).skip_minutes)
            db.execute(delete(Skip).where(Skip.until < now()))
            db.merge(Skip(user_key=user.key, repost_key=meme.repost_key, until=until))
            _release(db, user, meme)


def unskip(workspace: Workspace, user: Person, meme_key: int) -> None:
    require(user, Permission.REVIEW)
    with workspace.write() as db:
        if meme := db.get(Meme, meme_key):
            db.execute(delete(Skip).where(Skip.user_key == user.key, Skip.repost_key == meme.repost_key))
