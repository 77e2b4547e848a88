"""Keeping the search indexes up to date. It has a thread of its own in the worker, as training one takes a minute."""

import logging
import threading
import time

from filelock import Timeout

from workflows.similar import filing
from workflows.team import erasure
from workflows.workspace import Workspace

_PAUSE_SECONDS = 5
_RETRY_SECONDS = 60
logger = logging.getLogger(__name__)


def start(workspace: Workspace) -> None:
    threading.Thread(target=_keep_up, args=(workspace,), name="upkeep", daemon=True).start()


def _keep_up(workspace: Workspace) -> None:
    while True:
        try:
            with filing.lock(workspace).acquire(timeout=0):
                erasure.purge_copies(workspace)
                filing.catch_up(workspace)
        except Timeout:
            pass  # Another worker, or an erasure, is at it.
        except Exception:
            logger.exception("The search index cannot be kept up. If it is damaged, run `memeaudit disk rebuild-index`")
            time.sleep(_RETRY_SECONDS)
        time.sleep(_PAUSE_SECONDS)
