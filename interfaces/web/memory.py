"""Keeping the web process small."""

import ctypes
import platform

_M_ARENA_MAX = -8


def share_heaps() -> None:
    """glibc gives each thread a heap that keeps what it frees. With the search index's threads, that was 180 MB."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)
