"""Answers that take long in a large workspace, such as totals. They are reused, and renewed in the background."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from cachetools import TLRUCache
from sqlalchemy import func, select

from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.workspace import Workspace

# Up to this many memes, every answer is worked out when it is asked for.
SMALL_WORKSPACE = 5_000
# An answer is reused for this many times as long as it took, which bounds its share of a core.
REUSE = 20
_FORGOTTEN_AFTER_SECONDS = 120
_ROUGH_SECONDS = 0.001


@dataclass
class _Kept:
    answer: Any
    seconds: float
    at: float
    renewing: bool = False


class RefreshingCache:
    """Keeps up to `most` answers. One that last took under `quick` seconds is always worked out anew."""

    def __init__(self, *, quick: float, most: int = 500) -> None:
        self._quick = quick
        self._kept: TLRUCache[Hashable, _Kept] = TLRUCache(
            most, lambda _, kept, at: at + REUSE * kept.seconds + _FORGOTTEN_AFTER_SECONDS
        )
        self._lock, self._one_at_a_time = threading.Lock(), threading.Lock()

    def __call__[Answer](
        self,
        workspace: Workspace,
        question: Hashable,
        work_out: Callable[[], Answer],
        at_first: Callable[[], Answer | None] = lambda: None,
    ) -> Answer:
        """`at_first` may give a rough answer quickly, which serves until the first renewal."""
        key = (workspace, question)
        with self._lock:
            kept = self._kept.get(key)
            if kept and kept.seconds >= self._quick:
                if time.monotonic() > kept.at + REUSE * kept.seconds and not kept.renewing:
                    kept.renewing = True
                    threading.Thread(target=self._renew, args=(key, work_out), daemon=True).start()
                return kept.answer
        if kept is None and last_key(workspace) <= SMALL_WORKSPACE:
            return work_out()
        if kept or (rough := at_first()) is None:
            return self._keep(key, work_out)
        with self._lock:
            self._kept[key] = _Kept(rough, max(self._quick, _ROUGH_SECONDS), time.monotonic())
        return rough

    def _keep[Answer](self, key: Hashable, work_out: Callable[[], Answer]) -> Answer:
        start = time.monotonic()
        answer = work_out()
        with self._lock:
            self._kept[key] = _Kept(answer, time.monotonic() - start, time.monotonic())
        return answer

    def _renew(self, key: Hashable, work_out: Callable[[], object]) -> None:
        try:
            with self._one_at_a_time:
                self._keep(key, work_out)
        except Exception:
            # The next to ask works it out, and so gets the error.
            with self._lock:
                self._kept.pop(key, None)


def last_key(workspace: Workspace) -> int:
    """About how many memes there are, without counting them."""
    with workspace.read() as db:
        return db.scalar(select(func.max(Meme.key))) or 0
