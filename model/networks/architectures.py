"""From a recipe to the description of a member's network, and from that description to a member."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from memeaudit.model.api.recipe import ATTENTION_HEADS, TRANSFORMERS, Recipe
from memeaudit.model.networks.fusion import FUSIONS
from memeaudit.model.networks.members import Member, PaperUniter, SmallTwoStream, SmallUniter, zero_init
from memeaudit.model.networks.recurrent import RecurrentMember

ARCHITECTURES: dict[str, type[Member]] = {
    "small-uniter": SmallUniter,
    "paper-uniter": PaperUniter,
    "two-stream": SmallTwoStream,
    "recurrent": RecurrentMember,
}
_UNUSED_SLOTS = {"text-only": ("picture", "tags"), "picture-only": ("caption", "words", "entities")}


def describe_network(recipe: Recipe, input_widths: Mapping[str, int]) -> dict[str, Any]:
    """The manifest's `network`, for members on frozen encoders."""
    read = {kind: width for kind, width in input_widths.items() if kind not in _UNUSED_SLOTS.get(recipe.family, ())}
    inputs = {"input_widths": read, "input_dropout": recipe.dropout}
    if recipe.family not in TRANSFORMERS:
        fusion = recipe.family if recipe.family in FUSIONS else None
        return {"architecture": "recurrent", **inputs, "width": recipe.latent_width, "fusion": fusion}
    return {
        "architecture": "small-uniter" if recipe.family == "uniter" else recipe.family,
        **inputs,
        "width": recipe.width,
        "layers": recipe.layers,
        "heads": ATTENTION_HEADS,
        "inner_width": 2 * recipe.width,
    }


def with_options(network: Mapping[str, Any], recipe: Recipe, categories: Sequence[str]) -> dict[str, Any]:
    """Sets what members on frozen encoders and fine-tuned checkpoints can both have."""
    rates = recipe.attention_dropouts
    options = {"attention_dropouts": rates if any(rates) else None, "categories": len(categories)}
    return {name: value for name, value in {**network, **options}.items() if value or name not in options}


def build_member(network: Mapping[str, Any]) -> Member:
    arguments = {name: value for name, value in network.items() if name not in ("architecture", "categories")}
    member = ARCHITECTURES[network["architecture"]](**arguments)
    add_category_head(member, network)
    return member


def add_category_head(member: Member, network: Mapping[str, Any]) -> None:
    count = network.get("categories")
    member.category_head = zero_init(nn.Linear(member.summary_width, count)) if count else None


def restore_member(network: Mapping[str, Any], weights: Mapping[str, Tensor]) -> Member:
    """Uses the tensors as they are, so that a large member stays mapped from its file."""
    with torch.device("meta"):
        member = build_member(network)
    member.load_state_dict(weights, assign=True)
    return member
