"""What remains to do for each step, and which memes come first. It is read from the database, so a kill loses none.

A `worker` claims the memes of its slice. A command, which passes none, does not.
"""

import math
from collections import Counter
from datetime import timedelta

from sqlalchemy import ColumnElement, Select, exists, func, select

from memeaudit.db.memes import current, visible
from memeaudit.db.tables.base import now
from memeaudit.db.tables.claims import Work
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.readings import REPORTED, PictureReading
from memeaudit.db.tables.review import Decision, Lease
from memeaudit.db.tables.versions import Explanation
from memeaudit.model.api.contract import Ability
from memeaudit.workflows.models import versions
from memeaudit.workflows.pipeline import claims, reading, runner
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.review import queue
from memeaudit.workflows.rules import flags
from memeaudit.workflows.second_opinion import choice
from memeaudit.workflows.similar import vector_store
from memeaudit.workflows.workspace import Workspace

EXPLAINED_AHEAD = 200
# A person's pace is taken over the time of so many explanations.
_PACE_WINDOW = 4
CRASH_CAUSE = "The model crashed on this meme each time that it tried."
UNINDEXED = select(Meme).where(~Meme.indexed).order_by(Meme.key)


def count_unindexed(workspace: Workspace) -> int:
    with workspace.read() as db:
        return db.scalar(select(func.count()).where(~Meme.indexed)) or 0


def index_slice(workspace: Workspace, *, limit: int, worker: str | None = None) -> int:
    """Like the other slices, it returns how many memes it dealt with."""
    with claims.taken(workspace, worker, Work.INDEX, UNINDEXED.limit(limit)) as memes:
        if memes:
            runner.index_memes(workspace, memes)
    return len(memes)


def score_slice(workspace: Workspace, *, limit: int = runner.BATCH, worker: str | None = None) -> int:
    """With the active version: people's cards first, then reported memes, then the other undecided ones."""
    waiting = _unscored(worker).limit(limit)
    undecided = waiting.where(Meme.status == Status.OPEN)
    return _score(workspace, worker, _held(waiting), undecided.where(REPORTED), undecided, waiting)


def score_card(workspace: Workspace, *, depth: int, worker: str | None) -> int:
    """Score the next card among the first `depth` of anybody's leased batch."""
    return _score(workspace, worker, _held(_unscored(worker), Lease.position < depth).limit(1))


def score_reported(workspace: Workspace, *, worker: str | None) -> int:
    return _score(workspace, worker, _unscored(worker).where(Meme.status == Status.OPEN, REPORTED).limit(1))


def _unscored(worker: str | None) -> Select[Meme]:
    """A worker only begins a long file when it scores, and leaves the rest of it to `read_slice`."""
    half_read = exists(reading.HALF_READ_FILES.where(PictureReading.sha256 == Meme.picture_sha256))
    return select(Meme).where(~Meme.scored, visible(), *([~half_read] if worker else []))


def _held(memes: Select[Meme], *leases: ColumnElement[bool]) -> Select[Meme]:
    turn = select(func.min(Lease.position)).where(Lease.meme_key == Meme.key).scalar_subquery()
    return memes.where(Meme.key.in_(select(Lease.meme_key).where(*leases))).order_by(turn)


def read_slice(workspace: Workspace, *, worker: str | None) -> int:
    """Read one more part of one long file, and score its meme after the last. The files take turns by chance."""
    begun = select(Meme).where(Meme.picture_sha256.in_(reading.HALF_READ_FILES), ~Meme.scored, visible())
    return _score(workspace, worker, begun.order_by(REPORTED.desc(), func.random()).limit(1))


def _score(workspace: Workspace, worker: str | None, *queries: Select[Meme]) -> int:
    with claims.taken(workspace, worker, Work.SCORE, *queries) as memes:
        if memes:
            runner.score_memes(workspace, versions.find(workspace), memes, in_parts=bool(worker))
    return len(memes)


def embed_slice(workspace: Workspace, *, limit: int = runner.BATCH, worker: str | None = None) -> int:
    """After scoring, which has read the memes and has mostly left their features in the cache."""
    waiting = select(Meme).where(~Meme.embedded, Meme.scored, visible()).order_by(Meme.key)
    with claims.taken(workspace, worker, Work.EMBED, waiting.limit(limit)) as memes:
        if memes:
            runner.embed_memes(workspace, memes)
    return len(memes)


def explain_next(workspace: Workspace, *, ahead: int, worker: str | None = None) -> bool:
    """Explain one meme that a person holds, or else one of the first `ahead` in the queue. False if none needs it."""
    waiting = (Meme.status == Status.OPEN) & visible()
    sample = select(Meme.key).where(waiting, Meme.sampled).order_by(Meme.sample_draw).limit(ahead // 4)
    with workspace.read() as db:
        held = db.scalars(select(Lease.meme_key).where(Lease.expires_at > now()).order_by(Lease.position))
        keys = [*held, *queue.first_keys(db, ahead, waiting), *db.scalars(sample)]
    return _explain_first(workspace, keys, worker)


def explain_card(workspace: Workspace, *, depth: int, worker: str | None, takes_seconds: float = 0) -> bool:
    """Explain one of anybody's next `depth` cards, but none that a quick person will reach before that is done."""
    lately = Decision.created_at > now() - timedelta(seconds=_PACE_WINDOW * takes_seconds)
    with workspace.read() as db:
        decided = Counter(db.scalars(select(Decision.user_key).where(lately)))
        leases = db.scalars(select(Lease).where(Lease.expires_at > now())).all()
    # One decision sets no pace. After two, the next may come at any moment, so one more card counts as reached.
    reached = Counter({user: 1 + math.ceil(count / _PACE_WINDOW) for user, count in decided.items() if count > 1})
    turns = sorted(
        (lease.position - reached[lease.user_key], lease.meme_key)
        for lease in leases
        if reached[lease.user_key] <= lease.position < max(depth, reached[lease.user_key] + 1)
    )
    return _explain_first(workspace, [key for _, key in turns], worker)


def _explain_first(workspace: Workspace, keys: list[int], worker: str | None) -> bool:
    if not keys:
        return False
    with workspace.read() as db:
        version = versions.active(db)
        unexplained = select(Meme).where(
            Meme.key.in_(keys),
            Meme.scored,
            Meme.score_error.is_(None),
            visible(),
            ~exists().where(current(Explanation, version.key)),
            claims.free_for(worker, Work.EXPLAIN),
        )
        meme = min(db.scalars(unexplained), key=lambda each: keys.index(each.key), default=None)
    if meme is None or not version.can(Ability.NEW_INPUTS):
        return False
    with claims.taken(workspace, worker, Work.EXPLAIN, unexplained.where(Meme.key == meme.key)) as still_free:
        if still_free:
            runner.explain_meme(workspace, version, meme)
    return True


def index_all(workspace: Workspace, *, on_progress: OnProgress = silent) -> None:
    total, done = count_unindexed(workspace), 0
    while count := index_slice(workspace, limit=100):
        done += count
        on_progress("Comparing pictures and captions", done, max(done, total))


def score_all(workspace: Workspace, *, on_progress: OnProgress = silent) -> int:
    """Score and embed all that the active version has not scored, trying again those that failed before."""
    choice.follow_policy(workspace)
    with workspace.write() as db:
        flags.place_again(db, Meme.score_error.is_not(None))
        total = db.scalar(select(func.count()).where(~Meme.scored, visible())) or 0
    done = 0
    while count := score_slice(workspace):
        done += count
        on_progress("Scoring", done, max(done, total))
    while embed_slice(workspace):
        on_progress("Preparing the search", 0, 0)
    vector_store.catch_up(workspace, on_progress=on_progress)
    return done


def recover_from_crashes(workspace: Workspace) -> None:
    """Free what dead workers held, and set aside each meme that has ended a worker time and again."""
    claims.free_abandoned(workspace)
    with workspace.read() as db:
        if not db.execute(claims.HOPELESS).first():
            return
    with workspace.write() as db:
        for claim, meme in db.execute(claims.HOPELESS).all():
            runner.set_aside(db, claim.work, meme, CRASH_CAUSE)
            db.delete(claim)
