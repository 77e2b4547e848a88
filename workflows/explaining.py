"""Explaining predictions: ahead of the queue, and on demand."""

from typing import Any

from sqlalchemy import exists, select

from db.memes import current, visible
from db.tables.base import now
from db.tables.memes import Meme, Picture, Status
from db.tables.review import Lease
from db.tables.versions import Explanation, Version
from model.explanation import DEFAULT_METHOD
from model.inputs import MemeInput
from workflows import memes, scoring, versions
from workflows.background import claims, jobs
from workflows.errors import Refusal
from workflows.permissions import Person
from workflows.review import queue
from workflows.workspace import Workspace

AHEAD = 200


def input_with_boxes(workspace: Workspace, meme_key: int) -> tuple[Meme, MemeInput]:
    """A meme's model input with the boxes of its printed caption, which are read now if nobody has yet."""
    meme = scoring.read_print(workspace, meme_key)
    with workspace.read() as db:
        boxes = db.scalar(select(Picture.text_boxes).where(Picture.sha256 == meme.picture_sha256))
    return meme, scoring.model_input(workspace, meme, text_boxes=boxes or ())


def explain(
    workspace: Workspace, user: Person, meme_key: int, *, version_name: str | None = None, method: str = DEFAULT_METHOD
) -> dict[str, Any]:
    """The explanation of a meme's prediction. Only the default method's is stored. This may import torch."""
    with workspace.read() as db:
        version = versions.named(db, version_name)
        meme = memes.get(db, user, meme_key)
        stored = db.get(Explanation, (meme.key, meme.revision, version.key))
    if method != DEFAULT_METHOD:
        return attribute(workspace, version, input_with_boxes(workspace, meme.key)[1], method=method)
    if stored is None or stored.content is None:
        stored = _compute(workspace, version, meme)
    if stored.content is None:
        raise Refusal(stored.error)
    return stored.content


def attribute(
    workspace: Workspace, version: Version, model_input: MemeInput, *, method: str = DEFAULT_METHOD
) -> dict[str, Any]:
    """Explain any input, stored or not. This imports torch."""
    from model import attribution

    return attribution.explain(scoring.scorer_for(workspace, version), model_input, method=method).as_dict()


def explain_job(context: jobs.JobContext, meme_key: int, version_name: str | None, method: str) -> dict[str, Any]:
    return explain(context.workspace, context.user, meme_key, version_name=version_name, method=method)


def request(
    workspace: Workspace, user: Person, meme_key: int, *, version_name: str | None = None, method: str = DEFAULT_METHOD
) -> int:
    """Have the worker explain a meme next. Returns the key of the job, whose result is the explanation."""
    asked: dict[str, Any] = {"meme_key": meme_key, "version_name": version_name, "method": method}
    return jobs.submit(workspace, user, explain_job, title="Explaining", **asked)


def explain_next(workspace: Workspace, *, ahead: int, worker: str | None = None) -> bool:
    """Explain one meme that a person holds, or else one of the first `ahead` in the queue. False if none needs it."""
    waiting = select(Meme.key).where(Meme.status == Status.OPEN, visible())
    head = waiting.order_by(*queue.ORDER_BY[queue.Order.LIKELY_HATEFUL]).limit(ahead)
    sample = waiting.where(Meme.sampled).order_by(Meme.sample_draw).limit(ahead // 4)
    held = select(Lease.meme_key).where(Lease.expires_at > now()).order_by(Lease.position)
    with workspace.read() as db:
        version = versions.active(db)
        keys = [*db.scalars(held), *db.scalars(head), *db.scalars(sample)]
        unexplained = select(Meme).where(
            Meme.key.in_(keys),
            Meme.scored,
            Meme.score_error.is_(None),
            visible(),
            ~exists().where(current(Explanation, version.key)),
            claims.free_for(worker, claims.Work.EXPLAIN),
        )
        meme = min(db.scalars(unexplained), key=lambda each: keys.index(each.key), default=None)
    if meme is None or version.folder is None:
        return False
    with claims.taken(workspace, worker, claims.Work.EXPLAIN, unexplained.where(Meme.key == meme.key)) as still_free:
        if still_free:
            _compute(workspace, version, meme)
    return True


def _compute(workspace: Workspace, version: Version, meme: Meme) -> Explanation:
    explanation = Explanation(meme_key=meme.key, version_key=version.key, content=None, error=None)
    try:
        meme, model_input = input_with_boxes(workspace, meme.key)
        scoring.score_memes(workspace, version, [meme])
        explanation.content = attribute(workspace, version, model_input)
    except Exception as error:
        explanation.error = scoring.blame_the_meme(workspace, version, error)
    explanation.revision = meme.revision
    with workspace.write() as db:
        if not db.get_one(Meme, meme.key).removed:
            db.merge(explanation)
    return explanation
