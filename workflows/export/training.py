"""Exports that bring their pictures: a training set in the Hateful Memes layout, and all memes as one zip."""

import re
from collections import Counter
from pathlib import Path

from db.tables.base import now
from db.tables.memes import LabelOrigin
from formats.bundles import writing_bundle
from formats.datasets.columns import HELD_OUT, is_test_split, parse_splits
from formats.pictures import EXTENSIONS, in_common_format
from workflows.errors import Refusal
from workflows.export.memes import described_memes
from workflows.export.reviews import pair_rows
from workflows.export.scope import Scope
from workflows.retrain.selection import LeftOut, select_for_training
from workflows.review.policy import latest

_FOR_DATASETS = ("id", "source", "text", "label")


def write_memes_with_pictures(scope: Scope, path: Path) -> int:
    count = 0
    with writing_bundle(path) as bundle:
        for meme, picture, row in described_memes(scope):
            if picture:
                row["img"] = f"img/{meme.key:05d}{EXTENSIONS[picture.mime]}"
                bundle.add_file(row["img"], scope.workspace.pictures.get(picture.sha256))
            bundle.add_row("memes.jsonl", row)
            count += 1
    return count


def write_training_set(scope: Scope, path: Path) -> int:
    by_file: Counter[tuple[str, int]] = Counter()
    by_source: Counter[str] = Counter()
    reviewed = corrected = 0
    chosen = select_for_training(scope.db, scope.view)
    labels = {meme.key: meme.label for meme in chosen.memes}
    # A draw that no training run has kept yet may still fall otherwise.
    kept_apart = {
        key
        for key, why in chosen.left_out.items()
        if why is LeftOut.TOUCHING or (why is LeftOut.HELD_OUT and key not in chosen.draws)
    }
    with writing_bundle(path) as bundle:
        for meme, picture, row in described_memes(scope, scope.view.label.is_not(None)):
            if meme.key in kept_apart or meme.held_out:
                row["split"] = row["split"] or HELD_OUT
            if labels.get(meme.key, row["label"]) != row["label"]:
                # Its decisions are shared with a repost in a test split, so they must not be learnt from.
                row |= {"label": labels[meme.key], "label_origin": LabelOrigin.IMPORTED.value}
            is_kept = row["measure_only"] or meme.held_out or meme.key in kept_apart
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
            by_source[meme.source] += 1
            reviewed += row["label_origin"] != LabelOrigin.IMPORTED
            corrected += meme.imported_label not in (None, row["label"])
        if not by_source:
            raise Refusal("None of the chosen memes has a label. Review some, or import labelled ones.")
        pairs = 0
        for pair in pair_rows(scope, for_training=True):
            bundle.add_row("pairs.jsonl", pair)
            pairs += 1
        bundle.add_file("README.md", _data_card(scope, by_file, by_source, reviewed, corrected, pairs).encode())
    return by_source.total()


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
    scope: Scope, by_file: Counter[tuple[str, int]], by_source: Counter[str], reviewed: int, corrected: int, pairs: int
) -> str:
    policy = latest(scope.db)
    files = "\n".join(
        f"| `{file}.jsonl` | {by_file[file, 1]:,} | {by_file[file, 0]:,} |"
        for file in sorted({file for file, _ in by_file})
    )
    sources = "\n".join(f"    {count:>9,}  {' '.join(source.split())}" for source, count in sorted(by_source.items()))
    definition = "\n".join(f"> {line}" for line in policy.definition.splitlines())
    return f"""# Memes labelled for hate

Exported by memeaudit on {now():%Y-%m-%d}, with {scope.labels_in_words}. **It may contain hateful content.**
Each source's own terms decide whether its pictures may be passed on.

## Contents

{by_source.total():,} memes. Reviewers set {reviewed:,} of the labels; {corrected:,} overrule an imported one.
The other labels are as imported, and follow their source's own definition.
{f"`pairs.jsonl` lists {pairs:,} confirmed confounder pairs." if pairs else "No confounder pair is confirmed."}

| File | Hateful | Not hateful |
|---|---:|---:|
{files}

Memes by source:

{sources}

Each row has `id`, `img`, `text` and `label` (1 is hateful), as in the Hateful Memes data set. An id is unique within
its `source`. A meme with no split is in `train.jsonl`. One that is kept from training is in `{HELD_OUT}.jsonl`.

```python
datasets.load_dataset("imagefolder", data_dir="this folder")
```

## What reviewers call hateful (policy {policy.key})

{definition}

## Limits

Reviewers mostly see what a model flagged or was unsure of, so corrected labels favour that model. Memes may share a
caption or a picture: keep those together when you make new splits.
"""
