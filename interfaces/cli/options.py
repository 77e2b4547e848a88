"""Options that several commands share, to choose memes, labels and a run's settings."""

from collections.abc import Callable, Collection
from dataclasses import fields
from functools import reduce
from typing import Any

import click

from memeaudit.model.api.recipe import Recipe

Command = Callable[..., None]


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def recipe_options(only: Collection[str] | None = None) -> Callable[[Command], Command]:
    """An option for each of the recipe's settings. One that is not given keeps the preset's value."""
    options = []
    for setting in fields(Recipe):
        if only is None or setting.name in only:
            choices = setting.metadata.get("choices")
            kind = click.Choice(choices) if choices else type(setting.default)
            meaning = f"{setting.metadata['help']}  [default: {setting.default}]"
            options.append(click.option(f"--{setting.name.replace('_', '-')}", type=kind, help=meaning))
    return _options(*options)


labels_option = click.option(
    "--labels",
    metavar="current|imported|COLUMN",
    default="current",
    show_default=True,
    help="The labels after review, the data sets' own, or those of an imported column or annotator.",
)
label_options = _options(
    labels_option,
    click.option("--snapshot", metavar="NAME", help="Use the labels and pairs of this snapshot."),
)
meme_options = _options(
    click.option("--source", "sources", multiple=True, metavar="NAME", help="Only this source. May be repeated."),
    click.option("--split", "splits", multiple=True, metavar="NAME", help="Only this split. May be repeated."),
)
meaning_option = click.option(
    "--meaning",
    "meanings",
    multiple=True,
    metavar="WORD",
    help="Use the labels that mean this, such as hate or harm. Repeat it to mix meanings.",
)
new_version_options = _options(
    click.option("--name", help="The new version's name.  [default: v1, v2, ...]"),
    click.option("--activate", is_flag=True, help="Score with the new version from now on."),
)


def given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
