"""Keeping the web process small."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def limit_malloc_arenas() -> None:
    """glibc gives each thread a heap that keeps what it frees. With the search index's threads, that is 200 MB."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 128 * 1024)


@contextmanager
def starting() -> Iterator[None]:
    """Imports make little garbage, and looking for it slows them by a tenth. `started` ends the pause."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def started() -> None:
    gc.freeze()
    gc.enable()
