"""What a meme is about: the entities in its text, and the team's signals that it matches."""

from collections.abc import Sequence
from typing import Any

from memeaudit.model.errors import ModelError
from memeaudit.model.language.cleaning import clean
from memeaudit.model.language.entities import ROLES, find_entities
from memeaudit.model.language.lexicon import require_extra
from memeaudit.workflows import memes
from memeaudit.workflows.background import jobs
from memeaudit.workflows.models import loading
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.pipeline import runner
from memeaudit.workflows.signals import matching
from memeaudit.workflows.workspace import Workspace


def describe(workspace: Workspace, user: Person, meme_key: int) -> dict[str, Any]:
    """`text` is as `_about_text` gives it, or None without any. `signals` are those that match. This imports torch."""
    with workspace.read() as db:
        meme = memes.get(db, user, meme_key)
    if not meme.embedded:
        runner.embed_memes(workspace, [meme])
    words = loading.model_input(workspace, meme).words
    return {
        "text": _about_text(words) if words else None,
        "signals": [{"name": each.name, "meaning": each.meaning} for each in matching.match_now(workspace, meme_key)],
    }


def _about_text(words: Sequence[str]) -> dict[str, Any]:
    """The `roles` that it has, its `sentiment` (-1 to 1) and, if that differs, its `cleaned` form. Or the `problem`."""
    try:
        require_extra()
    except ModelError as error:
        return {"problem": str(error)}
    entities, text = find_entities(words), " ".join(words)
    return {
        "roles": {role: phrase for role in ROLES if (phrase := entities.phrase(role))},
        "sentiment": entities.sentiment["compound"],
        "cleaned": cleaned if (cleaned := clean(text)) != text else None,
    }


def describe_job(context: jobs.JobContext, meme_key: int) -> dict[str, Any]:
    return describe(context.workspace, context.user, meme_key)


def request(workspace: Workspace, user: Person, meme_key: int) -> int:
    """Returns the key of a job whose result is `describe`'s. Nothing else is stored, and erasure drops that job."""
    with workspace.read() as db:
        memes.get(db, user, meme_key)
    return jobs.submit(workspace, user, describe_job, title="Finding entities", meme_key=meme_key)
