"""Reading the captions that imported memes came without."""

from collections.abc import Collection
from contextlib import suppress

from sqlalchemy import select

from db.memes import visible
from db.tables.memes import CaptionOrigin, Meme
from workflows import scoring
from workflows.progress import OnProgress
from workflows.workspace import Workspace

_STAGE = "Reading captions"


def read_missing_captions(workspace: Workspace, sources: Collection[str], on_progress: OnProgress) -> int:
    """Returns how many were missing. The worker may read some of them at the same time."""
    missing = select(Meme.key).where(Meme.source.in_(sources), Meme.caption_origin == CaptionOrigin.PENDING, visible())
    with workspace.read() as db:
        keys = db.scalars(missing).all()
    for done, key in enumerate(keys, start=1):
        # Scoring meets the same fault again, and shows it on the meme.
        with suppress(*scoring.MEME_ERRORS):
            scoring.read_print(workspace, key)
        on_progress(_STAGE, done, len(keys))
    return len(keys)
