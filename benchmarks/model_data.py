"""The labelled data of the model's benchmarks, and their command line."""

import argparse
import csv
import hashlib
import json
import tempfile
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.sparse.csgraph import connected_components
from tqdm import tqdm

from memeaudit.formats.captions import caption_key
from memeaudit.formats.datasets import open_dataset
from memeaudit.formats.pictures import open_picture
from memeaudit.model.api.inputs import Example, MemeInput, in_slices
from memeaudit.model.api.recipe import Recipe
from memeaudit.model.encoders.base import Tokens, encode_cached
from memeaudit.model.encoders.catalogue import PICTURE, open_encoder
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.hardware import device
from memeaudit.model.metrics import Estimate
from memeaudit.model.networks.members import Member, PaperUniter
from memeaudit.model.storage.feature_cache import FeatureCache
from memeaudit.model.storage.manifest import STARTER_FOLDER
from memeaudit.model.training.ensemble import train

SAME_PICTURE = 0.95


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets, each in a folder of its own")
    default = Path(tempfile.gettempdir()) / "memeaudit-features"
    parser.add_argument("--cache", type=Path, default=default, help="where features are kept between runs")
    return parser


def read_memes(folder: Path, *, test: bool = False) -> list[Example]:
    """The test split or all the rest, each meme in a group of its own."""
    examples = []
    with open_dataset(folder) as dataset:
        for record in (entry.record for entry in dataset.entries()):
            if record and record.label is not None and ("test" in record.splits) == test:
                meme = MemeInput(record.caption or "")
                if record.picture:
                    key = hashlib.sha256(record.picture).hexdigest()
                    meme = replace(meme, picture_key=key, load_picture=partial(open_picture, record.picture))
                group = record.extras.get("template", record.id)
                split, same = next(iter(record.splits), None), caption_key(meme.caption)
                examples.append(Example(record.id, meme, record.label, group, split, caption_key=same))
    return examples


def grouped(examples: Sequence[Example], cache: Path) -> list[Example]:
    """Join memes that share a caption, or whose pictures are nearly the same to the encoder."""
    encoder, memes = open_encoder(PICTURE), [example.meme for example in examples]
    batches = tqdm(list(in_slices(memes)), "Encoding pictures", leave=False, disable=None)
    vectors = np.array([row[0].float() for b in batches for row in encode_cached(encoder, b, FeatureCache(cache))])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    captions = np.unique([" ".join(meme.words).lower() for meme in memes], return_inverse=True)[1]
    _, groups = connected_components((vectors @ vectors.T > SAME_PICTURE) | (captions[:, None] == captions))
    return [replace(example, group=f"group {group}") for example, group in zip(examples, groups, strict=True)]


def read_sentences(file: Path) -> list[tuple[str, int]]:
    rows = map(json.loads, file.read_text(encoding="utf-8").rstrip("\n").split("\n"))
    return [(row["text"], row["label"]) for row in rows]


def read_hatecheck(data: Path) -> list[dict[str, str]]:
    with (data / "text" / "hatecheck.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def over_plain(caption: str, colour: str) -> MemeInput:
    return MemeInput(caption, f"plain {colour}", partial(Image.new, "RGB", (224, 224), colour))


def columns(examples: Sequence[Example]) -> tuple[list[MemeInput], np.ndarray, list[str]]:
    """The memes, their labels and their groups."""
    return [e.meme for e in examples], np.array([e.label for e in examples]), [e.group for e in examples]


def shown(estimate: Estimate, sign: str = "") -> str:
    if estimate.value is None:
        return ""
    if estimate.low is None:
        return f"{estimate.value:{sign}.3f}"
    return f"{estimate.value:{sign}.3f} ({estimate.low:{sign}.3f} to {estimate.high:{sign}.3f})"


def held_out_third(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Memes to train on, and a third of the groups to judge by, so that no test split is spent on comparisons."""
    judged = {group for group in {example.group for example in examples} if zlib.crc32(group.encode()) % 3 == 0}
    return [e for e in examples if e.group not in judged], [e for e in examples if e.group in judged]


def trained(
    examples: Sequence[Example], recipe: Recipe, folder: Path, cache: Path, base: Path | None = STARTER_FOLDER
) -> EnsembleModel:
    train(examples, recipe=recipe, out_folder=folder, cache_folder=cache, base=base)
    return EnsembleModel(folder, cache)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def uniter_base() -> tuple[Member, dict[str, Tokens]]:
    """The paper's network with random weights, and one meme for it: 20 word pieces and 100 regions."""
    size = {"width": 768, "layers": 12, "heads": 12, "inner_width": 3072, "positions": 512, "region_width": 2048}
    member = PaperUniter(vocabulary=28_996, dropout=0.1, **size).to(device()).eval().requires_grad_(False)
    member.category_head = None
    return member, {"word-pieces": Tokens.stack([torch.ones(20, 2)]), "regions": Tokens.stack([torch.rand(100, 2053)])}
