"""The second opinion's own queue. What remains is read from the database, so a kill loses nothing."""

from collections.abc import Sequence

from sqlalchemy import and_, delete, exists, select
from sqlalchemy.orm import Session

from memeaudit.db import second_opinions
from memeaudit.db.memes import THRESHOLD, nearest_to_threshold, visible
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.review import Lease
from memeaudit.db.tables.second_opinions import SecondOpinion
from memeaudit.db.tables.versions import Version
from memeaudit.formats.errors import InputError
from memeaudit.model.api.inputs import Score
from memeaudit.model.external.errors import CallFailed
from memeaudit.model.external.prompts import is_answered
from memeaudit.workflows.errors import NotFound
from memeaudit.workflows.models import external, versions
from memeaudit.workflows.models.loading import whole_input
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.rules import coverage
from memeaudit.workflows.second_opinion import choice
from memeaudit.workflows.workspace import Workspace

SLICE = 8
# A score this close to the threshold is uncertain.
UNCERTAIN_WITHIN = 0.1


def ask_slice(workspace: Workspace, *, limit: int = SLICE) -> int:
    """Returns how many memes it dealt with."""
    with workspace.read() as db:
        version = choice.chosen(db)
        if version is None or version.key == versions.active(db).key:
            return 0
        memes = _next_memes(db, limit)
    if memes:
        _store(workspace, version, memes, _ask(workspace, version, memes))
    return len(memes)


def ask_all(workspace: Workspace, user: Person, *, on_progress: OnProgress = silent) -> int:
    """Do the worker's part now, and try again the memes that got no answer."""
    require(user, Permission.TRAIN)
    choice.follow_policy(workspace)
    with workspace.write() as db:
        db.execute(delete(SecondOpinion).where(SecondOpinion.proba.is_(None)))
    done = 0
    while count := ask_slice(workspace):
        done += count
        on_progress("Asking for second opinions", done, 0)
    return done


def _next_memes(db: Session, limit: int) -> Sequence[Meme]:
    """People's cards first. Then the flagged (the unread are among them), the uncertain, and the unscored."""
    unasked = and_(Meme.status == Status.OPEN, visible(), Meme.scored, ~exists().where(second_opinions.current()))
    waiting = select(Meme).where(unasked)
    uncertain = Meme.score.between(THRESHOLD - UNCERTAIN_WITHIN, THRESHOLD + UNCERTAIN_WITHIN)
    in_doubt = Meme.flagged | uncertain | Meme.score.is_(None)
    queries = (
        waiting.where(Meme.key.in_(select(Lease.meme_key)), in_doubt),
        waiting.where(Meme.flagged).order_by(Meme.score.desc().nulls_last()),
        nearest_to_threshold(limit, unasked, uncertain),
        waiting.where(~Meme.flagged, Meme.score.is_(None)),
    )
    return next(filter(None, (db.scalars(query.limit(limit)).all() for query in queries)), [])


def _ask(workspace: Workspace, version: Version, memes: Sequence[Meme]) -> Sequence[Score | str]:
    """Each meme's score, or why it has none."""
    try:
        inputs = [whole_input(workspace, meme) for meme in memes]
        model = external.model_of(workspace, version)
        return external.predict(model, inputs, threshold=version.threshold, all_reasons=True)
    except (CallFailed, InputError, NotFound) as error:
        if len(memes) == 1:
            return [str(error)]
    return [result for meme in memes for result in _ask(workspace, version, [meme])]


def _store(workspace: Workspace, version: Version, memes: Sequence[Meme], results: Sequence[Score | str]) -> None:
    with workspace.write() as db:
        if (still := choice.chosen(db)) is None or still.key != version.key:
            return
        for meme, result in zip(memes, results, strict=True):
            if db.get_one(Meme, meme.key).removed:
                continue
            row = SecondOpinion(meme_key=meme.key, revision=meme.revision, version_key=version.key)
            row.proba, row.reason, row.caveat = _columns(result)
            db.merge(row)


def _columns(result: Score | str) -> tuple[float | None, str | None, str | None]:
    if isinstance(result, str):
        return None, None, result
    if not is_answered(result.unread):
        return None, None, f"No verdict on {coverage.in_words(result.unread)}."
    return (
        result.proba,
        result.reason,
        f"It does not cover {coverage.in_words(result.unread)}." if result.unread else None,
    )
