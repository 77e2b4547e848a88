"""What a table's columns and values mean, by the names that people give them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.rows import as_text, plain_name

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
    # `user`, `reason` and `created_at` are left out, as in a labelling tool's file they are about the annotator.
    "author": "author authorid authorname authorhandle postauthor screenname",
    "posted_at": "postedat postedon posttime postdate dateposted publishedat createdutc",
    "report_reason": "reportreason reportreasons",
}
_NAMES = {role: names.split() for role, names in ROLES.items()}
_KNOWN = {name for names in _NAMES.values() for name in names} | {"proba", "hatefulid", "benignid"}
_KNOWN |= {"newlabel", "problemin", "problemat"}

# What a layout adds to a meme's other columns, under the same names for every data set.
VOTES, GROUPS, ATTACKS = "votes", "groups", "attacks"

_HATEFUL = ("hateful", "hate", "hatespeech", "offensive", "harmful", "misogynous", "toxic", "abusive")
_VERDICTS = dict.fromkeys(_HATEFUL, 1) | {negation + word: 0 for negation in ("not", "non", "no") for word in _HATEFUL}
_LABELS: dict[str, int | None] = {
    **_VERDICTS,
    **dict.fromkeys(("true", "t", "yes", "y"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "benign", "harmless", "neutral", "normal"), 0),
    **dict.fromkeys(("na", "nan", "null", "unlabelled", "unlabeled"), None),
}
# -1 is how the Hateful Memes tools and Hugging Face write "no label".
_NUMBERED_LABELS = {"1": 1, "0": 0, "-1": None, "": None, "-": None, "–": None, "—": None}
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:[.,]0+)?(?:[eE]\+?0+)?")

HATE, OFFENCE, HARM, MISOGYNY = LABEL_MEANINGS = ("hate", "offence", "harm", "misogyny")
_LONGEST_MEANING = 40

HELD_OUT = "held_out"
_SPLITS = {"training": "train", "valid": "val", "validation": "val", "testing": "test", "testdata": "test"}
_SPLITS |= {f"{hold}{gap}out": HELD_OUT for hold in ("hold", "held") for gap in ("", "-", "_", " ")}
_NO_SPLIT = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_SPLIT_WORDS = {"train", "val", "dev", "test", "trial", *_SPLITS}
_TEST_WORD = re.compile(r"(dev|public|private)?test(ing|set|data|[a-z])?")
_SPLIT_DETAILS = {"seen", "unseen", "set", "split", "data", "dataset", "v", "final", "copy", "labels", "images", "img"}
_CONTENTS = {"meme", "memes", "pictures", "text", "file", "files"}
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


def names_an_author(column: str, value: Any, author: str | None) -> bool:
    """By the column's name, or because it repeats the post's author, as one does that was mapped only later."""
    if plain_name(column) in _NAMES["author"]:
        return True
    # A small number may equal a count or a label by chance.
    return bool(author and not re.fullmatch(r"\d{1,5}", author) and as_text(value).strip() == author)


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


def majority(votes: list[int]) -> int | None:
    return None if 2 * sum(votes) == len(votes) else int(2 * sum(votes) > len(votes))


def is_label(value: Any, *meanings: Mapping[str, int | None]) -> bool:
    try:
        return parse_label(value, *meanings) is not None
    except InputError:
        return False


def is_verdict_word(value: Any) -> bool:
    """Whether it can only be a label, as "not hateful" can, while "no" and 1 may answer any question."""
    word = label_word(value)
    return len(word) < _LONGEST_MEANING and plain_name(word) in _VERDICTS


def parse_meaning(value: Any) -> str | None:
    """What a source's labels are about, in a word or two of a person's own."""
    meaning = " ".join(as_text(value).lower().split())
    if len(meaning) > _LONGEST_MEANING or not re.fullmatch(r"[\w -]*", meaning):
        raise InputError(f"Say what the labels mean in a word or two, such as {' or '.join(LABEL_MEANINGS)}.")
    return meaning or None


def parse_splits(value: Any) -> tuple[str, ...]:
    names = map(as_text, value) if isinstance(value, list) else as_text(value).split(SPLIT_SEPARATOR)
    plain = (normalize("NFKC", name).strip().rstrip(".").lower() for name in names)
    return tuple(dict.fromkeys(_SPLITS.get(name, name) for name in plain if name not in _NO_SPLIT))


def is_test_split(name: str) -> bool:
    """`test_seen`, `testA` and `devtest` are, and `latest` is not. A training export calls some memes `held_out`."""
    return name == HELD_OUT or any(map(_TEST_WORD.fullmatch, re.findall("[a-z]+", name.lower())))


def split_in_path(path: str) -> str | None:
    """The split that a file's or folder's name gives, as in dev_seen.jsonl or Training_meme_dataset.csv.

    The split's word must open or close the name. Among words with spaces it is prose, unless the rest says nothing.
    """
    for part in reversed(path.lower().split("/")):
        stem = re.sub(r"\.[a-z0-9]{2,7}$", "", part) if part == path.lower().split("/")[-1] else part
        words = re.findall(r"h[eo]ld[-_ ]out|[a-z]+", stem)
        telling = [word for word in words if word not in _SPLIT_DETAILS]
        if " " in stem.strip():
            telling = [word for word in telling if word not in _CONTENTS]
        ends = [*telling[:1], *telling[-1:]] if " " not in stem.strip() or len(telling) == 1 else []
        if word := next((word for word in ends if word in _SPLIT_WORDS), None):
            following = [*words, ""][words.index(word) + 1]
            return _SPLITS.get(word, word) + (f"_{following}" if following in ("seen", "unseen") else "")
    return None
