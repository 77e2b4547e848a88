"""What a table's columns and values mean, by the names that people give them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

from formats.errors import InputError
from formats.tables.rows import as_text, plain_name

# For each thing that a meme has, the plain names of its column, the surest first.
ROLES = {
    "id": "id memeid imageid imgid postid tweetid itemid entryid caseid uid uuid identifier",
    "picture": "img image filename imagename imagepath imgpath imagefile imagefilename imgname imgfile picture "
    "picturepath picturefile photo file filepath path meme imageurl imgurl",
    "text": "text caption memetext textcorrected correctedtext sentence texttranscription transcription imgtext "
    "imagetext ocrtext textocr ocr testcase",
    "label": "label labels goldlabel labelgold hateful ishateful hate ishate class groundtruth gt offensive "
    "harmful choice",
    "split": "split splits setname subset partition set",
    "post": "post posttext tweettext tweet postbody body",
    "link": "link posturl postlink permalink tweeturl url",
    "reports": "reports reportcount numreports nreports numberofreports userreports timesreported reported",
}
_NAMES = {role: names.split() for role, names in ROLES.items()}
_KNOWN = {name for names in _NAMES.values() for name in names} | {"proba", "hatefulid", "benignid"}

_HATEFUL = ("hateful", "hate", "hatespeech", "offensive", "harmful", "misogynous", "toxic", "abusive")
_LABELS: dict[str, int | None] = {
    **dict.fromkeys((*_HATEFUL, "true", "t", "yes", "y"), 1),
    **dict.fromkeys((negation + word for negation in ("not", "non", "no") for word in _HATEFUL), 0),
    **dict.fromkeys(("false", "f", "no", "n", "benign", "harmless", "neutral", "normal"), 0),
    **dict.fromkeys(("na", "nan", "null", "unlabelled", "unlabeled"), None),
}
# -1 is how the Hateful Memes tools and Hugging Face write "no label".
_NUMBERED_LABELS = {"1": 1, "0": 0, "-1": None, "": None, "-": None, "–": None, "—": None}
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:[.,]0+)?(?:[eE]\+?0+)?")

HELD_OUT = "held_out"
_SPLITS = {"training": "train", "valid": "val", "validation": "val", "testing": "test", "testdata": "test"}
_SPLITS |= {f"{hold}{gap}out": HELD_OUT for hold in ("hold", "held") for gap in ("", "-", "_", " ")}
_SPLIT_WORDS = {"train", "val", "dev", "test", "trial", *_SPLITS}
SPLIT_SEPARATOR = "|"


@dataclass(frozen=True)
class TableOptions:
    """What a person says about a table where the guess is wrong."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The column for a role. An empty name means that there is none."""
    labels: Mapping[str, int | None] = field(default_factory=dict)
    encoding: str | None = None

    def __post_init__(self) -> None:
        for role in self.columns.keys() - ROLES.keys():
            raise InputError(f'A column cannot be a meme\'s "{role}". Choose from {", ".join(ROLES)}.')


def is_known_column(name: str) -> bool:
    return name in _KNOWN


def match_columns(columns: Iterable[str], *chosen: Mapping[str, str]) -> dict[str, str]:
    """The column for each role that has one. The first of `chosen` that speaks of a role settles it."""
    columns = list(columns)
    by_plain_name = {plain_name(column): column for column in reversed(columns)}
    settled = {role: name for choice in reversed(chosen) for role, name in choice.items()}
    found = {
        role: name if name in columns else by_plain_name.get(plain_name(name)) for role, name in settled.items() if name
    }
    for role, names in _NAMES.items():
        if role not in settled:
            free = (by_plain_name[name] for name in names if name in by_plain_name)
            found[role] = next((column for column in free if column not in found.values()), None)
    return {role: column for role in ROLES if (column := found.get(role))}


def as_whole_number(text: str) -> str:
    """Without the ".0" that a data frame gives to a column of whole numbers once one is missing."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def label_word(value: Any) -> str:
    """A label cell as one spelling of itself."""
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    text = normalize("NFKC", as_text(value)).strip()
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else text


def parse_label(value: Any, *meanings: Mapping[str, int | None]) -> int | None:
    """1 for hateful, 0 for not, None for no label. `meanings` come before the usual words."""
    word = label_word(value)
    for meaning in meanings:
        for spelling, label in meaning.items():
            if label_word(spelling).casefold() == word.casefold():
                return label
    if word in _NUMBERED_LABELS:
        return _NUMBERED_LABELS[word]
    if plain_name(word) in _LABELS:
        return _LABELS[plain_name(word)]
    raise InputError(f'The label "{word[:80]}" is unknown. Use 1 or 0, or say what it means in the label mapping.')


def parse_splits(value: Any) -> tuple[str, ...]:
    names = map(as_text, value) if isinstance(value, list) else as_text(value).split(SPLIT_SEPARATOR)
    plain = (normalize("NFKC", name).strip().rstrip(".").lower() for name in names)
    return tuple(dict.fromkeys(_SPLITS.get(name, name) for name in plain if name))


def is_test_split(name: str) -> bool:
    return "test" in name or name == HELD_OUT


def split_in_path(path: str) -> str | None:
    """The split that a file's or folder's name gives, as in dev_seen.jsonl or Training_meme_dataset.csv."""
    for part in reversed(path.lower().split("/")):
        words = re.findall(r"h[eo]ld[-_ ]out|[a-z]+", part)
        for word, following in zip(words, [*words[1:], ""], strict=False):
            if word in _SPLIT_WORDS:
                return _SPLITS.get(word, word) + (f"_{following}" if following in ("seen", "unseen") else "")
    return None
