"""The model-labelled memes in `labels/`, joined to their pictures and captions in the data folder."""

import csv
import json
import zlib
from pathlib import Path
from typing import NamedTuple

LABELS = Path(__file__).parent / "labels"


class Caption(NamedTuple):
    """`id` is the line of imgflip's file, and `sample` says how it was drawn."""

    id: str
    template: str
    boxes: list[str]
    label: int
    group: str
    sample: str

    @property
    def text(self) -> str:
        return " ".join(" ".join(self.boxes).split())


def read_labels(name: str) -> list[dict[str, str]]:
    """Without the memes that were too doubtful to label."""
    with (LABELS / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row["label"]]


def read_rows(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").rstrip("\n").split("\n")]


def split_captions(data: Path) -> tuple[list[Caption], list[Caption]]:
    """Those that tune the word encoder, and those of the members, on which it is not too sure of itself."""
    rows = read_rows(data / "imgflip" / "captions.jsonl")
    for_encoder: list[Caption] = []
    for_members: list[Caption] = []
    for row in read_labels("imgflip"):
        written = rows[int(row["id"]) - 1]
        caption = Caption(row["id"], **written, label=int(row["label"]), group=row["group"], sample=row["sample"])
        # The members get more of the ordinary memes, since the threshold rests on those.
        tenths = 6 if caption.sample == "ordinary" else 4 if caption.label else 3
        (for_members if zlib.crc32(caption.id.encode()) % 10 < tenths else for_encoder).append(caption)
    return for_encoder, for_members
