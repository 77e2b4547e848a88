"""How well copies of known memes are found, beside PDQ on the same pictures.

python -m benchmarks.known_memes DATA [--tuning]
"""

import argparse
import io
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from PIL import Image
from sqlalchemy import select

from benchmarks import disguises
from benchmarks.disguises import Disguise
from benchmarks.mining import rows_of, share
from memeaudit.db.tables.memes import CopyCheck, Meme
from memeaudit.formats import pdq
from memeaudit.formats.captions import shared_wording
from memeaudit.formats.pictures import open_picture
from memeaudit.formats.rendering import print_caption
from memeaudit.workflows.ingest import import_path
from memeaudit.workflows.known_memes import matching
from memeaudit.workflows.pipeline import backlog, runner
from memeaudit.workflows.progress import silent
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.workspace import Workspace

KNOWN = "known"
# How many real memes are known, and how many others are unrelated to them.
TUNING_SIZES, SIZES = (40, 30), (90, 120)


@dataclass(frozen=True)
class Case:
    kind: str
    file: bytes
    original: int | None = None
    """For a known meme and its copies, a number that they share."""


def jpeg(picture: Image.Image) -> bytes:
    picture.save(encoded := io.BytesIO(), "JPEG", quality=85)
    return encoded.getvalue()


def distinct(memes: list[tuple[Path, str]], count: int, draw: Random) -> list[Path]:
    """Data sets hold reposts of their own, which would pass for false alarms. Their transcriptions give them away."""
    chosen: dict[Path, str] = {}
    for path, caption in draw.sample(memes, len(memes)):
        if len(chosen) < count and all(shared_wording(caption, other) < 0.6 for other in chosen.values()):
            chosen[path] = caption
    return list(chosen)


def real_memes(known: list[Path], unrelated: list[Path], kinds: dict[str, Disguise], draw: Random) -> Iterator[Case]:
    for number, path in enumerate(known):
        yield Case(KNOWN, path.read_bytes(), number)
        picture = open_picture(path.read_bytes())
        yield from (Case(kind, jpeg(disguise(picture, draw)), number) for kind, disguise in kinds.items())
    for path in unrelated:
        yield Case("an unrelated meme", jpeg(disguises.one_of(*kinds.values())(open_picture(path.read_bytes()), draw)))


def printed_memes(folder: Path, templates: list[Path], kinds: dict[str, Disguise], draw: Random) -> Iterator[Case]:
    """People's captions for a template, printed on it in one font and place, which makes them as alike as can be."""
    captions, disguise = defaultdict(list), disguises.one_of(*kinds.values())
    for row in map(json.loads, (folder / "captions.jsonl").read_bytes().splitlines()):
        if len(row["boxes"]) == 2 and all(10 < len(box) < 70 for box in row["boxes"]):
            captions[row["template"]].append(row["boxes"])
    grounds = {path.stem: open_picture(path.read_bytes()) for path in templates if len(captions[path.stem]) >= 8}
    for number, (name, ground) in enumerate(grounds.items(), 1000):
        ground.thumbnail((500, 500))
        (top, bottom), *others = draw.sample(captions[name], 4)
        old = draw.choice(sorted(bottom.split(), key=len)[-2:])
        new = max((word for word in " ".join(others[2]).split() if word.upper() != old.upper()), key=len)
        elsewhere = draw.choice([each for each in grounds.values() if each is not ground]).resize(ground.size)
        meme = print_caption(ground, f"{top}\n{bottom}")
        yield Case(KNOWN, jpeg(meme), number)
        yield Case("a disguised copy among jokes on its template", jpeg(disguise(meme, draw)), number)
        negatives = {
            "another caption": print_caption(ground, "\n".join(others[0])),
            "another caption, disguised": disguise(print_caption(ground, "\n".join(others[1])), draw),
            "the same top line, another bottom line": print_caption(ground, f"{top}\n{others[2][1]}"),
            "one word changed": print_caption(ground, f"{top}\n{bottom.replace(old, new, 1)}"),
            "the same caption on another picture": print_caption(elsewhere, f"{top}\n{bottom}"),
            "the bare template": ground,
        }
        yield from (Case(kind, jpeg(picture)) for kind, picture in negatives.items())


def one_known_for_each_template(folder: Path) -> Iterator[Case]:
    numbers: dict[str, int] = {}
    for row in rows_of(folder / "memes.jsonl"):
        file = (folder / row["img"]).read_bytes()
        if row["template"] in numbers:
            yield Case("another meme on the template, from Multi3Hate", file)
        else:
            yield Case(KNOWN, file, numbers.setdefault(row["template"], 2000 + len(numbers)))


def make_cases(data: Path, *, tuning: bool) -> list[Case]:
    draw, templates = Random(1), sorted((data / "imgflip" / "templates").iterdir())
    if tuning:
        memes = [(data / "harm-c/images" / row["image"], row["text"]) for row in rows_of(data / "harm-c/train.jsonl")]
    else:
        memes = [(data / "religious" / row["img"], row["text"]) for row in rows_of(data / "religious/train.jsonl")]
    kinds, (known, unrelated) = (disguises.TUNING, TUNING_SIZES) if tuning else (disguises.HELD_OUT, SIZES)
    paths = distinct(memes, known + unrelated, draw)
    return [
        *real_memes(paths[:known], paths[known:], kinds, draw),
        *printed_memes(data / "imgflip", templates[0 if tuning else 1 :: 2], kinds, draw),
        *([] if tuning else one_known_for_each_template(data / "multi3hate")),
    ]


def found_by_memeaudit(cases: list[Case], folder: Path) -> list[int | None]:
    """Through a real workspace, with no caption given. Half of the memes come before the verdicts, and half after."""
    workspace = Workspace(folder / "workspace")

    def stored() -> dict[int, Meme]:
        with workspace.read() as db:
            return {int(meme.id): meme for meme in db.scalars(select(Meme))}

    def catch_up() -> None:
        backlog.index_all(workspace)
        matching.catch_up(workspace)

    def add(numbers: list[int]) -> None:
        for number in numbers:
            (folder / f"{number}.jpg").write_bytes(cases[number].file)
        rows = ({"id": number, "img": f"{number}.jpg", "post": f"post {number}"} for number in numbers)
        (folder / "memes.jsonl").write_text("\n".join(map(json.dumps, rows)))
        import_path(workspace, workspace.owner, folder / "memes.jsonl", read_captions=False)

    known = [number for number, case in enumerate(cases) if case.kind == KNOWN]
    others = Random(2).sample(sorted(set(range(len(cases))) - set(known)), len(cases) - len(known))
    add(known)
    runner.read_captions(workspace, Meme.key > 0, silent)
    add(others[::2])
    catch_up()
    for number, meme in stored().items():
        if cases[number].kind == KNOWN:
            decide(workspace, workspace.owner, meme.key, Verdict.HATEFUL)
    catch_up()
    add(others[1::2])
    catch_up()
    # The worker reads every meme. To save time, this reads only those that were compared and found to be no copy.
    runner.read_captions(workspace, Meme.copy_check == CopyCheck.ONCE_READ, silent)
    catch_up()
    memes = stored()
    originals = {meme.key: cases[number].original for number, meme in memes.items()}
    return [originals.get(memes[number].known_meme_key or 0) for number in range(len(cases))]


def found_by_pdq(cases: list[Case]) -> list[int | None]:
    """With mirror images. Where several known memes match, it has the benefit of the doubt."""
    hashes = [pdq.hashes_of(open_picture(case.file)) for case in cases]
    known = {
        case.original: own[: pdq.HASH_BYTES] for case, own in zip(cases, hashes, strict=True) if case.kind == KNOWN
    }
    matched = [[number for number, listed in known.items() if pdq.matches(own, listed)] for own in hashes]
    return [
        case.original if case.original in all else next(iter(all), None)
        for case, all in zip(cases, matched, strict=True)
    ]


def report(cases: list[Case], found: list[int | None]) -> None:
    outcomes = [(case, answer) for case, answer in zip(cases, found, strict=True) if case.kind != KNOWN]
    right = [answer == case.original for case, answer in outcomes if case.original is not None]
    print(f"  recall: {share(sum(right), len(right))}")
    print(f"  precision: {share(sum(right), sum(answer is not None for _, answer in outcomes))}")
    by_kind = defaultdict(list)
    for case, answer in outcomes:
        if case.original is None:
            by_kind[f"wrongly flagged, {case.kind}"].append(answer is not None)
        else:
            by_kind[f"found, {case.kind}"].append(answer == case.original)
    for kind, hits in sorted(by_kind.items()):
        print(f"  {kind}: {share(sum(hits), len(hits))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds harm-c, religious, imgflip and multi3hate")
    parser.add_argument("--tuning", action="store_true", help="use the memes and disguises that thresholds are set on")
    arguments = parser.parse_args()
    made = make_cases(arguments.data, tuning=arguments.tuning)
    print(f"{sum(case.kind == KNOWN for case in made)} known memes among {len(made)}\nPDQ")
    report(made, found_by_pdq(made))
    print("memeaudit", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        report(made, found_by_memeaudit(made, Path(scratch)))
