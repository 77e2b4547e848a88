"""Categories: what kind of hate a meme is, given that it is hateful. Free of torch."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from memeaudit.model.errors import ModelError

NOT_HATEFUL = "not hateful"
MIN_PER_CATEGORY = 3
MOST_CATEGORIES = 40


def learnable(named: Iterable[Collection[str]]) -> list[str]:
    """The commonest of the categories that are named often enough, in alphabetical order."""
    counts = Counter(name for names in named for name in set(names))
    common = sorted(counts, key=lambda name: (-counts[name], name))[:MOST_CATEGORIES]
    return sorted(name for name in common if counts[name] >= MIN_PER_CATEGORY)


def check_categories(named: Iterable[Collection[str]], column: str, holders: str = "hateful memes") -> list[str]:
    if len(found := learnable(named)) < 2:
        raise ModelError(
            f"Learning {column!r} needs two categories with at least {MIN_PER_CATEGORY} {holders} each. "
            f"There is {f'only {found[0]!r}' if found else 'none'}."
        )
    return found


def targets_of(named: Sequence[Collection[str]], categories: Sequence[str]) -> np.ndarray:
    """(memes, categories). A meme's categories share 1 evenly; the row of a meme with none is all 0."""
    chosen = np.array([[name in names for name in categories] for names in named], dtype=float)
    return chosen / chosen.sum(axis=1, keepdims=True).clip(min=1)


def classes_of(
    labels: Sequence[int], named: Sequence[Sequence[str]], flagged: Sequence[bool], suggested: Sequence[str]
) -> tuple[list[int], list[str], list[str]]:
    """The multi-class task: the positions of the memes that count, their true classes and the predicted ones.

    A meme that is not flagged is predicted NOT_HATEFUL. A hateful one with no category does not count, and for one with
    several, any of them is right.
    """
    counted = [i for i, label in enumerate(labels) if named[i] or not label]
    predicted = [suggested[i] if flagged[i] else NOT_HATEFUL for i in counted]
    right = [named[i] if labels[i] else [NOT_HATEFUL] for i in counted]
    true = [guess if guess in names else names[0] for guess, names in zip(predicted, right, strict=True)]
    return counted, true, predicted
