"""Ways to divide a study's memes: each facet maps its values to the places of their memes."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import select

from memeaudit.db.tables.memes import Meme, MemeSplit
from memeaudit.db.tables.review import Decision
from memeaudit.db.tables.tags import Tag
from memeaudit.formats.tables.rows import as_text
from memeaudit.model.language.detection import language_name
from memeaudit.workflows.audit.study import Cases

Facet = dict[str, np.ndarray]

SOURCE, SPLIT, GROUP, ATTACK = "Source", "Split", "Target group", "Kind of attack"
CONFOUNDER, LENGTH, LANGUAGE, TAG = "Confounder kind", "Caption length", "Language", "Tag"
_BUILT_IN = (SOURCE, SPLIT, GROUP, ATTACK, CONFOUNDER, LENGTH, LANGUAGE, TAG)
_CATEGORIES = {"groups": GROUP, "attacks": ATTACK}
_LENGTHS = {0: "No caption", 5: "1–5 words", 10: "6–10 words", 20: "11–20 words", 40: "21–40 words"}
_MOST_NUMBERS = 10
_LONGEST_VALUE = 80
# A word with its apostrophes, or a symbol beyond Latin-1 and the punctuation blocks, such as an emoji.
_WORD = re.compile(r"\w+(?:'\w+)*|[^\w\s\x00-\xff\u2000-\u206f\ufe0f]")


@lru_cache(maxsize=2)
def facets(cases: Cases) -> dict[str, Facet]:
    """The built-in facets that have values, then one for each imported column."""
    found: dict[str, dict[str, list[int]]] = {name: defaultdict(list) for name in _BUILT_IN}
    for place, name, value in _memberships(cases):
        found.setdefault(name, defaultdict(list))[value[:_LONGEST_VALUE]].append(place)
    return {
        name: _binned(facet) if name not in _BUILT_IN else facet
        for name, values in found.items()
        if (facet := {value: np.unique(places) for value, places in values.items()})
    }


@lru_cache(maxsize=2)
def words(cases: Cases) -> Facet:
    """The words of captions and posts."""
    found = defaultdict(list)
    for place, caption, post in cases.columns(Meme.caption, Meme.post):
        for word in set(_WORD.findall(f"{caption} {post}".lower().replace("’", "'"))):
            found[word].append(place)
    return {word: np.array(places) for word, places in found.items()}


def _memberships(cases: Cases) -> Iterator[tuple[int, str, str]]:
    for place, source, caption, extras, code in cases.columns(Meme.source, Meme.caption, Meme.extras, Meme.language):
        if code:
            yield place, LANGUAGE, language_name(code)
        yield place, SOURCE, source
        length = len(caption.split())
        yield place, LENGTH, next((name for most, name in _LENGTHS.items() if length <= most), "Over 40 words")
        for column, value in extras.items():
            yield from ((place, *cell) for cell in _cells(_CATEGORIES.get(column, f"Column: {column}"), value))
    yield from ((place, SPLIT, name) for place, name in cases.read(select(MemeSplit.meme_key, MemeSplit.name)))
    yield from ((place, TAG, name) for place, name in cases.read(select(Tag.meme_key, Tag.name)))
    decided = select(Meme.key, Decision.groups, Decision.attacks).join(
        Decision, Decision.key == Meme.label_decision_key
    )
    decided = decided.where(cases.evaluated.chosen.condition())
    for place, groups, attacks in cases.read(decided):
        yield from ((place, *cell) for cell in (*_cells(GROUP, groups), *_cells(ATTACK, attacks)))
    paired = set()
    for pair in cases.evaluated.pairs:
        for place in (cases.place_of[pair.hateful_key], cases.place_of[pair.benign_key]):
            paired.add(place)
            yield place, CONFOUNDER, str(pair.kind)
    if paired:
        yield from ((place, CONFOUNDER, "in no pair") for place in range(len(cases.keys)) if place not in paired)


def _cells(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """A list puts a meme in several slices, and an object's fields are columns of their own."""
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _cells(f"{name}.{field}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _cells(name, inner)
    elif text := as_text(value).strip():
        yield name, text


def _binned(facet: Facet) -> Facet:
    """Quarters, for a column of many numbers."""
    numbers = pd.to_numeric(pd.Series(list(facet)), errors="coerce").astype(float)
    if len(facet) <= _MOST_NUMBERS or not all(map(math.isfinite, numbers)):
        return facet
    values, places = np.repeat(numbers.to_numpy(), list(map(len, facet.values()))), np.concatenate(list(facet.values()))
    quarter = np.quantile(values, [0.25, 0.5, 0.75]).searchsorted(values)
    return {
        f"{inside.min():.10g} to {inside.max():.10g}": np.unique(places[quarter == each])
        for each in np.unique(quarter)
        for inside in [values[quarter == each]]
    }
