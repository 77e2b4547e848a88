"""Making a meme's confounder: another caption on its picture, or its caption on another picture."""

import base64
import hashlib
import io
from dataclasses import dataclass
from typing import Any

from PIL import Image
from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.pairs import Origin, PairKind
from memeaudit.formats.captions import CaptionMatch, compare_captions
from memeaudit.formats.datasets import MemeRecord
from memeaudit.formats.fingerprints import Fingerprint, compare
from memeaudit.formats.ocr import read_caption
from memeaudit.formats.pictures import open_picture, preview
from memeaudit.formats.rendering import replace_caption, unprintable
from memeaudit.model.api.contract import Ability
from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.external.prompts import answered_proba
from memeaudit.workflows import memes
from memeaudit.workflows.background import jobs
from memeaudit.workflows.datasets.splits import kept_from_training
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.models import server_gate, versions
from memeaudit.workflows.models.loading import model_of
from memeaudit.workflows.pairs import records
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.pipeline import runner
from memeaudit.workflows.pipeline.storing import ImportOutcome, IncomingMeme, MemeWriter
from memeaudit.workflows.workspace import Workspace

SOURCE = "authored"
MEASURE_ONLY_SOURCE = "authored-measure-only"
LONGEST_CAPTION = 500
LONGEST_SIDE = 1280
_PICTURE_FILE = "draft.jpg"


@dataclass(frozen=True)
class Draft:
    """A rendered and scored confounder that is not yet saved. `left_out` holds what the font could not print."""

    origin_key: int
    origin_revision: int
    lender_key: int | None
    kind: str
    caption: str
    left_out: str
    proba: float | None
    threshold: float
    picture: bytes


def request_draft(
    workspace: Workspace,
    user: Person,
    meme_key: int,
    *,
    caption: str | None = None,
    picture: bytes | None = None,
    lender_key: int | None = None,
) -> int:
    """Have the worker draft a confounder from one change: a caption, a picture, or the picture of another meme."""
    require(user, Permission.PAIR)
    if sum(change is not None for change in (caption, picture, lender_key)) != 1:
        raise UserError("Change either the caption or the picture.")
    with workspace.read() as db:
        meme = memes.get(db, user, meme_key)
        if lender_key is not None and memes.get(db, user, lender_key).picture_sha256 is None:
            raise UserError("The other meme has no picture.")
    _opposite_label(meme)
    if caption is not None:
        _check_caption(meme, caption)
    elif not meme.caption.strip():
        raise UserError("This meme has no caption to keep. Change its caption instead.")
    upload = None if picture is None else base64.b64encode(preview(picture, longest=LONGEST_SIDE)[0]).decode()
    change: dict[str, Any] = {"caption": caption, "upload": upload, "lender_key": lender_key}
    return jobs.submit(workspace, user, draft_job, title="Drawing and scoring", meme_key=meme_key, **change)


def _check_caption(meme: Meme, caption: str) -> None:
    if meme.picture_sha256 is None:
        raise UserError("This meme has no picture to keep. Give it a picture instead.")
    if len(caption) > LONGEST_CAPTION:
        raise UserError(f"A printed caption can have at most {LONGEST_CAPTION} characters.")
    if not caption.strip():
        raise UserError("Write the new caption first.")
    if compare_captions(caption, meme.caption) == CaptionMatch.SAME:
        raise UserError("That is the same caption. Change its words, so that its label flips.")


def _opposite_label(meme: Meme) -> int:
    if meme.label is None:
        raise UserError("This meme has no label to flip. Review it first.")
    return 1 - meme.label


def draft_job(
    context: jobs.JobContext, meme_key: int, caption: str | None, upload: str | None, lender_key: int | None
) -> dict[str, Any]:
    workspace = context.workspace
    meme, original = runner.input_with_boxes(workspace, meme_key)
    kind = PairKind.SAME_CAPTION if caption is None else PairKind.SAME_PICTURE
    caption = meme.caption if caption is None else caption
    if upload:
        ground = open_picture(base64.b64decode(upload))
        boxes = tuple(read_caption(ground).boxes)
    else:
        lender = runner.input_with_boxes(workspace, lender_key)[1] if lender_key else original
        ground, boxes = _picture_of(lender), lender.text_boxes
    ground.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    encoded = io.BytesIO()
    replace_caption(ground, caption, boxes).save(encoded, "JPEG", quality=92)
    rendered = open_picture(encoded.getvalue())
    if kind == PairKind.SAME_CAPTION and _shows(original, rendered):
        raise UserError("That is the same picture. Choose another, so that the label flips.")
    (context.folder / _PICTURE_FILE).write_bytes(encoded.getvalue())

    version, caption = versions.find(workspace), " ".join(caption.split())
    with workspace.read() as db:
        server_gate.require_usable(db, version, meme_key, lender_key)
    draft = MemeInput(caption, None, lambda: rendered, meme.post, transient=True)
    [score] = model_of(workspace, version, Ability.NEW_INPUTS).predict([draft])
    return {
        "origin_key": meme.key,
        "origin_revision": meme.revision,
        "lender_key": lender_key,
        "kind": kind,
        "caption": caption,
        "left_out": unprintable(caption),
        "proba": answered_proba(score.proba, score.unread),
        "threshold": version.threshold,
    }


def _shows(meme: MemeInput, picture: Image.Image) -> bool:
    own = meme.load_picture and meme.load_picture()
    return bool(own and compare(Fingerprint.of(own), Fingerprint.of(picture), any_framing=True))


def _picture_of(meme: MemeInput) -> Image.Image:
    if meme.load_picture is None:
        raise UserError("The meme has no picture.")
    return meme.load_picture()


def finished_draft(workspace: Workspace, user: Person, job_key: int) -> Draft:
    job = jobs.get(workspace, job_key)
    file = jobs.folder_of(workspace, job_key) / _PICTURE_FILE
    if job.user_key != user.key or job.result is None or not file.exists():
        raise NotFound("This draft is gone. Preview it again.")
    return Draft(**job.result, picture=file.read_bytes())


def save_draft(workspace: Workspace, user: Person, job_key: int) -> int:
    """Store a draft as a meme with the opposite label, with its pair and its origin. Returns the new meme's key.

    Saving the same draft again returns the same meme.
    """
    require(user, Permission.PAIR)
    draft = finished_draft(workspace, user, job_key)
    digest = hashlib.sha256(draft.picture + draft.caption.encode()).hexdigest()[:8]
    with workspace.write() as db:
        origins = [memes.get(db, user, key) for key in (draft.origin_key, draft.lender_key) if key]
        origin = origins[0]
        if origin.revision != draft.origin_revision:
            raise UserError("The original has changed since this preview. Preview it again.")
        if any(each.quarantined for each in origins):
            raise UserError("A meme in quarantine cannot be made into another.")
        measure_only = _any_kept_from_training(db, origins)
        record = MemeRecord(
            id=f"{origin.id[:100]}-{digest}",
            caption=draft.caption,
            picture=draft.picture,
            label=_opposite_label(origin),
            post=origin.post,
            extras={"origin": f"{origin.source}:{origin.id}"},
            measure_only=measure_only,
        )
        arrival = IncomingMeme.of(MEASURE_ONLY_SOURCE if measure_only else SOURCE, record)
        MemeWriter(workspace, db, user).store([arrival])
        if arrival.key is None or arrival.outcome in (ImportOutcome.REJECTED, ImportOutcome.CONFLICT):
            raise UserError(arrival.cause)
        if arrival.outcome == ImportOutcome.NEW:
            db.add_all(Origin(meme_key=arrival.key, origin_key=each.key) for each in origins)
            log.record(db, user.key, "meme.authored", meme_key=arrival.key, origin=origin.key)
        records.confirm(db, user, origin.key, arrival.key, PairKind(draft.kind))
        return arrival.key


def _any_kept_from_training(db: Session, origins: list[Meme]) -> bool:
    kept = select(Meme.key).where(kept_from_training(db))
    return db.scalar(kept.where(Meme.key.in_([origin.key for origin in origins])).limit(1)) is not None
