"""Trying a server's prompt on a few decided memes, before it becomes a version."""

from dataclasses import dataclass

from sqlalchemy import select

from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import CaptionOrigin, Meme
from memeaudit.model.api.contract import is_flagged
from memeaudit.model.external.chat import ServerSpec
from memeaudit.model.external.one_piece import InOnePiece
from memeaudit.model.external.prompts import is_answered
from memeaudit.workflows.datasets.splits import kept_from_training
from memeaudit.workflows.datasets.withholding import withheld
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import external
from memeaudit.workflows.models.loading import whole_input
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.pipeline.runner import MEME_ERRORS
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.rules import coverage
from memeaudit.workflows.workspace import Workspace

OF_EACH_LABEL = 3
_LOOKED_AT = 200


@dataclass(frozen=True)
class PromptTrial:
    """`hateful` is the model's verdict. Without one, `reason` says why."""

    meme_key: int
    caption: str
    label: int | None
    proba: float | None
    hateful: bool | None
    reason: str | None


def try_prompt(
    workspace: Workspace, user: Person, spec: ServerSpec, *, on_progress: OnProgress = silent
) -> list[PromptTrial]:
    """On the latest decided memes, or else imported ones. To choose a prompt is to tune, so none copies a test meme."""
    require(user, Permission.ADMINISTER)
    with workspace.read() as db:
        usable = select(Meme).where(visible(), ~kept_from_training(db), Meme.caption_origin != CaptionOrigin.PENDING)
        latest = usable.order_by(Meme.label_decision_key.desc().nulls_last(), Meme.key).limit(_LOOKED_AT)
        memes: list[Meme] = []
        for label in (1, 0):
            found = db.scalars(latest.where(Meme.label == label)).all()
            barred = withheld(db, [meme.key for meme in found])
            memes += [meme for meme in found if meme.key not in barred][:OF_EACH_LABEL]
    if not memes:
        raise UserError("Decide a few memes first. Test and held-out memes are not used to choose a prompt.")
    model, trials = InOnePiece(external.chat_model(workspace, spec)), []
    for done, meme in enumerate(memes):
        on_progress("Asking the server", done, len(memes))
        said: tuple[float | None, bool | None, str | None]
        try:
            content = whole_input(workspace, meme)
            [score] = external.predict(model, [content], threshold=model.threshold, all_reasons=True)
            said = (score.proba, is_flagged(score.proba, model.threshold), score.reason)
            if not is_answered(score.unread):
                said = (None, None, f"No verdict on {coverage.in_words(score.unread)}.")
        except MEME_ERRORS as error:
            said = (None, None, str(error))
        trials.append(PromptTrial(meme.key, meme.caption, meme.label, *said))
    return trials
