"""The JSON side of a version folder, readable without torch."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from memeaudit.model.errors import ModelError
from memeaudit.model.storage.files import write_json

STARTER_FOLDER = Path(__file__).resolve().parents[2] / "assets" / "starter"
MANIFEST_FILE = "manifest.json"
TRAINED_ON_FILE = "trained-on.json"
OUT_OF_FOLD_FILE = "out-of-fold.json"
OUT_OF_FOLD_CATEGORIES_FILE = "out-of-fold-categories.json"
NEIGHBOURS_FILE = "neighbours.safetensors"
LANDMARKS_FILE = "landmarks.json"
SYMBOLS_FILE = "symbols.safetensors"
FORMAT = 2


@dataclass(frozen=True)
class EncoderSpec:
    """A frozen encoder. `kind` is the slot that it fills, and `implementation` names its code, unless that is the
    slot's default. `name` is a Hugging Face repository or a local folder.

    `adapter` names the file in the version that tunes this encoder. The name holds a hash of its content.
    `cleaned` gives a text encoder cleaned text. `vocabulary` holds the object tags, one on each line.
    """

    kind: str
    name: str = ""
    revision: str | None = None
    adapter: str | None = None
    # The repr is part of the cache key. These three are added to it only where they are set.
    implementation: str = field(default="", repr=False)
    cleaned: bool = field(default=False, repr=False)
    vocabulary: str = field(default="", repr=False)


@dataclass(frozen=True)
class Manifest:
    """An ensemble's logit is `bias + sum(weights * member logits) + sum(parts * part logits)`.

    A part is a whole version in `parts/N`: the one that this was built on, or one of those that it combines.
    `members` counts the scores in `Score.members`. With `symbols`, the odds that those give are added to its odds.
    """

    family: str
    members: int
    threshold: float = 0.5
    encoders: list[EncoderSpec] = field(default_factory=list)
    network: dict[str, Any] = field(default_factory=dict)
    weights: list[float] = field(default_factory=list)
    parts: list[float] = field(default_factory=list)
    bias: float = 0.0
    needs_regions: bool = False
    start_only: bool = False
    """Pretrained weights with no classifier: they can start a training run, but cannot score."""
    categories: list[str] = field(default_factory=list)
    """What it can suggest for a hateful meme. The recipe's `categories` says where they came from."""
    symbols: list[str] = field(default_factory=list)
    """The hate symbols in its own SYMBOLS_FILE. A part keeps its own."""
    recipe: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    data: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT

    @property
    def holds_checkpoints(self) -> bool:
        """Its own members are the paper's UNITER, imported or fine-tuned."""
        return self.network.get("architecture") == "paper-uniter"

    def write(self, folder: Path) -> None:
        """Written last, so a folder with a manifest is a whole version."""
        write_json(folder / MANIFEST_FILE, asdict(self), indent=2)


def read_manifest(folder: Path) -> Manifest:
    try:
        stored = json.loads((folder / MANIFEST_FILE).read_text(encoding="utf-8"))
        if stored["format"] > FORMAT:
            raise ModelError(f"The version in {folder} was made by a newer memeaudit. Upgrade to use it.")
        return Manifest(**{**stored, "encoders": [EncoderSpec(**spec) for spec in stored["encoders"]]})
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{folder} is not a model version: its {MANIFEST_FILE} is missing or damaged.") from error


def member_file(folder: Path, index: int) -> Path:
    return folder / f"member-{index}.safetensors"


def part_folder(folder: Path, index: int) -> Path:
    return folder / "parts" / str(index)


def read_out_of_fold(folder: Path) -> dict[str, float]:
    """By example key, the probability from the members that did not train on that example."""
    file = folder / OUT_OF_FOLD_FILE
    return json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}


def read_trained_on(folder: Path) -> set[str]:
    """The `MemeInput.fingerprint` of each meme that this version, or one inside it, was fitted on."""
    files = folder.rglob(TRAINED_ON_FILE)
    return {fingerprint for file in files for fingerprint in json.loads(file.read_text(encoding="utf-8"))}
