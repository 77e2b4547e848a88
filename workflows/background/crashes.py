"""Setting aside a meme that ends the worker's process each time, so that the others get their turn."""

from sqlalchemy import exists, select

from db.tables.claims import Claim, Work
from db.tables.memes import Meme
from db.tables.versions import Explanation
from workflows import versions
from workflows.workspace import Workspace

# Once in company, when any meme or a restart may be the cause, and twice alone.
MOST_CRASHES = 3
CAUSE = "The model crashed on this meme each time that it tried."


def any_suspects(workspace: Workspace) -> bool:
    with workspace.read() as db:
        return bool(db.scalar(select(exists().where(Claim.worker.is_(None), Claim.work != Work.INDEX))))


def set_aside(workspace: Workspace) -> None:
    hopeless = select(Claim, Meme).join(Meme).where(Claim.crashes >= MOST_CRASHES)
    with workspace.read() as db:
        if not db.execute(hopeless).first():
            return
    with workspace.write() as db:
        for claim, meme in db.execute(hopeless).all():
            match claim.work:
                case Work.INDEX:
                    meme.indexed = True
                case Work.SCORE:
                    meme.scored, meme.score_error = True, CAUSE
                    meme.score = meme.margin = meme.spread = None
                case Work.EXPLAIN:
                    about = {"meme_key": meme.key, "revision": meme.revision, "version_key": versions.active(db).key}
                    db.merge(Explanation(**about, content=None, error=CAUSE))
            db.delete(claim)
