"""The score step: a version's predictions for memes that have been read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from memeaudit.db.memes import current
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Explanation, Prediction, Version
from memeaudit.model.api.inputs import Score
from memeaudit.model.language.detection import language_of
from memeaudit.workflows.models import external, versions
from memeaudit.workflows.models.loading import StoredPredictions, model_of, whole_input
from memeaudit.workflows.rules import flags
from memeaudit.workflows.workspace import Workspace


def predict(workspace: Workspace, version: Version, memes: Sequence[Meme]) -> dict[int, Score]:
    """By key. The model runs only on the memes that it has not scored before."""
    inputs = {meme.key: whole_input(workspace, meme) for meme in memes}
    stored = StoredPredictions(workspace, version).find(list(inputs.values()))
    scores = {key: score for key, score in zip(inputs, stored, strict=True) if score}
    if new := [key for key in inputs if key not in scores]:
        model = model_of(workspace, version)
        run = partial(external.predict, model, threshold=version.threshold) if version.is_external else model.predict
        scores |= zip(new, run([inputs[key] for key in new]), strict=True)
    return scores


def languages(memes: Iterable[Meme], scores: Mapping[int, Score]) -> dict[int, str | None]:
    """For `store`. Telling a language is too slow for the write lock."""
    scored = (meme for meme in memes if meme.key in scores)
    return {meme.key: language_of(f"{meme.caption} {meme.post} {scores[meme.key].printed or ''}") for meme in scored}


def store(
    db: Session,
    version: Version,
    memes: Collection[Meme],
    results: Mapping[int, Score | str],
    languages: Mapping[int, str | None],
) -> list[tuple[Meme, Score]]:
    """`results` holds each meme's score, or why it has none. Returns those that took their place in the queue."""
    active, placed = versions.active(db), []  # Its threshold may have changed while the model ran.
    is_active = active.key == version.key
    query = select(Meme, Prediction).outerjoin(Prediction, current(Prediction, version.key))
    stored = {row.Meme.key: row for row in db.execute(query.where(Meme.key.in_([read.key for read in memes])))}
    db.autoflush = False  # Or reading a setting would write the slice in several parts.
    for read in memes:
        (meme, earlier), result = stored[read.key], results[read.key]
        if meme.revision != read.revision or meme.removed:
            continue  # Changed while the model ran.
        if isinstance(result, Score):
            about = {"meme_key": meme.key, "revision": meme.revision, "version_key": version.key}
            if earlier and earlier.proba != result.proba:
                db.execute(delete(Explanation).filter_by(**about))
            (db.merge if earlier else db.add)(Prediction(**about, **asdict(result)))
            meme.language = languages[meme.key]
            placed.append((meme, result))
        if is_active:
            flags.place(db, meme, active, result)
            if version.is_external and isinstance(result, str):
                meme.unread = [external.FAILED]  # Or making the model hang would be a way past it.
                flags.reflag(db, meme, active)
    db.autoflush = True
    return placed if is_active else []
