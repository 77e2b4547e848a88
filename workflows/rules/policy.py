"""The team's definition of hate, its categories and its questions. Every change is a new version."""

from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.people import User
from memeaudit.db.tables.review import Policy
from memeaudit.formats import limits
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules.questions import PolicyQuestion, tidied
from memeaudit.workflows.storage.records import Records

__all__ = ["Policy"]

MOST_CATEGORIES = 40
LONGEST_CATEGORY = 60


def latest(db: Session) -> Policy:
    return db.scalars(select(Policy).order_by(Policy.key.desc()).limit(1)).one()


def read(workspace: Records) -> Policy:
    with workspace.read() as db:
        return latest(db)


def history(workspace: Records) -> list[tuple[Policy, str]]:
    """Every version with its author's name, newest first."""
    with workspace.read() as db:
        return list(db.execute(select(Policy, User.name).join(User).order_by(Policy.key.desc())))


def _categories(names: Sequence[str]) -> list[str]:
    kept = list(dict.fromkeys(name.strip() for name in names if name.strip()))
    if len(kept) > MOST_CATEGORIES or any(len(name) > LONGEST_CATEGORY for name in kept):
        raise UserError(f"A list can have {MOST_CATEGORIES} categories of at most {LONGEST_CATEGORY} characters.")
    return kept


def publish(
    workspace: Records,
    user: Person,
    definition: str,
    *,
    groups: Sequence[str],
    attacks: Sequence[str],
    questions: Sequence[PolicyQuestion] = (),
) -> Policy:
    require(user, Permission.LEAD)
    if not 0 < len(definition.strip()) <= limits.CAPTION_CHARACTERS:
        raise UserError(f"The definition needs between 1 and {limits.CAPTION_CHARACTERS:,} characters.")
    content = {
        "definition": definition.strip(),
        "groups": _categories(groups),
        "attacks": _categories(attacks),
        "questions": [asdict(question) for question in tidied(questions)],
    }
    with workspace.write() as db:
        old = latest(db)
        if all(getattr(old, name) == value for name, value in content.items()):
            return old
        db.add(new := Policy(**content, user_key=user.key))
        db.flush()
        log.record(db, user.key, "policy.published", policy=new.key)
    return new
