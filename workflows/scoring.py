"""Scoring memes with an ensemble version, and placing them in the queue by their scores."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from statistics import pstdev
from typing import TYPE_CHECKING
from uuid import uuid4

from PIL import Image
from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from db import log
from db.memes import current, visible
from db.tables.memes import CaptionOrigin, Meme, Picture, Status
from db.tables.review import Lease
from db.tables.versions import Prediction, Version
from formats.errors import InputError
from formats.ocr import read_caption
from formats.pictures import open_picture
from model.errors import MissingRegions
from model.inputs import MemeInput, Score
from workflows import content, versions
from workflows.alerts.subscriptions import alert_subscribers
from workflows.background import claims
from workflows.errors import USER_ERRORS, NotFound
from workflows.progress import OnProgress, silent
from workflows.review import settings
from workflows.similar import filing
from workflows.workspace import Workspace

if TYPE_CHECKING:
    from model.scoring import Scorer

BATCH = 32
# What can be wrong with one meme, as opposed to the ensemble.
MEME_ERRORS = (MissingRegions, InputError, NotFound)

logger = logging.getLogger(__name__)


def scorer_for(workspace: Workspace, version: Version) -> "Scorer":
    """This imports torch, so pages must leave it to a job."""
    return _scorer(versions.folder_of(workspace, version), workspace.features)


@lru_cache(maxsize=2)
def _scorer(folder: Path, features: Path) -> "Scorer":
    from model.scoring import Scorer

    return Scorer(folder, features)


def load_picture(workspace: Workspace, sha256: str) -> Image.Image:
    return open_picture(workspace.pictures.get(sha256))


def model_input(workspace: Workspace, meme: Meme, *, text_boxes: Sequence[Sequence[float]] = ()) -> MemeInput:
    return MemeInput(
        caption=meme.caption,
        post=meme.post,
        picture_key=meme.picture_sha256,
        load_picture=partial(load_picture, workspace, meme.picture_sha256) if meme.picture_sha256 else None,
        text_boxes=tuple((x1, y1, x2, y2) for x1, y1, x2, y2 in text_boxes),
        regions_file=workspace.regions.path(meme.regions_sha256) if meme.regions_sha256 else None,
    )


def read_print(workspace: Workspace, meme_key: int) -> Meme:
    """Run OCR if the meme waits for its caption or its picture has no boxes yet, and return it as it then is."""
    with workspace.read() as db:
        meme = db.get_one(Meme, meme_key)
        picture = db.get(Picture, meme.picture_sha256) if meme.picture_sha256 else None
    if picture is None or (picture.text_boxes is not None and meme.caption_origin != CaptionOrigin.PENDING):
        return meme
    reading = read_caption(load_picture(workspace, picture.sha256))
    with workspace.write() as db:
        meme = db.get_one(Meme, meme_key)
        if meme.picture_sha256 == picture.sha256:
            db.get_one(Picture, picture.sha256).text_boxes = [list(box) for box in reading.boxes]
            if meme.caption_origin == CaptionOrigin.PENDING:
                content.revise(db, meme, None, caption=reading.text, caption_origin=CaptionOrigin.OCR)
        return meme


def score_slice(workspace: Workspace, *, limit: int = BATCH, worker: str | None = None) -> int:
    """Score a few memes with the active version: people's cards first, then undecided ones. Returns how many."""
    waiting = select(Meme).where(~Meme.scored, visible()).limit(limit)
    turn = select(func.min(Lease.position)).where(Lease.meme_key == Meme.key).scalar_subquery()
    held = waiting.where(Meme.key.in_(select(Lease.meme_key))).order_by(turn)
    undecided = waiting.where(Meme.status == Status.OPEN)
    with claims.taken(workspace, worker, claims.Work.SCORE, held, undecided, waiting) as memes:
        if memes:
            score_memes(workspace, versions.find(workspace), memes)
    return len(memes)


def score_all(workspace: Workspace, *, on_progress: OnProgress = silent) -> int:
    """Score all that the active version has not scored, trying again those that failed before."""
    with workspace.write() as db:
        for meme in db.scalars(select(Meme).where(Meme.score_error.is_not(None))):
            meme.scored = False
        total = db.scalar(select(func.count()).where(~Meme.scored, visible())) or 0
    done = 0
    while count := score_slice(workspace):
        done += count
        on_progress("Scoring", done, max(done, total))
    filing.catch_up(workspace, on_progress=on_progress)
    return done


def score_missing(
    workspace: Workspace, version: Version, among: ColumnElement[bool], *, on_progress: OnProgress = silent
) -> dict[int, str]:
    """Give any version's predictions to the chosen memes that lack one. Returns the cause for each that got none."""
    lacking = select(Meme.key).where(among, visible(), ~exists().where(current(Prediction, version.key)))
    with workspace.read() as db:
        keys = db.scalars(lacking).all()
    failures: dict[int, str] = {}
    for start in range(0, len(keys), BATCH):
        on_progress(f"Scoring with {version.name}", start, len(keys))
        with workspace.read() as db:
            memes = db.scalars(select(Meme).where(Meme.key.in_(keys[start : start + BATCH]))).all()
        failures |= score_memes(workspace, version, memes)
    return failures


def score_memes(workspace: Workspace, version: Version, memes: Sequence[Meme]) -> dict[int, str]:
    """Store these memes' predictions. Returns the cause for each meme that could not be scored."""
    try:
        memes = [
            read_print(workspace, meme.key) if meme.caption_origin == CaptionOrigin.PENDING else meme for meme in memes
        ]
        scores, vectors = _compute(workspace, version, memes)
        cause = f"Version {version.name} has no prediction for this meme."
    except Exception as error:
        cause = blame_the_meme(workspace, version, error)
        if len(memes) > 1:
            return {key: why for meme in memes for key, why in score_memes(workspace, version, [meme]).items()}
        scores, vectors = {}, {}
    return _store(workspace, version, memes, scores, vectors, cause)


def blame_the_meme(workspace: Workspace, version: Version, error: Exception) -> str:
    """Why the model failed on a meme, in words. Raises if the fault lies with the version or the workspace."""
    if isinstance(error, MEME_ERRORS):
        return str(error)
    if isinstance(error, (*USER_ERRORS, OSError, SQLAlchemyError)):
        raise error
    try_out(workspace, version)
    logger.error("The model failed on a meme", exc_info=error)
    return "The model failed on this meme. The server's log has the details."


def try_out(workspace: Workspace, version: Version) -> None:
    """Score a harmless meme that no cache holds. It raises if the version cannot run at all."""
    with suppress(MissingRegions):
        if version.folder:
            probe = MemeInput(uuid4().hex, None, partial(Image.new, "RGB", (8, 8)), transient=True)
            scorer_for(workspace, version).score([probe])


def _compute(
    workspace: Workspace, version: Version, memes: Sequence[Meme]
) -> tuple[dict[int, Score], dict[int, bytes]]:
    keys = [meme.key for meme in memes]
    with workspace.read() as db:
        known = db.scalars(select(Prediction).join(Meme, current(Prediction, version.key)).where(Meme.key.in_(keys)))
        scores = {each.meme_key: Score(each.proba, each.members, each.category) for each in known}
    new = {meme.key: model_input(workspace, meme) for meme in memes if meme.key not in scores}
    if not new or version.folder is None:
        return scores, {}
    scorer, inputs = scorer_for(workspace, version), list(new.values())
    scores |= zip(new, scorer.score(inputs), strict=True)
    if scorer.manifest.needs_regions:
        return scores, {}
    return scores, {key: row.astype("float16").tobytes() for key, row in zip(new, scorer.embed(inputs), strict=True)}


def _store(
    workspace: Workspace,
    version: Version,
    memes: Sequence[Meme],
    scores: dict[int, Score],
    vectors: dict[int, bytes],
    cause: str,
) -> dict[int, str]:
    with workspace.write() as db:
        is_active = versions.active(db).key == version.key
        sample_share = settings.stored(db).sample_share
        placed = []
        for read in memes:
            meme = db.get_one(Meme, read.key)
            if meme.revision != read.revision or meme.removed:
                continue  # Changed while the model ran.
            if score := scores.get(meme.key):
                about = {"meme_key": meme.key, "revision": meme.revision, "version_key": version.key}
                db.merge(Prediction(**about, proba=score.proba, members=list(score.members), category=score.category))
            if meme.key in vectors:
                filing.keep(db, meme, vectors[meme.key])
            if is_active:
                meme.scored, meme.score_error = True, None if score else cause
                _place(db, meme, score, version, sample_share)
                placed += [(meme, score)] if score else []
        alert_subscribers(workspace, db, version, placed)
    return {meme.key: cause for meme in memes if meme.key not in scores}


def _place(db: Session, meme: Meme, score: Score | None, version: Version, sample_share: float) -> None:
    meme.score = score.proba if score else None
    meme.margin = abs(score.proba - version.threshold) if score else None
    meme.spread = pstdev(score.members) if score and score.members else None
    reflag(db, meme, version)
    if meme.status == Status.OPEN:
        # Each unflagged meme is drawn on its own, so its chance is known whatever the queue's order.
        in_frame = score is not None and not meme.flagged and meme.round == 0 and sample_share > 0
        meme.sample_probability = sample_share if in_frame else None
        meme.sampled = in_frame and meme.sample_draw < sample_share


def reflag(db: Session, meme: Meme, version: Version) -> None:
    """A meme is flagged if the platform reported it or its score passes the active version's threshold."""
    flagged = meme.reports > 0 or (meme.score is not None and meme.score >= version.threshold)
    if flagged != meme.flagged:
        log.record(db, None, "meme.flagged" if flagged else "meme.unflagged", meme_key=meme.key, version=version.name)
    meme.flagged = flagged
    if flagged and meme.status == Status.OPEN:
        meme.sampled, meme.sample_probability = False, None
