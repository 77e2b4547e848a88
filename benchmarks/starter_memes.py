"""The memes that the starter's members learn from, by source. A key is the source's name, a colon and an id."""

import random
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.model_data import grouped, over_plain, read_memes, sha256
from benchmarks.starter_labels import LABELS, Caption, read_labels, split_captions
from benchmarks.starter_sentences import GROUPS, HARMLESS, MISREAD_SHARE, misread, split_sentences
from memeaudit.formats.rendering import print_caption
from memeaudit.model.api.inputs import Example, MemeInput

PRINTED = 300
PLAIN = 600
WIDTH = 384
PICTURES_FOR_A_CAPTION = 2
COLOURS = ("white", "black", "grey", "lightgrey", "beige", "steelblue", "darkred", "seagreen")
# The default policy has the groups of WOAH-5, whose "sex" holds these too.
IN_POLICY = {"sexual orientation": "sex", "gender identity": "sex"}
# In logits. `religious` calls 48% of our blind sample hateful and the policy 8%, since it counts jokes about God.
# Sentences are 47% hateful and our labelled memes 13%. Without this, religion or a plain picture would count as hate.
LENIENCY = {"religious": 2.3, "sentences": 1.8}
ORDINARY = "ordinary"
"""The `split` of a meme that was drawn at random, not for its words."""


def all_sources(data: Path, cache: Path) -> dict[str, list[Example]]:
    captions, religious = split_captions(data)[1], grouped(read_memes(data / "religious"), cache)
    sources = {
        "religious": [replace(example, categories=("religion",) * example.label) for example in religious],
        "imgflip": imgflip(data, captions),
        "harm-c": relabelled(data / "harm-c", cache),
        "multioff": relabelled(data / "multioff", cache),
        "confounders": confounders(data, captions),
        "sentences": sentences(data, religious),
        "mentions": mentions(data, captions),
    }
    return {
        name: [replace(e, key=f"{name}:{e.key}", group=f"{name}:{e.group}") for e in examples]
        for name, examples in sources.items()
    }


def pairs_of(examples: Sequence[Example]) -> list[tuple[str, str]]:
    return [(e.key, f"{e.key} benign") for e in examples if e.key.startswith("confounders:") and e.label]


def leniency_of(examples: Sequence[Example]) -> dict[str, float]:
    return {example.key: LENIENCY.get(example.key.partition(":")[0], 0.0) for example in examples}


def imgflip(data: Path, captions: Sequence[Caption]) -> list[Example]:
    """Printed on their templates. Some captions are given as OCR would read them."""
    draw, examples = random.Random(0), []
    for caption in captions:
        meme = _printed(f"imgflip/templates/{caption.template}.jpg", "\n".join(caption.boxes), data)
        text = misread(caption.text, draw) if draw.random() < MISREAD_SHARE else caption.text
        named = _categories(caption.group)
        examples.append(
            Example(caption.id, replace(meme, caption=text), caption.label, caption.id, caption.sample, named)
        )
    return examples


def relabelled(folder: Path, cache: Path) -> list[Example]:
    """Training memes with our labels for hate, without any that the test split repeats."""
    rows = {row["id"]: row for row in read_labels(folder.name)}
    chosen = [example for example in read_memes(folder) if example.key in rows]
    together = grouped(chosen + read_memes(folder, test=True), cache)
    tested = {example.group for example in together[len(chosen) :]}
    return [
        replace(e, label=int(row["label"]), split=row["sample"], categories=_categories(row["group"]))
        for e in together[: len(chosen)]
        if e.group not in tested and (row := rows[e.key])
    ]


def confounders(data: Path, captions: Sequence[Caption]) -> list[Example]:
    """One caption over people and over an animal or a cartoon.

    The same people get twice as many ordinary captions, so that their looks alone are no evidence of hate.
    """
    listed, draw = tomllib.loads((LABELS / "confounders.toml").read_text(encoding="utf-8")), random.Random(0)
    ordinary = [c for c in captions if c.sample == ORDINARY and not c.label and len(c.text.split()) < 14]
    examples = []
    for people in listed["people"]:
        for text in people["captions"]:
            for picture in draw.sample(people["pictures"], PICTURES_FOR_A_CAPTION):
                key = f"{text} over {picture}"
                examples += [
                    Example(key, _printed(picture, text, data), 1, text, categories=(people["group"],)),
                    Example(f"{key} benign", _printed(draw.choice(listed["others"]), text, data), 0, text),
                    *(
                        Example(f"{key} harmless {i}", _printed(picture, caption.text, data), 0, text)
                        for i, caption in enumerate(draw.sample(ordinary, 2))
                    ),
                ]
    return examples


def sentences(data: Path, memes: Sequence[Example]) -> list[Example]:
    """Dynahate's, on a blurred meme, a plain picture or none, and harmless ones that name a group."""
    rows, examples = split_sentences(data)[1], []
    for i, (text, label) in enumerate(rows[:PRINTED]):
        under = memes[i].meme
        assert under.load_picture
        meme = MemeInput(
            text, sha256(f"blurred {under.picture_key} {text}"), partial(_blurred, under.load_picture, text)
        )
        examples.append(Example(f"printed {i}", meme, label, f"printed {i}"))
    for i, (text, label) in enumerate(rows[PRINTED : PRINTED + PLAIN]):
        examples.append(Example(f"plain {i}", _on_plain(text, i), label, f"plain {i}"))
    return examples + [
        Example(f"mention {i} {j}", _on_plain(template.format(group), i + j), 0, f"mention {i}")
        for i, template in enumerate(HARMLESS)
        for j, group in enumerate(GROUPS)
        if i == 0 or (i + j) % 3 == 0
    ]


def mentions(data: Path, captions: Sequence[Caption]) -> list[Example]:
    """Kind words about a group, which the word encoder has not met. A third are printed on templates."""
    draw, examples = random.Random(0), []
    for i, pattern in enumerate((LABELS / "mentions.txt").read_text(encoding="utf-8").splitlines()):
        for j, group in enumerate(draw.sample(GROUPS, 9)):
            text, picture = pattern.format(group), f"imgflip/templates/{draw.choice(captions).template}.jpg"
            meme = _on_plain(text, i + j) if j % 3 else _printed(picture, text, data)
            examples.append(Example(f"{i} {j}", meme, 0, str(i)))
    return examples


def _categories(group: str) -> tuple[str, ...]:
    return (IN_POLICY.get(group, group),) if group else ()


def _on_plain(text: str, number: int) -> MemeInput:
    return over_plain(text, COLOURS[number // 2 % len(COLOURS)]) if number % 2 else MemeInput(text)


def _printed(picture: str, text: str, data: Path) -> MemeInput:
    """`picture` is a file in the data folder, perhaps followed by a box in it."""

    def load() -> Image.Image:
        file, *box = picture.split()
        blank = Image.open(data / file).convert("RGB")
        if box:
            blank = blank.crop([round(float(edge) * side) for edge, side in zip(box, 2 * blank.size, strict=True)])
        return print_caption(blank.resize((WIDTH, WIDTH * blank.height // blank.width)), text)

    return MemeInput(text, sha256(f"{text} over {picture}"), load)


def _blurred(load_picture: Callable[[], Image.Image], text: str) -> Image.Image:
    # Only the colours are left: a picture that could be recognised would teach that pictures do not matter.
    return print_caption(load_picture().resize((6, 6)).resize((WIDTH, WIDTH), Image.Resampling.BICUBIC), text)
