"""The notes and marks of decisions that were taken back, which return with their meme."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import select

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision, Verdict
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.review.deciding import Details
from memeaudit.workflows.workspace import Workspace


def details_by_meme(workspace: Workspace, user: Person, meme_keys: Sequence[int]) -> dict[int, dict[str, Any]]:
    """The fields of `Details`, for each meme on which the person's last step in this round was an undo."""
    # "+ 0" keeps SQLite from scanning all of the person's decisions.
    own = select(Decision).join(Meme).where(Meme.key.in_(meme_keys), Decision.user_key + 0 == user.key)
    with workspace.read() as db:
        steps = {each.key: each for each in db.scalars(own.where(Decision.round == Meme.round).order_by(Decision.key))}
    last_steps = {step.meme_key: step for step in steps.values()}
    return {
        meme_key: {field.name: getattr(steps[step.supersedes], field.name) for field in fields(Details)}
        for meme_key, step in last_steps.items()
        if step.verdict == Verdict.UNDO and step.supersedes in steps
    }
