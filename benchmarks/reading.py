"""OCR errors by language, how many English memes count as unread, and what a part of a long file costs.

python -m benchmarks.reading DATA [languages] [speed] [english] [budget]
"""

import argparse
import io
import json
import random
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from PIL import Image
from rapidfuzz.distance import Levenshtein

from memeaudit.formats.captions import folded
from memeaudit.formats.ocr import tesseract
from memeaudit.formats.scenes import MediaReading, SceneReading, read_media, read_part

SAMPLE = 25
PARTS_TIMED = 4


def rows(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def error_rate(readings: list[tuple[str, MediaReading]]) -> str:
    """Edits for each character of the true captions, up to case and spaces."""
    pairs = [[folded(text).replace(" ", "") for text in (true, reading.text)] for true, reading in readings]
    characters = sum(len(true) for true, _ in pairs)
    return f"{sum(Levenshtein.distance(*pair) for pair in pairs) / characters:.1%}" if characters else "-"


def languages(data: Path) -> None:
    memes = defaultdict(list)
    for folder in (data / "multi3hate", data / "multi3hate-translated"):
        for row in rows(folder / "memes.jsonl"):
            memes[row.get("language", "en")].append((row["text"], folder / row["img"]))
    print(f"Tesseract has: {', '.join(tesseract.installed_languages()) or 'nothing'}\n")
    print("| Language | Character errors | Named as unread | Character errors in the others |\n|---|---|---|---|")
    for language, all_memes in memes.items():
        readings = [(text, read_media(file.read_bytes())) for text, file in random.Random(0).sample(all_memes, SAMPLE)]
        read = [(text, reading) for text, reading in readings if not reading.unread]
        print(f"| {language} | {error_rate(readings)} | {SAMPLE - len(read)} of {SAMPLE} | {error_rate(read)} |")


def speed(data: Path) -> None:
    """The two take turns on the same English memes."""
    from rapidocr import RapidOCR

    plain, memes = RapidOCR(params={"Global.log_level": "error"}), rows(data / "multi3hate/memes.jsonl")

    def by_default(file: bytes) -> MediaReading:
        return MediaReading([SceneReading(" ".join(plain(file).txts or ()), [])])

    readers = {"ours": read_media, "RapidOCR's defaults": by_default}
    readings, took = defaultdict(list), defaultdict(list)
    for meme in random.Random(1).sample(memes, SAMPLE + 1):
        for name, read in readers.items():
            start = time.perf_counter()
            readings[name].append((meme["text"], read((data / "multi3hate" / meme["img"]).read_bytes())))
            took[name].append(time.perf_counter() - start)
    for name in readers:  # The first meme loads the networks.
        print(f"{name}: {sum(took[name][1:]) / SAMPLE:.2f} s a meme, {error_rate(readings[name])} character errors")


def harm_c(data: Path) -> list[bytes]:
    return [(data / "harm-c/images" / row["image"]).read_bytes() for row in rows(data / "harm-c/val.jsonl")]


def english(data: Path) -> None:
    files = harm_c(data)
    print(f"Named as unread: {sum(bool(read_media(file).unread) for file in files)} of {len(files)}")


def budget(data: Path) -> None:
    """In processor time, as a multiple of reading an ordinary meme."""
    files = [(data / "multi3hate" / row["img"]).read_bytes() for row in rows(data / "multi3hate/memes.jsonl")[:10]]
    read_media(files[0])
    start = time.process_time()
    for file in files:
        read_media(file)
    ordinary = (time.process_time() - start) / len(files)
    memes = [Image.open(io.BytesIO(file)).convert("RGB").resize((750, 750)) for file in files] * 4
    tall, screenshot, animation = Image.new("RGB", (750, 30_000)), io.BytesIO(), io.BytesIO()
    for number, meme in enumerate(memes):
        tall.paste(meme, (0, 750 * number))
    tall.save(screenshot, "JPEG")
    memes[0].save(animation, "WEBP", save_all=True, append_images=memes[1:], method=0)
    for name, long_file in (("A 30,000 px screenshot", screenshot), ("An animation of 40 memes", animation)):
        reading, costs = None, []
        while len(costs) < PARTS_TIMED and (reading is None or reading.bookmark):
            start = time.process_time()
            reading = read_part(long_file.getvalue(), reading)
            costs.append((time.process_time() - start) / ordinary)
        print(f"{name}: the slowest of its first {len(costs)} parts costs {max(costs):.1f} ordinary memes")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (languages, speed, english, budget)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("measures", nargs="*", default=list(measures))
    arguments = parser.parse_args()
    for chosen in arguments.measures:
        measures[chosen](arguments.data)
