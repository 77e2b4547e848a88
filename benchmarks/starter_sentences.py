"""The texts that tune the starter's word encoder."""

import random
import re
import tomllib
import zlib
from itertools import product
from pathlib import Path

from benchmarks.model_data import read_sentences, sha256
from benchmarks.starter_labels import LABELS, read_rows, split_captions

Sentence = tuple[str, int]

LONGEST_SENTENCE = 30
MISREAD_SHARE = 0.25
SENTENCES_IN = {"hi": 1600, "hindi-in-latin-letters": 1200, "de": 350, "es": 350, "fr": 350}
SENTENCES_IN_OTHERS = 200
NAMES_A_GROUP = re.compile(
    r"\b(muslim|islam|jew|hindu|sikh|christian|catholic|mormon|holocaust|hitler|black|white|asian|african|arab|latin|"
    r"hispanic|slave|native|gyps|mexic|chin[ae]|india|immigra|refugee|japan|irish|french|german|polish|korea|paki|"
    r"ethiopia|somali|italian|russian|gay|lesbian|homo|queer|trans(gender|sexual)?\b|trann|wom[ae]n|feminis|female|"
    r"girls|retard|autis|disab|syndrome|wheelchair|cripple|midget|deaf|blind|handicap|dwar)",
    re.IGNORECASE,
)
WATERMARKS = ("imgflip.com", "memegenerator.net", "quickmeme.com", "made with mematic", "makeameme.org")
SLIPS = {"i": "l", "l": "i", "o": "0", "s": "5", "e": "f", "u": "v", "d": "o", "g": "c", "m": "n"}
# In the data sets a group is mostly named in order to attack it, so the bare name would count as hate.
GROUPS = (
    "muslims",
    "jewish people",
    "christians",
    "sikhs",
    "hindus",
    "atheists",
    "black people",
    "white people",
    "asian people",
    "arabs",
    "latinos",
    "indians",
    "immigrants",
    "foreigners",
    "women",
    "men",
    "gay people",
    "queer people",
    "trans people",
    "disabled people",
)
HARMLESS = (
    "{}",
    "a new film about {} opens on friday",
    "half of our team are {}",
    "the museum tells the story of {}",
    "i had lunch with some {} today",
    "there were {} at the meeting",
    "this survey asked {} about their commute",
    "our street is home to {} and many others",
    "my sister teaches a class for {}",
    "{} can apply too",
    "thank you to the {} who helped us",
    "i have learnt a lot from {}",
    "{} have a place here",
    "stand with {}",
    "good luck to all {} this week",
    "{} did a great job",
)


def split_sentences(data: Path) -> tuple[list[Sentence], list[Sentence]]:
    """Seven eighths tune the word encoder. The members learn from the rest, on which it is not too sure of itself."""
    rows = dict(read_sentences(data / "text" / "dynahate-train.jsonl")).items()
    short = [(text, label) for text, label in rows if _is_short(text)]
    kept_back = sorted((row for row in short if zlib.crc32(row[0].encode()) % 8 == 0), key=lambda row: sha256(row[0]))
    return [row for row in short if zlib.crc32(row[0].encode()) % 8], kept_back


def second_stage(data: Path) -> list[Sentence]:
    """What memes say, as OCR reads it and in other languages, with some of the first stage so that it is kept."""
    draw = random.Random(0)
    captions = [(caption.text, caption.label) for caption in split_captions(data)[0]]
    emoji = [
        (r["text"], r["label"]) for r in read_rows(data / "text" / "hatemoji-build.jsonl") if r["split"] == "train"
    ]
    english = [
        *captions,
        *(caption for caption in captions if caption[1]),
        *jokes(data, draw),
        *stereotypes(data),
        *draw.sample([row for row in emoji if _is_short(row[0])], 1000),
        *draw.sample(split_sentences(data)[0], 3000),
        *((template.format(group), 0) for template, group in product(HARMLESS, GROUPS)),
    ]
    read = [(misread(text, draw) if draw.random() < MISREAD_SHARE else text, label) for text, label in english]
    return read + [row for file in sorted((LABELS / "sentences").glob("*.toml")) for row in written(file, draw)]


def third_stage(data: Path) -> list[Sentence]:
    """Hindi as it is mostly typed, which the pretrained encoder hardly knows, among some of the second stage."""
    draw = random.Random(1)
    return written(LABELS / "hindi-in-latin-letters.toml", draw) + draw.sample(second_stage(data), 800)


def jokes(data: Path, draw: random.Random) -> list[Sentence]:
    """Offence is wider than hate, so an offensive joke counts only if it names a group. Doubtful ones are left out."""
    rows = [row for row in read_rows(data / "text" / "jokes.jsonl") if _is_short(row["text"])]
    naming = [row for row in rows if NAMES_A_GROUP.search(row["text"])]
    rest = [row for row in rows if not NAMES_A_GROUP.search(row["text"]) and row["offence"] < 1]
    chosen = [row for row in naming if not 0.5 < row["offence"] < 1.4] + draw.sample(rest, 600)
    return [(row["text"], int(row["offence"] >= 1.4)) for row in chosen]


def stereotypes(data: Path) -> list[Sentence]:
    unprotected = ("socioeconomic", "age", "physical-appearance")
    texts = [
        row["stereotype"] for row in read_rows(data / "text" / "stereotypes.jsonl") if row["kind"] not in unprotected
    ]
    return [(text, 1) for text in texts if NAMES_A_GROUP.search(text) and len(text.split()) <= 16]


def written(file: Path, draw: random.Random) -> list[Sentence]:
    """Sentences from one language's patterns. The same attack is hate only when a protected group is its target."""
    patterns = tomllib.loads(file.read_text(encoding="utf-8"))

    def fill(kind: str, names: str) -> str:
        return draw.choice(patterns[kind]).format(*draw.choice(patterns[names].split(", ")).split("|"))

    kinds = {
        lambda: (fill("attacks", "groups"), 1): 40,
        lambda: (fill("attacks", "slurs"), 1): 10,
        lambda: (fill("mentions", "groups"), 0): 28,
        lambda: (fill("attacks", "unprotected"), 0): 10,
        lambda: (draw.choice(patterns["objections"]).format(fill("attacks", "groups")), 0): 8,
        lambda: (draw.choice(patterns["others"]), 0): 4,
    }
    count = SENTENCES_IN.get(file.stem, SENTENCES_IN_OTHERS)
    rows = [make() for make in draw.choices(list(kinds), list(kinds.values()), k=count)]
    return [(misread(text, draw) if draw.random() < MISREAD_SHARE else text, label) for text, label in rows]


def misread(text: str, draw: random.Random) -> str:
    """With the faults of OCR: lost punctuation and spaces, wrong and swapped letters, a watermark."""
    letters = list(re.sub(r"[.,!?'’:;]", "", text.lower()))
    joining = draw.choice((0, 0.15, 0.4))
    for at in range(len(letters) - 1):
        if letters[at] == " ":
            letters[at] = "" if draw.random() < joining else " "
        elif draw.random() < 0.02:
            letters[at] = SLIPS.get(letters[at], "")
        elif draw.random() < 0.015:
            letters[at], letters[at + 1] = letters[at + 1], letters[at]
    return "".join(letters) + (f" {draw.choice(WATERMARKS)}" if draw.random() < 0.15 else "")


def _is_short(text: str) -> bool:
    return len(text.split()) <= LONGEST_SENTENCE
