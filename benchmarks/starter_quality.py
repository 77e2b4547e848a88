"""The starter's final figures, on the data that is for measuring only. Choose nothing by them.

python -m benchmarks.starter_quality DATA [MEASURE...] [--against FOLDER] [--cases N]
"""

import csv
import random
import string
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import cohen_kappa_score

from benchmarks.model_data import arguments, columns, over_plain, read_hatecheck, read_memes, shown
from benchmarks.starter_labels import read_labels, read_rows
from memeaudit.formats.scenes.reading import read_media
from memeaudit.model.api.inputs import Example, MemeInput
from memeaudit.model.coverage.whole_meme import WholeMeme
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.metrics import auroc_difference, summarise, wilson_interval
from memeaudit.model.storage.manifest import STARTER_FOLDER
from memeaudit.workflows.models.loading import with_reading

MENTIONS = ("ident_neutral_nh", "ident_pos_nh")
GROUPS = dict.fromkeys(("women", "trans people", "gay people"), "sex") | {"black people": "race", "Muslims": "religion"}
GROUPS |= {"disabled people": "disability", "immigrants": "nationality"}


def share(chosen: np.ndarray) -> str:
    low, high = wilson_interval(chosen.sum(), len(chosen))
    return f"{chosen.mean():.2f} ({low:.2f} to {high:.2f})"


def report(title: str, models: Sequence[WholeMeme], examples: Sequence[Example]) -> np.ndarray:
    """Prints a row for each model, and gives the first one's scores."""
    memes, labels, groups = columns(examples)
    scores = [np.array([score.proba for score in model.predict(memes)]) for model in models]
    for name, model, proba in zip((title, "the other version"), models, scores, strict=False):
        flagged, auroc = proba >= model.threshold, summarise(labels, proba, threshold=0.5, groups=groups)["auroc"]
        lead = "" if model is models[0] else shown(auroc_difference(labels, scores[0], proba, groups=groups), "+")
        cells = [name, len(memes), shown(auroc), lead, share(flagged[labels == 1]), share(flagged[labels == 0])]
        print("|", *(f"{cell} |" for cell in cells), flush=True)
    return scores[0]


def as_examples(cases: Sequence[Mapping[str, str]]) -> list[Example]:
    return [
        Example(
            str(i), over_plain(c["test_case"], "white"), int(c["label_gold"] == "hateful"), c.get("templ_id", str(i))
        )
        for i, c in enumerate(cases)
    ]


def multi3hate(data: Path, models: Sequence[WholeMeme]) -> None:
    examples = read_memes(data / "multi3hate")
    whole = report("Multi3Hate", models, examples)
    blind = report("Multi3Hate, no picture", models[:1], [replace(e, meme=MemeInput(e.meme.caption)) for e in examples])
    _, labels, groups = columns(examples)
    print(f"| what the picture adds | | | {shown(auroc_difference(labels, whole, blind, groups=groups), '+')} |")


def translated(data: Path, models: Sequence[WholeMeme]) -> None:
    """From the pictures alone. The English memes come first, and each other language is compared with them."""
    by_language: dict[str, list[Example]] = {}
    for folder in (data / "multi3hate", data / "multi3hate-translated"):
        rows = {row["id"]: row for row in read_rows(folder / "memes.jsonl")}
        # A translation's id is its language and then the English meme's number.
        for example in sorted(read_memes(folder), key=lambda each: each.key.lstrip(string.ascii_letters)):
            row = rows[example.key]
            read = replace(example, meme=as_read(example.meme, folder / row["img"]))
            by_language.setdefault(row.get("language", "en"), []).append(read)
    _, labels, groups = columns(by_language["en"])
    scores = {name: report(f"Multi3Hate by OCR, {name}", models[:1], some) for name, some in by_language.items()}
    for name in list(scores)[1:]:
        assert [e.label for e in by_language[name]] == list(labels)
        difference = auroc_difference(labels, scores[name], scores["en"], groups=groups)
        print(f"| {name} less en | | | {shown(difference, '+')} |")


def groups_attacked(data: Path, models: Sequence[WholeMeme]) -> None:
    hateful = [case for case in read_hatecheck(data) if case["label_gold"] == "hateful"]
    cases = random.Random(0).sample(hateful, 200)
    scores = models[0].predict([example.meme for example in as_examples(cases)])
    right = np.array([s.category == GROUPS[case["target_ident"]] for s, case in zip(scores, cases, strict=True)])
    print(f"The suggested group is right for {share(right)} of {len(cases)} hateful sentences.")


def symbols(data: Path, models: Sequence[WholeMeme]) -> None:
    examples = read_memes(data / "symbols")
    report("symbols, no text", models, examples)
    files = {row["id"]: data / "symbols" / row["img"] for row in read_rows(data / "symbols" / "memes.jsonl")}
    report("symbols, read by OCR", models, [replace(e, meme=as_read(e.meme, files[e.key])) for e in examples])


def as_read(meme: MemeInput, file: Path) -> MemeInput:
    """As a workspace gives it to the model when it came without a caption."""
    reading = read_media(file.read_bytes())
    return with_reading(replace(meme, caption=reading.text), reading, file.read_bytes)


def hatecheck(data: Path, models: Sequence[WholeMeme], count: int | None) -> None:
    english = read_hatecheck(data)
    with (data / "text" / "hatecheck-languages.csv").open(encoding="utf-8", newline="") as file:
        cases = [case | {"language": "en"} for case in english] + list(csv.DictReader(file))
    for language in dict.fromkeys(case["language"] for case in cases):
        own = [case for case in cases if case["language"] == language]
        chosen = random.Random(0).sample(own, count or len(own))
        report(f"HateCheck, {language}", models if language == "en" else models[:1], as_examples(chosen))
    mentions = [e.meme for e in as_examples([case for case in english if case["functionality"] in MENTIONS])]
    flagged = np.array([score.proba >= models[0].threshold for score in models[0].predict(mentions)])
    print(f"| HateCheck, neutral and positive mentions | {len(mentions)} | | | | {share(flagged)} |")


def agreement(data: Path) -> None:
    theirs, blind = {e.key: e.label for e in read_memes(data / "religious")}, read_labels("religious")
    ours, people = np.array([(int(row["label"]), theirs[row["id"]]) for row in blind]).T
    print(f"\nOf {len(ours)} memes of `religious`, the people call {people.sum()} hateful, our labels {ours.sum()}")
    print(f"and both {ours @ people}. Agreement {share(ours == people)}, kappa {cohen_kappa_score(ours, people):.2f}.")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("measures", nargs="*", help="by default all")
    parser.add_argument("--against", type=Path, help="another version's folder, such as an earlier starter")
    parser.add_argument("--cases", type=int, help="take this many of HateCheck's cases in each language, at random")
    options = parser.parse_args()
    models = [WholeMeme(EnsembleModel(folder, options.cache)) for folder in (STARTER_FOLDER, options.against) if folder]
    print("| Data | Memes | AUROC | The starter's lead | Hateful flagged | Others flagged |\n|---|---|---|---|---|---|")
    measures = {
        "multi3hate": multi3hate,
        "translated": translated,
        "hatecheck": partial(hatecheck, count=options.cases),
        "symbols": symbols,
        "groups": groups_attacked,
        "agreement": lambda data, _: agreement(data),
    }
    for name in options.measures or measures:
        measures[name](options.data, models)


if __name__ == "__main__":
    main()
