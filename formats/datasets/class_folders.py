"""Folders whose names give their pictures a label."""

import posixpath
from collections.abc import Iterable, Mapping

from memeaudit.formats.datasets.columns import is_label, is_verdict_word, parse_label


def class_folders(names: Iterable[str], labels: Mapping[str, int | None]) -> set[str]:
    """The names of the folders, at any depth, that are classes. `labels` holds a person's own words."""
    parents = {posixpath.dirname(name) for name in names}
    folders = {part for parent in parents for part in parent.split("/") if part}
    classes = {name for name in folders if is_label(name, labels)}
    # Among folders 0, 1, 2 or a, b, ... n, these are parts of a collection and not classes.
    short = {name for name in folders if name.isdecimal() or len(name) == 1}
    if not short <= classes or {parse_label(name, labels) for name in short} != {0, 1}:
        classes -= {name for name in short if name not in labels}
    is_sure = (
        {parse_label(name, labels) for name in classes} == {0, 1}
        or any(is_verdict_word(name) or name in labels for name in classes)
        or {posixpath.basename(parent) for parent in parents} <= classes
    )
    return classes if is_sure else set()


def class_of(name: str, classes: set[str]) -> str | None:
    """The nearest of the picture's folders that is a class."""
    return next((part for part in reversed(name.split("/")[:-1]) if part in classes), None)
