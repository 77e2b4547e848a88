"""The explain step: the attributions of one prediction."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db.memes import current
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Explanation, Version
from memeaudit.model.api.contract import Ability, Model
from memeaudit.model.api.explanation import DEFAULT_METHOD
from memeaudit.model.api.inputs import MemeInput, Score
from memeaudit.model.external.errors import CallFailed
from memeaudit.model.external.one_piece import InOnePiece
from memeaudit.model.external.prompts import is_answered
from memeaudit.workflows.models.external import Unscorable
from memeaudit.workflows.models.loading import StoredPredictions, model_of
from memeaudit.workflows.rules.content import MODEL_INPUTS
from memeaudit.workflows.workspace import Workspace

ON_REQUEST = "An explanation takes dozens of requests to the model's server, so it is made only on request."


class _AlwaysAnswering(Model):
    """A refusal has no score, so an explanation that counted it as one would be made up."""

    def __init__(self, model: Model) -> None:
        self._model, self.abilities, self.threshold = model, model.abilities, model.threshold

    def predict(self, memes: Sequence[MemeInput]) -> list[Score]:
        scores = self._model.predict(memes)
        if not all(is_answered(score.unread) for score in scores):
            raise CallFailed("The model gave no verdict on this meme, or on a part of it.")
        return scores


def attribute(
    workspace: Workspace, version: Version, meme: MemeInput, *, method: str = DEFAULT_METHOD, asked: bool = False
) -> dict[str, Any]:
    """Explain any input, stored or not. This imports torch.

    A server is not paid to explain a stored meme, unless somebody has `asked`.
    """
    if version.is_metered and not (asked or meme.transient):
        raise Unscorable(ON_REQUEST)
    from memeaudit.model import attribution

    model = model_of(workspace, version, Ability.NEW_INPUTS)
    if version.is_metered:
        model = InOnePiece(_AlwaysAnswering(model.model))
    # An edit of a stored meme is transient, and has a score of its own.
    score = None if meme.transient else StoredPredictions(workspace, version).find([meme])[0]
    try:
        return attribution.explain_whole(model, meme, method=method, score=score).as_dict()
    except CallFailed as error:
        raise Unscorable(f"It cannot be explained. {error}") from error


def of_a_copy(workspace: Workspace, version: Version, meme: Meme) -> dict[str, Any] | None:
    """The stored explanation of a meme with the very same file and text, as a raid brings them."""
    # The caption's origin and the imported label decide whether the print is read.
    same = ("repost_key", *MODEL_INPUTS, "caption_origin", "imported_label")
    copies = select(Explanation.content).select_from(Meme).filter_by(**{name: getattr(meme, name) for name in same})
    with workspace.read() as db:
        return db.scalar(
            copies.join(Explanation, current(Explanation, version.key) & Explanation.error.is_(None)).limit(1)
        )


def store(db: Session, version: Version, meme: Meme, result: dict[str, Any] | str) -> None:
    """`result` is the explanation, or why there is none."""
    content, error = (None, result) if isinstance(result, str) else (result, None)
    if not db.get_one(Meme, meme.key).removed:
        about = {"meme_key": meme.key, "revision": meme.revision, "version_key": version.key}
        db.merge(Explanation(**about, content=content, error=error))
