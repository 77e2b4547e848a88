"""Taking memes through the steps in order. A meme that fails in a step is set aside, and the others go on."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from memeaudit.db.memes import current, visible
from memeaudit.db.tables.claims import Work
from memeaudit.db.tables.memes import CaptionOrigin, Meme, Picture
from memeaudit.db.tables.versions import Prediction, Version
from memeaudit.formats.errors import InputError
from memeaudit.model.api.contract import Ability
from memeaudit.model.api.inputs import MemeInput, Score
from memeaudit.model.errors import MissingRegions
from memeaudit.workflows.alerts.subscriptions import alert_subscribers
from memeaudit.workflows.errors import USER_ERRORS, NotFound
from memeaudit.workflows.models import versions
from memeaudit.workflows.models.loading import smoke_test, whole_input
from memeaudit.workflows.pipeline import embedding, explaining, indexing, reading, scoring
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.rules import coverage, flags
from memeaudit.workflows.workspace import Workspace

BATCH = 32
# What can be wrong with one meme, as opposed to the model or the workspace.
MEME_ERRORS = (MissingRegions, InputError, NotFound)

logger = logging.getLogger(__name__)


def classify_error(error: Exception, probe: Callable[[], object]) -> str:
    """Why a step failed on a meme, in words. Raises if the fault lies elsewhere, as it does if `probe` fails too."""
    if isinstance(error, MEME_ERRORS):
        return str(error)
    if isinstance(error, (*USER_ERRORS, OSError, SQLAlchemyError)):
        raise error
    probe()
    logger.error("A step failed on a meme", exc_info=error)
    return "The model failed on this meme. The server's log has the details."


def _isolating_failures(
    step: Callable[[Sequence[Meme]], object], memes: Sequence[Meme], probe: Callable[[], object] = lambda: None
) -> dict[int, str]:
    """Run a step on all memes, and on each alone if that fails. Returns the cause for each that fails alone."""
    try:
        step(memes)
    except Exception as error:
        if len(memes) == 1:
            return {memes[0].key: classify_error(error, probe)}
        return {key: cause for meme in memes for key, cause in _isolating_failures(step, [meme], probe).items()}
    return {}


def set_aside(db: Session, work: Work, meme: Meme, cause: str) -> None:
    """Count a step as done for a meme that cannot pass it."""
    if work is Work.SCORE:
        flags.place(db, meme, versions.active(db), cause)
    elif work is Work.EXPLAIN:
        explaining.store(db, versions.active(db), meme, cause)
    else:
        setattr(meme, "indexed" if work is Work.INDEX else "embedded", True)


def _set_aside_all(workspace: Workspace, work: Work, causes: dict[int, str]) -> None:
    for key, cause in causes.items():
        with workspace.write() as db:
            set_aside(db, work, db.get_one(Meme, key), cause)


def read_captions(workspace: Workspace, among: ColumnElement[bool], on_progress: OnProgress) -> int:
    """Returns how many were missing. Scoring meets any fault again, and shows it on the meme."""
    with workspace.read() as db:
        memes = db.scalars(select(Meme).where(among, reading.UNREAD, visible())).all()
    for done, meme in enumerate(memes, start=1):
        _isolating_failures(lambda some: reading.run_ocr(workspace, some[0].key), [meme])
        on_progress("Reading captions", done, len(memes))
    return len(memes)


def index_memes(workspace: Workspace, memes: Sequence[Meme]) -> None:
    _set_aside_all(workspace, Work.INDEX, _isolating_failures(partial(indexing.index_memes, workspace), memes))


def embed_memes(workspace: Workspace, memes: Sequence[Meme]) -> None:
    causes = _isolating_failures(
        partial(embedding.embed_memes, workspace), memes, lambda: embedding.embedder(workspace).embed_query("a test")
    )
    _set_aside_all(workspace, Work.EMBED, causes)


def score_memes(
    workspace: Workspace, version: Version, memes: Sequence[Meme], *, in_parts: bool = False
) -> dict[int, str]:
    """Read and score memes, and alert those who wait for such scores. Returns the cause for each that got none.

    With `in_parts`, a long file is read only one part further, and its meme stays unscored until the last.
    """
    as_read = {meme.key: meme for meme in memes}
    scores: dict[int, Score] = {}
    causes: dict[int, str] = {}

    def read(some: Sequence[Meme]) -> None:
        (meme,) = some
        if not (finished := (reading.read_a_part if in_parts else reading.run_ocr)(workspace, meme.key)):
            del as_read[meme.key]
        elif meme.caption_origin == CaptionOrigin.PENDING:
            as_read[meme.key] = finished

    def score(some: Sequence[Meme]) -> None:
        scores.update(scoring.predict(workspace, version, some))

    with workspace.read() as db:
        to_read = {meme.key for meme in memes if coverage.needs_its_print_read(db, meme)}
    for meme in memes:
        # Imported predictions stay what they are, whatever the print says.
        wanted = version.can(Ability.NEW_INPUTS) and meme.key in to_read
        if wanted or meme.caption_origin == CaptionOrigin.PENDING:
            causes |= _isolating_failures(read, [meme])
    if ready := [meme for key, meme in as_read.items() if key not in causes]:
        causes |= _isolating_failures(score, ready, partial(smoke_test, workspace, version))
    languages = scoring.languages(as_read.values(), scores)
    with workspace.write() as db:
        placed = scoring.store(db, version, as_read.values(), {**scores, **causes}, languages)
        alert_subscribers(workspace, db, version, placed)
    return causes


def score_missing(
    workspace: Workspace, version: Version, keys: Sequence[int], on_progress: OnProgress = silent
) -> dict[int, str]:
    """Give any version's predictions to those of these memes that lack one. The result is as for `score_memes`."""
    lacking = select(Meme).where(visible(), ~exists().where(current(Prediction, version.key)))
    causes: dict[int, str] = {}
    for start in range(0, len(keys), BATCH):
        on_progress(f"Scoring with {version.name}", start, len(keys))
        with workspace.read() as db:
            memes = db.scalars(lacking.where(Meme.key.in_(keys[start : start + BATCH]))).all()
        causes |= score_memes(workspace, version, memes) if memes else {}
    return causes


def input_with_boxes(workspace: Workspace, meme_key: int) -> tuple[Meme, MemeInput]:
    """A meme's model input with the boxes of its printed caption, which are read now if nobody has yet."""
    its_boxes = select(Picture.text_boxes).join(Meme).where(Meme.key == meme_key)
    with workspace.read() as db:
        meme, boxes = db.get_one(Meme, meme_key), db.scalar(its_boxes)
        wanted = boxes is None or coverage.needs_its_print_read(db, meme)
    if wanted:
        meme = reading.run_ocr(workspace, meme_key)
        with workspace.read() as db:
            boxes = db.scalar(its_boxes)
    return meme, whole_input(workspace, meme, text_boxes=boxes or ())


def explain_meme(workspace: Workspace, version: Version, meme: Meme) -> dict[str, Any] | str:
    """Read, score and explain a meme. Stores and returns the explanation, or why there is none."""
    result: dict[str, Any] | str
    try:
        meme, content = input_with_boxes(workspace, meme.key)
        score_missing(workspace, version, [meme.key])
        result = explaining.of_a_copy(workspace, version, meme) or explaining.attribute(workspace, version, content)
    except Exception as error:
        result = classify_error(error, partial(smoke_test, workspace, version))
    with workspace.write() as db:
        explaining.store(db, version, meme, result)
    return result
