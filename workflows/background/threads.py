"""For the worker's threads, which must outlive any one failure."""

import logging
import time
from collections.abc import Callable

logger = logging.getLogger(__name__)


def repeat(step: Callable[[], bool | None], *, pause: float = 0) -> None:
    """Run `step` for as long as it has more to do."""
    try:
        while step():
            time.sleep(pause)
    except Exception:
        logger.exception("Sending events or alerts failed")
        time.sleep(5)
