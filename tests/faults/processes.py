"""The work that the fault tests' processes do."""

import json
import os
import uuid

from memeaudit.interfaces.cli import cli
from memeaudit.workflows.ingest import importing
from memeaudit.workflows.review import deciding, queue
from memeaudit.workflows.review.deciding import Verdict
from tests.data.files import lines, write
from tests.retrain.labelled import speckled
from tests.standins import BENIGN_WORDS, HATEFUL_WORDS
from tests.support import BLUE, RED

FULL_SIZE = os.environ.get("FAULTS") == "full"


def write_memes(folder, numbers, *, labelled=(), pictures=True):
    """A manifest in which each odd number is hateful in the way that the tiny starter knows."""
    rows, files = [], {}
    for number in numbers:
        row = {"id": str(number), "text": f"{(BENIGN_WORDS, HATEFUL_WORDS)[number % 2][number // 2 % 4]} {number}"}
        if pictures:
            row["img"] = f"{number}.png"
            files[row["img"]] = speckled(number, (BLUE, RED)[number % 2])
        rows.append(row | ({"label": number % 2, "split": "train"} if number in labelled else {}))
    return write(folder, files | {"memes.jsonl": lines(*rows)}) / "memes.jsonl"


def command(root, *arguments):
    importing._CHUNK_ROWS = 40 if FULL_SIZE else 12  # Many transactions, even for a small file.
    cli.main(["--workspace", str(root), *map(str, arguments)])


def clear_a_hand(workspace, person, on_acknowledged):
    """Decide the cards that one sync deals. Returns the hand."""
    hand = queue.lease(workspace, person, "tab", queue.QueueChoice(), held=[])
    for meme, _ in hand.cards:
        verdict, key = (Verdict.NOT_HATEFUL, Verdict.HATEFUL)[int(meme.id) % 2], uuid.uuid4().hex
        # Some are sent twice, as after a dropped connection.
        for _ in range(1 + (meme.key % 10 == 0)):
            deciding.decide(workspace, person, meme.key, verdict, uuid=key)
        on_acknowledged(key)
    return hand


def read_rows(file):
    return [json.loads(line) for line in file.read_text().splitlines()]
