"""The worker's bulk work, done here and now, for a command or a script."""

from memeaudit.workflows.known_memes import matching as known_memes
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.priority import learning
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.signals import matching
from memeaudit.workflows.workspace import Workspace


def catch_up(workspace: Workspace, on_progress: OnProgress = silent) -> int:
    """Returns how many memes it tried to score."""
    backlog.index_all(workspace, on_progress=on_progress)
    tried = backlog.score_all(workspace, on_progress=on_progress)
    # Reading a caption makes a new revision, which may turn out to be a repost.
    backlog.index_all(workspace, on_progress=on_progress)
    known_memes.catch_up(workspace, on_progress=on_progress)
    on_progress("Matching signals, and learning from decisions", 0, 0)
    matching.catch_up(workspace)
    learning.catch_up(workspace)
    return tried
