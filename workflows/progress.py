"""How long work reports on itself."""

from collections.abc import Callable

# Called with the stage in words, the steps done and the steps in all (0 if unknown). It may raise to cancel.
OnProgress = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    """Report to nobody."""
