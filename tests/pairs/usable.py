from sqlalchemy import select

from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.datasets.groups import MatchGraph
from memeaudit.workflows.datasets.snapshots import label_view


def usable(workspace, labels="current"):
    """The pairs that training and evaluation may use."""
    with workspace.read() as db:
        view = label_view(db, labels)
        labelled = select(Meme.key, view.label).where(visible(), view.label.is_not(None))
        return MatchGraph(db, view).pairs(dict(db.execute(labelled).all()))
