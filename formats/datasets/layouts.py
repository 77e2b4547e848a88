"""The published data sets and other tools' exports, each as a short description for the one reader."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from memeaudit.formats import limits
from memeaudit.formats.datasets import label_studio
from memeaudit.formats.datasets.columns import ATTACKS, GROUPS, HARM, MISOGYNY, OFFENCE, VOTES, majority
from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import Folder
from memeaudit.formats.tables.rows import Cells, Row, as_text, plain_name


@dataclass(frozen=True)
class Join:
    """Other files of a data set, whose rows add cells to the meme with the same key."""

    files: str
    key: str
    header: tuple[str, ...] | None = None
    gives_split: bool = False


@dataclass(frozen=True)
class Layout:
    name: str
    signature: str = ""
    """The plain names of the columns by which it is known."""
    columns: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, int | None] = field(default_factory=dict)
    label_meaning: str | None = None
    """What its labels are about, where that is not hate."""
    joins: tuple[Join, ...] = ()
    ignores: tuple[str, ...] = ()
    """Tables in the same download that hold no further memes."""
    prepare: Callable[[Cells, Folder, str], Cells] | None = None
    """Rewrites a row's cells, given the folder and the table's place in it."""
    picture_names: Callable[[str, Folder], list[str]] = lambda reference, folder: [reference]
    find_label: Callable[[list[Cells]], str | None] | None = None
    """Picks the label's column from the first rows, where its name does not tell."""
    gather: Callable[[Iterator[Row], str | None, bool], Iterator[Row]] | None = None
    """Joins the rows of one meme, given the label's column and whether that is certain."""
    has_arbitrary_id: Callable[[Cells], bool] = lambda cells: False
    label_from_votes: Callable[[list[int]], int | None] | None = None
    has_all_captions: bool = False
    annotates: str | None = None
    """The layout whose memes this one describes further. Beside it, that one's labels and captions stand."""

    def columns_among(self, columns: Iterable[str]) -> dict[str, str]:
        """A table that only resembles the layout is read by the usual names where it differs."""
        present = {"", *map(plain_name, columns)}
        return {role: name for role, name in self.columns.items() if plain_name(name) in present}


def recognise(columns: Iterable[str]) -> Layout:
    names = {plain_name(column) for column in columns}
    return next(layout for layout in LAYOUTS if names >= set(layout.signature.split()))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _woah(cells: Cells, *_: object) -> Cells:
    def classes(column: str) -> list[str]:
        return [name for name in map(as_text, _listed(cells.get(column))) if not name.endswith("_empty")]

    return {**cells, GROUPS: classes("gold_pc"), ATTACKS: classes("gold_attack")}


_MMHS_CLASSES = {1: "race", 2: "sex", 3: "sexual orientation", 4: "religion", 5: "other"}


def _mmhs(cells: Cells, folder: Folder, beside: str) -> Cells:
    chosen = _listed(cells.get("labels"))
    if not all(vote in range(6) for vote in chosen):
        raise InputError(f"The labels {as_text(chosen)[:80]} are not all classes from 0 to 5.")
    reading, caption = posixpath.join(beside, "img_txt", f"{cells.get('id')}.json"), ""
    if folder.has(reading):
        try:
            caption = json.loads(folder.read(reading, limit=limits.ROW_CHARACTERS))["img_text"]
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{reading} does not hold the picture's text.") from error
    return {
        **cells,
        "img": f"img_resized/{cells.get('id')}.jpg",
        "text": caption,
        VOTES: {f"annotator {number}": int(vote > 0) for number, vote in enumerate(chosen, start=1)},
        GROUPS: [_MMHS_CLASSES[vote] for vote, count in Counter(chosen).items() if vote and count > 1],
    }


def _harmeme(cells: Cells, *_: object) -> Cells:
    level, *target = _listed(cells.get("labels")) or [None]
    if "harmful" not in as_text(level):
        return cells
    return {**cells, "labels": level, "harm": level, "target": target[0] if target else None}


def _memotion(cells: Cells, *_: object) -> Cells:
    named = {plain_name(column): value for column, value in cells.items()}
    readings = (named.get(column) for column in ("textcorrected", "correctedtext", "textocr", "ocrextractedtext"))
    # The test labels are digits: sentiment, then whether it is humorous, sarcastic, offensive and motivational.
    digits = re.fullmatch(r"-?\d_\d\d([01])\d_\d{4}", as_text(named.get("labels")).strip())
    rest = {column: value for column, value in cells.items() if "corrected" not in column.lower()}
    return {
        **rest,
        "text": next(filter(None, readings), None),
        "label": digits[1] if digits else named.get("offensive"),
    }


_MAMI_TYPES = ("shaming", "stereotype", "objectification", "violence")


def _mami(cells: Cells, *_: object) -> Cells:
    return {**cells, ATTACKS: [kind for kind in _MAMI_TYPES if as_text(cells.get(kind)).strip() == "1"]}


def _correction(cells: Cells, *_: object) -> Cells:
    """Read as a row of the export of labels."""
    named = {plain_name(column): value for column, value in cells.items()}
    return {"source": named.get("source"), "id": named.get("id"), "label": named.get("newlabel"), "picture_sha256": ""}


_MEMOTION: dict[str, Any] = {
    "columns": {"text": "text", "label": "label", "link": "", "picture": "image_name"},
    "labels": {"not_offensive": 0, "slight": 1, "very_offensive": 1, "hateful_offensive": 1},
    "joins": (Join("meme_groundtruth.csv", key="image_name"),),
    "label_meaning": OFFENCE,
    "ignores": ("reference*",),
    "prepare": _memotion,
}

_LABEL_STUDIO: dict[str, Any] = {
    "name": "Label Studio",
    "picture_names": label_studio.picture_names,
    "label_from_votes": majority,
    "has_arbitrary_id": label_studio.has_only_a_task_number,
}

CORRECTIONS = Layout("memeaudit corrections", "source id newlabel overrules", prepare=_correction)
OWN_EXPORT = Layout("memeaudit export", "source picturesha256", ignores=("img/*",), has_all_captions=True)
HATEFUL_MEMES = Layout("Hateful Memes", "id img text")
PICTURES = Layout("Folder of pictures", columns={"id": "file_name"})

# The first whose signature fits is taken.
LAYOUTS = (
    Layout(
        signature="annotationid leadtime",
        prepare=label_studio.row_cells,
        find_label=label_studio.answer_column,
        gather=label_studio.one_row_per_task,
        **_LABEL_STUDIO,
    ),
    OWN_EXPORT,
    CORRECTIONS,
    Layout(signature="data annotations", prepare=label_studio.task_cells, **_LABEL_STUDIO),
    Layout(signature="data predictions", prepare=label_studio.task_cells, **_LABEL_STUDIO),
    Layout("WOAH-5", "id img setname", columns={"label": "gold_hate"}, prepare=_woah, annotates=HATEFUL_MEMES.name),
    Layout(
        "MMHS150K",
        "tweettext imgurl labels labelsstr",
        columns={"label": ""},
        joins=(Join("*_ids.txt", key="id", header=("id",), gives_split=True),),
        ignores=("*img_txt/*", "hatespeech_keywords.txt", "*readme.txt"),
        prepare=_mmhs,
        label_from_votes=lambda votes: int(sum(votes) >= min(2, len(votes))),
        has_all_captions=True,
    ),
    Layout(
        "HarMeme",
        "id image labels text",
        labels={"not harmful": 0, "somewhat harmful": 1, "very harmful": 1},
        label_meaning=HARM,
        ignores=("target_*", "*_v0.jsonl"),
        prepare=_harmeme,
    ),
    Layout("MultiOFF", "imagename sentence label", labels={"Non-offensiv": 0}, label_meaning=OFFENCE),
    Layout("Memotion", "imagename textocr textcorrected", **_MEMOTION),
    Layout("Memotion", "imagename ocrextractedtext", **_MEMOTION),
    Layout(
        "MAMI",
        "filename texttranscription",
        columns={"label": "misogynous"},
        label_meaning=MISOGYNY,
        joins=(Join("test_labels.txt", key="file_name", header=("file_name", "misogynous", *_MAMI_TYPES)),),
        prepare=_mami,
    ),
    HATEFUL_MEMES,
    Layout("Hugging Face image folder", "filename"),
    Layout("Table"),
)
