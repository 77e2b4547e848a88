"""How well pairs are mined.

python -m benchmarks.mining DATA [variants] [harm-c] [multi3hate]
"""

import argparse
import io
import json
import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any

from PIL import Image
from scipy.stats import binomtest

from memeaudit.formats.captions import caption_keys, compare_captions
from memeaudit.formats.fingerprints import Fingerprint, PictureMatch, compare
from memeaudit.formats.rendering import print_caption
from memeaudit.workflows import memes
from memeaudit.workflows.ingest import import_path
from memeaudit.workflows.pairs import mining, records
from memeaudit.workflows.pairs.matches import find_matches
from memeaudit.workflows.rules.matching import Relation
from memeaudit.workflows.workspace import Workspace

VARIANTS = 500


def rows_of(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def share(hits: int, total: int) -> str:
    low, high = binomtest(hits, total).proportion_ci(method="wilson")
    return f"{hits / total:.3f} ({hits} of {total}; 95% interval {low:.3f} to {high:.3f})"


@contextmanager
def workspace_with(path: Path) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder))
        import_path(workspace, workspace.owner, path, read_captions=False)
        yield workspace


def saved_again(picture: Image.Image, draw: random.Random) -> Image.Image:
    scale, encoded = draw.uniform(0.5, 1.6), io.BytesIO()
    resized = picture.resize((round(picture.width * scale), round(picture.height * scale)))
    resized.save(encoded, "JPEG", quality=draw.randint(30, 90))
    return Image.open(encoded)


def found(one: Image.Image, other: Image.Image) -> PictureMatch:
    """What the index would say: the keys must meet before the two are compared."""
    first, second = Fingerprint.of(one), Fingerprint.of(other)
    return compare(first, second) if set(first.index_keys()) & set(second.probes()) else PictureMatch.DIFFERENT


def with_slips(caption: str, draw: random.Random) -> str:
    """One wrong or dropped letter in every forty characters, and at least one."""
    letters = list(caption.upper())
    for place in draw.sample(range(len(letters)), max(1, min(4, len(letters) // 40))):
        letters[place] = draw.choice(["", draw.choice("ABCDEFGHIJKLMNOPRSTU")])
    return "".join(letters)


def variants(data: Path) -> None:
    rows, draw = rows_of(data / "harm-c" / "train.jsonl"), random.Random(1)
    captions = sorted({" ".join(row["text"].split())[:110] for row in rows if len(row["text"]) > 20})
    hits: Counter[str] = Counter()
    for _ in range(VARIANTS):
        picture, unrelated = (Image.open(data / "harm-c" / "images" / row["image"]) for row in draw.sample(rows, 2))
        width, height = picture.size
        ground = picture.crop((0.15 * width, 0.3 * height, 0.85 * width, 0.75 * height)).resize((480, 480))
        caption, another = draw.sample(captions, 2)
        meme, recaptioned = print_caption(ground, caption), saved_again(print_caption(ground, another), draw)
        cropped = ground.crop((*(draw.randint(0, 14) for _ in "xy"), *(480 - draw.randint(0, 14) for _ in "xy")))
        slipped = with_slips(caption, draw)
        outcomes = {
            "resized and recompressed: a copy": found(picture, saved_again(picture, draw)) == PictureMatch.SAME_COPY,
            "another caption, size and compression: the same picture": found(meme, recaptioned),
            "another caption, cropped by up to 3% a side: the same picture": found(
                meme, print_caption(cropped, another)
            ),
            "another caption: wrongly a copy": found(meme, recaptioned) == PictureMatch.SAME_COPY,
            "the same caption on another picture: wrongly the same picture": found(
                meme, print_caption(unrelated.resize(ground.size), caption)
            ),
            "OCR slips: the same caption": caption_keys(caption) & caption_keys(slipped)
            and compare_captions(caption, slipped),
        }
        hits.update({name: int(bool(outcome)) for name, outcome in outcomes.items()})
    for name, number in hits.items():
        print(f"{name}: {share(number, VARIANTS)}")


def harm_c(data: Path) -> None:
    with workspace_with(data / "harm-c") as workspace:
        print(mining.mine(workspace, workspace.owner))


def multi3hate(data: Path) -> None:
    rows = {row["id"]: row for row in rows_of(data / "multi3hate" / "memes.jsonl")}
    one_template = {frozenset((a, b)) for a, b in combinations(rows, 2) if rows[a]["template"] == rows[b]["template"]}
    labels_differ = {couple for couple in one_template if len({rows[id]["label"] for id in couple}) == 2}
    with workspace_with(data / "multi3hate") as workspace:
        user = workspace.owner
        mining.mine(workspace, user)
        listed = records.list_pairs(
            workspace, user, records.PairList.CANDIDATES, kind=records.PairKind.SAME_PICTURE, limit=5000
        )
        mined = {frozenset((pair.left.id, pair.right.id)) for pair in listed}
        matched = {
            frozenset((id, match.meme.id))
            for id in rows
            for match in find_matches(workspace, user, memes.resolve(workspace, id))
            if match.relation != Relation.SAME_CAPTION
        }
    for name, got, truth in (
        ("mined candidates", mined, labels_differ),
        ("matches, any labels", matched, one_template),
    ):
        print(f"{name}: precision {share(len(got & truth), len(got))}, recall {share(len(got & truth), len(truth))}")


PARTS = {"variants": variants, "harm-c": harm_c, "multi3hate": multi3hate}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds harm-c and multi3hate")
    parser.add_argument("parts", nargs="*", help="all by default")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        print(f"\n{part}")
        PARTS[part](arguments.data)
