"""The words that cleaning knows, and the libraries of the `language` extra."""

import importlib
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from memeaudit.model.errors import ModelError

ASSETS = Path(__file__).resolve().parents[2] / "assets" / "language"
_LIBRARIES = ("emoji", "symspellpy", "textblob", "vaderSentiment")
# As common as "idiot", so that a hashtag is split around an abusive word and not through it.
_ABUSIVE_COUNT = 5_000_000


def require_extra() -> None:
    """Imports nothing, so that a page may ask."""
    if not all(map(find_spec, _LIBRARIES)):
        raise ModelError(
            "Text cleaning and entities need an extra. In memeaudit's folder, run: pip install '.[language]'"
        )


@cache
def library(name: str) -> Any:
    require_extra()
    return importlib.import_module(name)


@cache
def abusive_words() -> frozenset[str]:
    """Slurs, coded terms and swear words, with their plurals."""
    listed = (ASSETS / "abusive-words.txt").read_text("utf-8").split()
    return frozenset(listed + [word + ("es" if word.endswith(("s", "ch")) else "s") for word in listed])


@cache
def speller() -> Any:
    """SymSpell, with its English word counts and the abusive words."""
    spelling = library("symspellpy").SymSpell(max_dictionary_edit_distance=1)
    spelling.load_dictionary(str(files("symspellpy") / "frequency_dictionary_en_82_765.txt"), 0, 1, encoding="utf-8")
    for word in sorted(abusive_words()):
        spelling.create_dictionary_entry(word, _ABUSIVE_COUNT)
    return spelling


def count_of(word: str) -> int:
    return int(speller().words.get(word, 0))


def is_known(word: str) -> bool:
    """The tagger's lexicon adds names and American spellings."""
    tagged = library("textblob.en").lexicon
    return bool(count_of(word)) or word in tagged or word.title() in tagged
