"""The settings of a training run."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from model.errors import ModelError

FAMILIES = ("uniter",)
THRESHOLD_RULES = ("accuracy", "f1", "precision", "recall")
ATTENTION_HEADS = 4


def _number(default: float, low: float, high: float, meaning: str) -> Any:
    return field(default=default, metadata={"range": (low, high), "help": meaning})


def _choice(default: str, choices: tuple[str, ...], meaning: str) -> Any:
    return field(default=default, metadata={"choices": choices, "help": meaning})


@dataclass(frozen=True)
class Recipe:
    """Each field's metadata has a `help` text and a `range` or `choices`, from which forms can be built."""

    family: str = _choice("uniter", FAMILIES, "The kind of network in each member.")
    seed: int = _number(0, 0, 2**31 - 1, "The same data, settings and seed give the same version.")
    folds: int = _number(5, 2, 50, "Cross-validation folds. Each trains one member.")
    epochs: int = _number(2, 1, 200, "The most passes over the data.")
    patience: int = _number(0, 0, 200, "Stop after this many epochs with no gain in AUROC. 0 never stops early.")
    batch_size: int = _number(32, 1, 4096, "Memes in a batch.")
    accumulation: int = _number(1, 1, 256, "Batches in one update.")
    learning_rate: float = _number(1e-3, 1e-8, 1, "The peak of the cosine schedule.")
    fine_tuning_rate: float = _number(3e-5, 1e-8, 1, "The learning rate for imported checkpoints.")
    warmup_steps: int = _number(10, 0, 100_000, "Updates until the peak learning rate.")
    weight_decay: float = _number(0.01, 0, 10, "AdamW's weight decay.")
    hateful_weight: float = _number(1.0, 0.01, 100, "How much more a hateful meme counts in the loss.")
    confounder_repeats: int = _number(3, 1, 20, "Times that a confounder is seen in an epoch.")
    confounders: str = _choice(
        "confirmed",
        ("confirmed", "same-caption"),
        "Confirmed pairs only, or also all memes that share a caption but not a picture or a label.",
    )
    ranking_weight: float = _number(0.0, 0, 100, "Weight of the margin ranking loss. 0 turns it off.")
    ranking_margin: float = _number(0.3, 0, 1, "How far a hateful meme's probability should pass its partner's.")
    development: str = _choice(
        "folds",
        ("folds", "held-out", "half"),
        "The development set joins the folds, is held out, or gives each member a half to train on (FINAL).",
    )
    ensemble_weights: str = _choice(
        "equal", ("equal", "evolution"), "Weigh members equally, or by evolutionary search on the development set."
    )
    population: int = _number(512, 4, 10_000, "Individuals in the evolutionary search.")
    generations: int = _number(100, 1, 10_000, "Generations of the evolutionary search.")
    threshold_rule: str = _choice("accuracy", THRESHOLD_RULES, "What the threshold is chosen for.")
    threshold_target: float = _number(0.9, 0.01, 1, "The wanted precision or recall, for those two rules.")
    width: int = _number(64, 8, 1024, "Width of a member's transformer.")
    layers: int = _number(1, 1, 24, "Layers of a member's transformer.")
    dropout: float = _number(0.3, 0, 0.9, "Share of the encoders' features that is dropped in training.")
    neighbour_share: float = _number(0.6, 0, 1, "The part of a member's score that is its likeness to labelled memes.")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if choices := setting.metadata.get("choices"):
                if value not in choices:
                    raise ModelError(f"{setting.name} must be one of {', '.join(choices)}, not {value!r}.")
                continue
            low, high = setting.metadata["range"]
            allowed = (int,) if setting.type is int else (int, float)
            if type(value) not in allowed or not (math.isfinite(value) and low <= value <= high):
                raise ModelError(f"{setting.name} must be {_noun(setting.type)} from {low} to {high}, not {value!r}.")
        if self.width % ATTENTION_HEADS:
            raise ModelError(f"width must be a multiple of {ATTENTION_HEADS}, not {self.width}.")
        if self.ensemble_weights == "evolution" and self.development == "folds":
            raise ModelError(
                "The evolutionary search needs memes that several members did not train on. "
                "Set development to held-out or half."
            )

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def with_settings(self, settings: Mapping[str, Any]) -> "Recipe":
        """A copy with some settings changed. Values may be text, as typed on a command line."""
        types: dict[str, Any] = {setting.name: setting.type for setting in fields(self)}
        changes = {}
        for typed_name, value in settings.items():
            name = typed_name.replace("-", "_")
            if name not in types:
                raise ModelError(f"There is no setting {typed_name!r}. The settings are {', '.join(types)}.")
            try:
                changes[name] = types[name](value) if isinstance(value, str) else value
            except ValueError:
                raise ModelError(f"{name} must be {_noun(types[name])}, not {value!r}.") from None
        return replace(self, **changes)


def _noun(kind: object) -> str:
    return "a whole number" if kind is int else "a number"


PRESETS = {
    "default": Recipe(),
    "paper": Recipe(
        seed=43,
        folds=15,
        epochs=30,
        patience=5,
        batch_size=16,
        accumulation=2,
        learning_rate=3e-5,
        fine_tuning_rate=3e-5,
        warmup_steps=500,
        weight_decay=1e-3,
        hateful_weight=1.8,
        confounder_repeats=3,
        confounders="same-caption",
        development="half",
        ensemble_weights="evolution",
        neighbour_share=0.0,
    ),
}
