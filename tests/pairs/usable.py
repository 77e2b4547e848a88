from sqlalchemy import select

from db.memes import visible
from db.tables.memes import Meme
from workflows.export.snapshots import label_view
from workflows.retrain.ties import Ties


def usable(workspace, labels="current"):
    """The pairs that training and evaluation may use."""
    with workspace.read() as db:
        view = label_view(db, labels)
        labelled = select(Meme.key, view.label).where(visible(), view.label.is_not(None))
        return Ties(db, view).pairs(dict(db.execute(labelled).all()))
