"""The settings of a training run."""

from collections.abc import Mapping
from dataclasses import Field, asdict, dataclass, field, fields, replace
from typing import Any

from memeaudit.model.errors import ModelError

TRANSFORMERS = ("uniter", "two-stream")
UNIMODAL = ("text-only", "picture-only")
FAMILIES = (*TRANSFORMERS, "concat", "auto-fusion", "gan-fusion", *UNIMODAL)
SWITCHES = ("text_cleaning", "entities", "object_tags")
ATTENTION_DROPOUTS = tuple(f"{asks}_to_{seen}_dropout" for asks in ("text", "picture") for seen in ("text", "picture"))
NO_CATEGORIES = "none"
THRESHOLD_RULES = ("accuracy", "f1", "precision", "recall")
ATTENTION_HEADS = 4


def _number(default: float, low: float, high: float, meaning: str) -> Any:
    return field(default=default, metadata={"range": (low, high), "help": meaning})


def _choice(default: str, choices: tuple[str, ...], meaning: str) -> Any:
    return field(default=default, metadata={"choices": choices, "help": meaning})


def _attention_dropout(block: str) -> Any:
    return _number(0.0, 0, 0.9, f"Dropout of the attention from {block}, the same for all heads.")


@dataclass(frozen=True)
class NetworkSettings:
    family: str = _choice("uniter", FAMILIES, "The kind of network in each member.")
    width: int = _number(64, 8, 1024, "Width of a member's transformer.")
    layers: int = _number(1, 1, 24, "Layers of a member's transformer.")
    latent_width: int = _number(256, 8, 1024, "Width of the text's and the picture's vector in the BiLSTM families.")
    dropout: float = _number(0.3, 0, 0.9, "Share of the encoders' features that is dropped in training.")
    neighbour_share: float = _number(0.6, 0, 1, "The part of a member's score that is its likeness to labelled memes.")
    text_to_text_dropout: float = _attention_dropout("words to words")
    text_to_picture_dropout: float = _attention_dropout("words to regions")
    picture_to_text_dropout: float = _attention_dropout("regions to words")
    picture_to_picture_dropout: float = _attention_dropout("regions to regions")


@dataclass(frozen=True)
class InputSettings:
    picture_encoder: str = _choice(
        "shared", ("shared", "vgg"), "The BiLSTM families can see through VGG-16, which is a 550 MB download."
    )
    text_cleaning: str = _choice(
        "off", ("off", "on"), "Undo hashtags, elongation and disguised spelling before the text is read."
    )
    entities: str = _choice(
        "off", ("off", "on"), "Give members the text's subject, verb, object, modifier and sentiment."
    )
    object_tags: str = _choice("off", ("off", "on"), "Give members the names of the objects found in the picture.")


@dataclass(frozen=True)
class FoldSettings:
    seed: int = _number(0, 0, 2**31 - 1, "The same data, settings and seed give the same version.")
    folds: int = _number(5, 2, 50, "Cross-validation folds. Each trains one member.")
    development: str = _choice(
        "folds",
        ("folds", "held-out", "half"),
        "The development set joins the folds, is held out, or gives each member a half to train on (FINAL).",
    )
    confounders: str = _choice(
        "confirmed",
        ("confirmed", "same-caption"),
        "Confirmed pairs only, or also all memes that share a caption but not a picture or a label.",
    )
    confounder_repeats: int = _number(3, 1, 20, "Times that a confounder is seen in an epoch.")


@dataclass(frozen=True)
class OptimizerSettings:
    epochs: int = _number(2, 1, 200, "The most passes over the data.")
    patience: int = _number(0, 0, 200, "Stop after this many epochs with no gain in AUROC. 0 never stops early.")
    batch_size: int = _number(32, 1, 4096, "Memes in a batch.")
    accumulation: int = _number(1, 1, 256, "Batches in one update.")
    learning_rate: float = _number(1e-3, 1e-8, 1, "The peak of the cosine schedule.")
    fine_tuning_rate: float = _number(3e-5, 1e-8, 1, "The learning rate for imported checkpoints.")
    warmup_steps: int = _number(10, 0, 100_000, "Updates until the peak learning rate.")
    weight_decay: float = _number(0.01, 0, 10, "AdamW's weight decay.")


@dataclass(frozen=True)
class LossSettings:
    hateful_weight: float = _number(1.0, 0.01, 100, "How much more a hateful meme counts in the loss.")
    ranking_weight: float = _number(0.0, 0, 100, "Weight of the margin ranking loss. 0 turns it off.")
    ranking_margin: float = _number(0.3, 0, 1, "How far a hateful meme's probability should pass its partner's.")
    fusion_weight: float = _number(0.1, 0, 100, "Weight of Auto-Fusion's or GAN-Fusion's own loss. The paper has 1.")
    categories: str = field(
        default=NO_CATEGORIES,
        metadata={"help": "Also learn to suggest a category: groups, attacks, or the name of an imported column."},
    )
    warm_up_epochs: int = _number(0, 0, 200, "Passes of masked words, masked regions and matching before the labels.")
    auxiliary_weight: float = _number(0.5, 0.001, 100, "Weight of the auxiliary text task, if a table is given.")


@dataclass(frozen=True)
class EnsembleSettings:
    ensemble_weights: str = _choice(
        "equal", ("equal", "evolution"), "Weigh members equally, or by evolutionary search on the development set."
    )
    population: int = _number(512, 4, 10_000, "Individuals in the evolutionary search.")
    generations: int = _number(100, 1, 10_000, "Generations of the evolutionary search.")
    threshold_rule: str = _choice("accuracy", THRESHOLD_RULES, "What the threshold is chosen for.")
    threshold_target: float = _number(0.9, 0.01, 1, "The wanted precision or recall, for those two rules.")


@dataclass(frozen=True)
class Recipe(EnsembleSettings, LossSettings, OptimizerSettings, FoldSettings, InputSettings, NetworkSettings):
    """Every group's settings under their flat names, as options, manifests and jobs have them.

    Each field's metadata has a `help` text and, unless it is free text, a `range` or `choices`, for forms.
    """

    def __post_init__(self) -> None:
        for setting in fields(self):
            _check_value(setting, getattr(self, setting.name))
        for name in ("width", "latent_width"):
            if getattr(self, name) % ATTENTION_HEADS:
                raise ModelError(f"{name} must be a multiple of {ATTENTION_HEADS}, not {getattr(self, name)}.")
        if self.ensemble_weights == "evolution" and self.development == "folds":
            raise ModelError(
                "The evolutionary search needs memes that several members did not train on. "
                "Set development to held-out or half."
            )
        if self.family not in TRANSFORMERS and (self.warm_up_epochs or any(self.attention_dropouts)):
            raise ModelError(f"Warm-up and attention dropout are for {' and '.join(TRANSFORMERS)}, not {self.family}.")
        if self.picture_encoder == "vgg" and self.family in (*TRANSFORMERS, "text-only"):
            raise ModelError(f"VGG is for the fusion families and picture-only, not {self.family}.")
        if self.family == "text-only" and self.object_tags == "on":
            raise ModelError("text-only does not see the picture, so it takes no object tags.")
        if self.family == "picture-only" and "on" in (self.text_cleaning, self.entities):
            raise ModelError("picture-only does not read the text, so it takes no text cleaning and no entities.")

    @property
    def attention_dropouts(self) -> list[float]:
        return [getattr(self, name) for name in ATTENTION_DROPOUTS]

    def check_run(self, *, on_checkpoints: bool, auxiliary: bool) -> None:
        """Refuse settings that do not go with the base or with an auxiliary table."""
        if auxiliary and self.family == "picture-only":
            raise ModelError("picture-only does not read text, so it cannot learn an auxiliary text task.")
        # Only the summary, which is on the side of the words, leaves UNITER's last layer.
        if self.family == "uniter" and self.layers == 1 and not on_checkpoints and any(self.attention_dropouts[2:]):
            raise ModelError("With one layer, what the regions attend to cannot reach the score. Set layers to 2.")
        new_inputs = any(getattr(self, name) == "on" for name in SWITCHES)
        if on_checkpoints and self.family == "uniter" and (new_inputs or auxiliary or self.warm_up_epochs):
            raise ModelError(
                "Imported checkpoints are fine-tuned without text cleaning, entities, object tags, warm-up or an "
                "auxiliary task. Turn those off, or build on the starter."
            )

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def with_settings(self, settings: Mapping[str, Any]) -> Recipe:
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


def _check_value(setting: Field[Any], value: Any) -> None:
    if choices := setting.metadata.get("choices"):
        valid, wanted = value in choices, f"one of {', '.join(choices)}"
    elif setting.type is str:
        valid, wanted = isinstance(value, str) and value != "", "a name"
    else:
        low, high = setting.metadata["range"]
        valid = type(value) in (int, setting.type) and low <= value <= high
        wanted = f"{_noun(setting.type)} from {low} to {high}"
    if not valid:
        raise ModelError(f"{setting.name} must be {wanted}, not {value!r}.")


def _noun(kind: object) -> str:
    return "a whole number" if kind is int else "a number"


SETTING_GROUPS: dict[str, Any] = {
    "Network": NetworkSettings,
    "Inputs": InputSettings,
    "Folds and confounders": FoldSettings,
    "Optimiser": OptimizerSettings,
    "Losses and side tasks": LossSettings,
    "Weights and threshold": EnsembleSettings,
}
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
        warmup_steps=500,
        weight_decay=1e-3,
        hateful_weight=1.8,
        confounders="same-caption",
        development="half",
        ensemble_weights="evolution",
        neighbour_share=0.0,
        fusion_weight=1.0,
    ),
}
