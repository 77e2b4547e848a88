"""What a score leaves in memory for its explanation. No erasure could find it there, so it expires in minutes."""

import threading
from collections.abc import Hashable
from weakref import WeakSet

from cachetools import TTLCache

_lock = threading.Lock()
_caches: WeakSet[BriefCache] = WeakSet()


class BriefCache[Value]:
    def __init__(self, size: int, *, seconds: float) -> None:
        self.entries: TTLCache[Hashable, Value] = TTLCache(size, seconds)
        with _lock:
            _caches.add(self)

    def get(self, key: Hashable) -> Value | None:
        with _lock:
            return self.entries.get(key)

    def put(self, key: Hashable, value: Value) -> None:
        with _lock:
            self.entries[key] = value


def drop_expired() -> None:
    """A cache that is not used would otherwise hold them for good."""
    with _lock:
        for cache in _caches:
            cache.entries.expire()
