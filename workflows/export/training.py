"""Exports that bring their pictures: a training set in the Hateful Memes layout, and all memes as one zip."""

import re
from collections import Counter
from functools import partial
from pathlib import Path

from sqlalchemy import select

from memeaudit.db.albums import parts_of
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import LabelOrigin, Meme
from memeaudit.formats.bundles import writing_bundle
from memeaudit.formats.datasets.columns import HATE, HELD_OUT, is_test_split, parse_splits
from memeaudit.formats.datasets.context import LIST_SEPARATOR
from memeaudit.formats.pictures import EXTENSIONS, in_common_format
from memeaudit.workflows.datasets.meanings import checked_meanings, choose_meanings, meanings_by_source
from memeaudit.workflows.datasets.selection import LeftOut, TrainingSet, select_for_training
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.export.memes import described_memes, label_meanings
from memeaudit.workflows.export.reviews import pair_rows
from memeaudit.workflows.export.scope import ExportScope
from memeaudit.workflows.rules.policy import latest

_FOR_DATASETS = ("id", "source", "text", "label")


def write_memes_with_pictures(scope: ExportScope, path: Path) -> int:
    count = 0
    with writing_bundle(path) as bundle:
        for meme, picture, row in described_memes(scope):
            if picture:
                parts = parts_of(scope.db, [picture]).get(picture.sha256)
                numbered = [(f"-{number}", part) for number, part in enumerate(parts or (), 1)] or [("", picture)]
                files = {f"img/{meme.key:05d}{end}{EXTENSIONS[each.mime]}": each.sha256 for end, each in numbered}
                row["img"] = LIST_SEPARATOR.join(files)
                for name, sha256 in files.items():
                    bundle.add_file(name, scope.workspace.pictures.get(sha256))
            bundle.add_row("memes.jsonl", row)
            count += 1
    return count


def write_training_set(scope: ExportScope, path: Path) -> int:
    by_file: Counter[tuple[str, int]] = Counter()
    by_source: Counter[tuple[str, str]] = Counter()
    reviewed = corrected = 0
    source_meanings = meanings_by_source(scope.db)
    chosen, meanings = _select(scope, source_meanings)
    labels = {meme.key: meme.label for meme in chosen.memes}
    names: dict[int, tuple[str, str]] = {}
    not_written: Counter[LeftOut] = Counter()
    with writing_bundle(path) as bundle:
        for meme, picture, row in described_memes(scope, scope.view.label.is_not(None)):
            if (why := chosen.left_out.get(meme.key)) in (LeftOut.REPOST, LeftOut.CONFLICT):
                not_written[why] += 1
                continue
            if labels.get(meme.key, row["label"]) != row["label"]:
                # Its decisions are shared with a repost in a test split, so they must not be learnt from.
                row |= {"label": labels[meme.key], "label_origin": LabelOrigin.IMPORTED.value}
            own = label_meanings(meme, row["label_origin"], source_meanings[meme.source])
            row["label_meaning"] = next((meaning for meaning in own if meaning in meanings), None)
            if why is LeftOut.OTHER_MEANING or not row["label_meaning"]:
                not_written[LeftOut.OTHER_MEANING] += 1
                continue
            names[meme.key], is_kept = (meme.id, meme.source), chosen.withholds(meme.key)
            if is_kept and not row["measure_only"]:
                row["split"] = row["split"] or HELD_OUT
            files = _files_for(parse_splits(row["split"]), kept_from_training=is_kept)
            if picture:
                content, mime = in_common_format(scope.workspace.pictures.get(picture.sha256), picture.mime)
                folder, name = f"img/{_part_of(files)}", f"{meme.key:05d}{EXTENSIONS[mime]}"
                row["img"] = f"{folder}/{name}"
                bundle.add_file(row["img"], content)
                bundle.add_row(
                    f"{folder}/metadata.jsonl", {"file_name": name} | {key: row[key] for key in _FOR_DATASETS}
                )
            for file in files:
                bundle.add_row(f"{file}.jsonl", row)
                by_file[file, row["label"]] += 1
            by_source[meme.source, row["label_meaning"]] += 1
            reviewed += row["label_origin"] != LabelOrigin.IMPORTED
            corrected += meme.imported_label not in (None, row["label"])
        if not by_source:
            raise UserError("None of the chosen memes has a label. Review some, or import labelled ones.")
        scope.notices += [f"Memes left out, as they are {why}: {count:,}." for why, count in not_written.items()]
        names |= {key: names[used] for key, used in chosen.stand_ins.items() if used in names}
        pairs = 0
        for pair in pair_rows(scope, exported=names):
            bundle.add_row("pairs.jsonl", pair)
            pairs += 1
        bundle.add_file("README.md", _data_card(scope, by_file, by_source, reviewed, corrected, pairs).encode())
    return by_source.total()


def _select(scope: ExportScope, source_meanings: dict[str, str]) -> tuple[TrainingSet, tuple[str, ...]]:
    """The training rule's choice, and the meanings of the set. As for a run, only what can be trained on counts."""
    asked = checked_meanings(scope.db, scope.selection.meanings)
    columns = (Meme.key, Meme.source, Meme.imported_label, scope.view.origin.label("origin"))
    memes = scope.db.execute(select(*columns).where(scope.memes, scope.view.label.is_not(None))).all()
    choose = partial(select_for_training, scope.db, scope.view, preferred={meme.key for meme in memes})
    chosen = choose(meanings=asked)
    measured = (LeftOut.FOR_MEASURING, LeftOut.TOUCHING)
    counted = [meme for meme in memes if chosen.left_out.get(meme.key) not in measured] or memes
    choice = choose_meanings(
        (label_meanings(each, each.origin, source_meanings[each.source]) for each in counted), asked
    )
    if choice.question:
        raise UserError(choice.question)
    return (chosen if chosen.meanings.used == choice.used else choose(meanings=choice.used)), choice.used


def _files_for(splits: tuple[str, ...], *, kept_from_training: bool) -> list[str]:
    """Whatever training may not use here stays out of the training files too."""
    names = [re.sub(r"[^\w-]", "_", split)[:60] for split in splits]
    if tests := list(filter(is_test_split, names)):
        return tests
    if kept_from_training:
        return [HELD_OUT]
    return list(dict.fromkeys("pairs_split" if name == "pairs" else name for name in names)) or ["train"]


def _part_of(files: list[str]) -> str:
    """The folder by whose name the `datasets` library finds the split."""
    if any(map(is_test_split, files)):
        return "test"
    return "validation" if any(file.startswith(("dev", "val")) for file in files) else "train"


def _data_card(
    scope: ExportScope,
    by_file: Counter[tuple[str, int]],
    by_source: Counter[tuple[str, str]],
    reviewed: int,
    corrected: int,
    pairs: int,
) -> str:
    policy = latest(scope.db)
    files = "\n".join(
        f"| `{file}.jsonl` | {by_file[file, 1]:,} | {by_file[file, 0]:,} |"
        for file in sorted({file for file, _ in by_file})
    )
    sources = "\n".join(
        f"    {count:>9,}  {' '.join(source.split())} ({meaning})"
        for (source, meaning), count in sorted(by_source.items())
    )
    meanings = sorted({meaning for _, meaning in by_source}, key=lambda meaning: (meaning != HATE, meaning))
    definition = "\n".join(f"> {line}" for line in policy.definition.splitlines())
    return f"""# Memes labelled for {" or ".join(meanings)}

Exported by memeaudit on {now():%Y-%m-%d}, with {scope.labels_in_words}. **It may contain hateful content.**
Each source's own terms decide whether its pictures may be passed on.

## Contents

{by_source.total():,} memes. Reviewers set {reviewed:,} of the labels; {corrected:,} overrule an imported one.
The other labels are as imported, and follow their source's own definition.
{f"`pairs.jsonl` lists {pairs:,} confirmed confounder pairs." if pairs else "No confounder pair is confirmed."}

| File | Label 1 | Label 0 |
|---|---:|---:|
{files}

Memes by source, with what their labels mean:

{sources}

Each row has `id`, `img`, `text` and `label`, as in the Hateful Memes data set. A label of 1 means that the meme shows
what its `label_meaning` names. An id is unique within its `source`.
A meme with no split is in `train.jsonl`. One that is kept from training is in `{HELD_OUT}.jsonl`.

```python
datasets.load_dataset("imagefolder", data_dir="this folder")
```

## What reviewers call hateful (policy {policy.key})

{definition}

## Limits

Reviewers mostly see what a model flagged or was unsure of, so corrected labels favour that model. Memes may share a
caption or a picture: keep those together when you make new splits.
"""
