"""Scoring and explaining a meme as it would be after an edit. Nothing is stored."""

import base64
import hashlib
from dataclasses import asdict, dataclass, replace
from typing import Any

from PIL import Image

from memeaudit.formats import limits
from memeaudit.formats.ocr import read_caption
from memeaudit.formats.pictures import open_picture, preview
from memeaudit.formats.rendering import hide_box, replace_caption, unprintable
from memeaudit.model.api.contract import Ability
from memeaudit.model.api.inputs import Box, MemeInput
from memeaudit.model.external.prompts import is_answered
from memeaudit.workflows import memes
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.models import server_gate, versions
from memeaudit.workflows.models.loading import model_of
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.pipeline import explaining, runner
from memeaudit.workflows.workspace import Workspace

# Well above what the encoders see, and small enough to draw on in a few milliseconds.
_SHORT_SIDE = 450
_UPLOAD_SIDE = 1280
_PRINTED_CHARACTERS = 2_000
_PICTURE_FILE = "edited.jpg"
_DRAWN = "drawn"


@dataclass(frozen=True)
class Edit:
    """None leaves a part as it is. The picture may come from another meme, the lender, or from an upload.

    With `reprint`, a caption that was printed in the picture is printed in the edited one too, in place of any other.
    """

    caption: str | None = None
    lender_key: int | None = None
    upload: bytes | None = None
    hidden: Box | None = None
    reprint: bool = True

    @property
    def swaps_picture(self) -> bool:
        return self.lender_key is not None or self.upload is not None

    def __bool__(self) -> bool:
        return self.caption is not None or self.swaps_picture or self.hidden is not None


@dataclass(frozen=True)
class EditResult:
    """`picture` is None if it is the meme's own. `left_out` holds what the font could not print."""

    proba: float
    members: list[float]
    caption: str
    left_out: str
    picture: bytes | None


def request_score(
    workspace: Workspace, user: Person, meme_key: int, edit: Edit, *, version_name: str | None = None
) -> int:
    """Have the worker score an edit ahead of all else. Returns the job's key."""
    require(user, Permission.AUDIT)
    with workspace.read() as db:
        version = versions.require_ability(versions.named(db, version_name), Ability.NEW_INPUTS)
        meme = memes.get(db, user, meme_key)
        if edit.lender_key is not None and memes.get(db, user, edit.lender_key).picture_sha256 is None:
            raise UserError("The other meme has no picture.")
    if not version.can(Ability.PIXELS) and (edit.swaps_picture or edit.hidden):
        raise UserError(f"Version {version.name} reads region features, not pictures, so only the caption can change.")
    if len(edit.caption or "") > limits.CAPTION_CHARACTERS:
        raise UserError(f"A caption can have at most {limits.CAPTION_CHARACTERS:,} characters.")
    if edit.hidden and not (meme.picture_sha256 or edit.swaps_picture):
        raise UserError("This meme has no picture in which to hide a region.")
    if edit.hidden and not (0 <= edit.hidden[0] < edit.hidden[2] <= 1 and 0 <= edit.hidden[1] < edit.hidden[3] <= 1):
        raise UserError("The region to hide needs a width and a height, inside the picture.")
    upload = None if edit.upload is None else base64.b64encode(preview(edit.upload, longest=_UPLOAD_SIDE)[0]).decode()
    asked: dict[str, Any] = {"meme_key": meme_key, "version_name": version.name}
    return jobs.submit(workspace, user, score_job, title="Scoring", change=asdict(edit) | {"upload": upload}, **asked)


def edit_in(change: dict[str, Any]) -> Edit:
    """The edit that a job holds in its arguments."""
    upload, hidden = change["upload"], change["hidden"]
    return replace(Edit(**change), upload=upload and base64.b64decode(upload), hidden=hidden and tuple(hidden))


def outcome(workspace: Workspace, user: Person, score_job_key: int) -> EditResult:
    result = _finished(workspace, user, score_job_key).result or {}
    file = jobs.folder_of(workspace, score_job_key) / _PICTURE_FILE
    return EditResult(**result, picture=file.read_bytes() if file.exists() else None)


def request_explanation(workspace: Workspace, user: Person, score_job_key: int) -> int:
    """Have the worker explain a scored edit, in place of this person's earlier ones that still wait."""
    scored = _finished(workspace, user, score_job_key)
    for earlier in jobs.recent(workspace, explanation_job, of=user):
        if earlier.state == jobs.JobState.QUEUED:
            jobs.cancel(workspace, user, earlier.key)
    return jobs.submit(workspace, user, explanation_job, title="Explaining", **scored.arguments)


def _finished(workspace: Workspace, user: Person, key: int) -> jobs.Job:
    require(user, Permission.AUDIT)
    job = jobs.get(workspace, key)
    if job.user_key != user.key or job.result is None:
        raise NotFound("This edit is gone. Make it again.")
    return job


def score_job(context: jobs.JobContext, meme_key: int, version_name: str, change: dict[str, Any]) -> dict[str, Any]:
    edited, left_out = _apply(context.workspace, meme_key, version_name, change)
    [score] = model_of(context.workspace, versions.find(context.workspace, version_name)).predict([edited])
    if not is_answered(score.unread):
        raise UserError("The model gave no verdict on this edit.")
    if edited.load_picture and _is_drawn(edited):
        edited.load_picture().save(context.folder / _PICTURE_FILE, quality=90)
    return {"proba": score.proba, "members": score.members, "caption": edited.caption, "left_out": left_out}


def explanation_job(
    context: jobs.JobContext, meme_key: int, version_name: str, change: dict[str, Any]
) -> dict[str, Any]:
    edited, _ = _apply(context.workspace, meme_key, version_name, change)
    if edited.load_picture and _is_drawn(edited):
        edited = replace(edited, text_boxes=tuple(read_caption(edited.load_picture()).boxes))
    return explaining.attribute(context.workspace, versions.find(context.workspace, version_name), edited)


def _is_drawn(edited: MemeInput) -> bool:
    return (edited.picture_key or "").startswith(_DRAWN)


def _apply(workspace: Workspace, meme_key: int, version_name: str, change: dict[str, Any]) -> tuple[MemeInput, str]:
    """The edited input, and what could not be printed."""
    edit = edit_in(change)
    with workspace.read() as db:
        server_gate.require_usable(db, versions.named(db, version_name), edit.lender_key)
    original = runner.input_with_boxes(workspace, meme_key)[1]
    edited = replace(original, caption=original.caption if edit.caption is None else edit.caption, transient=True)
    edited = replace(edited, scenes=(), unread=())  # They were read from the file before the edit.
    # Printing a caption that was not in the picture before would be a second change, which nobody asked for.
    was_printed = bool(original.text_boxes) or not original.caption.strip()
    reprints = edit.reprint and was_printed and (edit.caption is not None or edit.swaps_picture)
    draws = reprints or edit.hidden or edit.swaps_picture
    if not draws or not versions.find(workspace, version_name).can(Ability.PIXELS):
        return edited, ""

    if edit.upload is not None:
        picture = open_picture(edit.upload)
        boxes = tuple(read_caption(picture).boxes) if reprints else ()
    else:
        ground = runner.input_with_boxes(workspace, edit.lender_key)[1] if edit.lender_key else original
        if ground.load_picture is None:
            return edited, ""
        picture, boxes = ground.load_picture(), ground.text_boxes
    drawn: Image.Image = picture.reduce(max(1, min(picture.size) // _SHORT_SIDE))
    printed = edited.caption[:_PRINTED_CHARACTERS] if reprints else ""
    if reprints:
        drawn = replace_caption(drawn, printed, boxes)
    if edit.hidden:
        drawn = hide_box(drawn, edit.hidden)
    # Without a key, it would be encoded again for each passage of the text, and for the explanation.
    key = f"{_DRAWN} {drawn.size} {hashlib.sha256(drawn.tobytes()).hexdigest()}"
    return replace(edited, picture_key=key, load_picture=lambda: drawn, text_boxes=()), unprintable(printed)
