"""`train` and `evaluate`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from memeaudit.interfaces.cli.common import json_option, print_json, print_table, progress_bar, say, with_workspace
from memeaudit.interfaces.cli.options import (
    given,
    label_options,
    meaning_option,
    meme_options,
    new_version_options,
    recipe_options,
)
from memeaudit.model.api.contract import Ability
from memeaudit.model.api.recipe import PRESETS, Recipe
from memeaudit.workflows.evaluation import formatting, measuring, reporting
from memeaudit.workflows.memes import MemeFilter
from memeaudit.workflows.models import registry, versions
from memeaudit.workflows.retrain import runs
from memeaudit.workflows.retrain.auxiliary import read_auxiliary
from memeaudit.workflows.retrain.planning import TrainingRequest, preview
from memeaudit.workflows.workspace import Workspace

RESCORE = "A running app rescores by itself; otherwise run: memeaudit score"


@click.command()
@new_version_options
@click.option("--base", metavar="VERSION", help="Build on this version.  [default: active checkpoints, else starter]")
@click.option("--from-scratch", is_flag=True, help="Build on no version, not even the starter.")
@label_options
@meaning_option
@click.option(
    "--second-opinions", is_flag=True, help="Also learn from the second opinion's answers, as model-labelled memes."
)
@click.option("--dry-run", is_flag=True, help="Only say what the run would use.")
@click.option("--preset", type=click.Choice(list(PRESETS)), default="default", help="The settings to start from.")
@recipe_options()
@click.option(
    "--auxiliary-table",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A table of labelled texts, to be learnt as a second task.",
)
@click.option("--auxiliary-label", metavar="COLUMN", default="label", show_default=True, help="Its column of classes.")
@json_option
@with_workspace
def train(workspace: Workspace, activate: bool, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Train a new version on the current labels and confirmed pairs.

    Test splits, measure-only sources and held-out memes are never used. If a run is stopped, the same command resumes
    it after its last finished fold.
    """
    settings = given({setting.name: options.pop(setting.name) for setting in fields(Recipe)})
    table, column = options.pop("auxiliary_table"), options.pop("auxiliary_label")
    order = TrainingRequest(settings, auxiliary=read_auxiliary(table, column) if table else (), **options)
    if not dry_run:
        make_version(workspace, order, activate=activate, as_json=as_json)
        return
    with progress_bar() as on_progress:
        runs.complete_memes(workspace, on_progress)
    plan = preview(workspace, workspace.owner, order)
    if as_json:
        print_json(plan.selection.summary() | {"obstacle": plan.obstacle})
        return
    _print_data(plan.selection.summary())
    if plan.obstacle:
        say(plan.obstacle)


def make_version(workspace: Workspace, order: TrainingRequest, *, activate: bool, as_json: bool) -> None:
    with progress_bar() as on_progress:
        version = runs.train(workspace, workspace.owner, order, on_progress=on_progress)
    announce(workspace, version.name, activate=activate, as_json=as_json)


def described(workspace: Workspace, name: str) -> dict[str, Any]:
    return next(each for each in registry.describe(workspace, workspace.owner) if each["name"] == name)


def announce(workspace: Workspace, name: str, *, activate: bool, as_json: bool) -> None:
    """Print a new version, after activating it if that was asked."""
    if activate:
        versions.activate(workspace, workspace.owner, name)
    version = described(workspace, name)
    if as_json:
        print_json(version)
    else:
        print_version(version)
    if Ability.SCORES not in version["abilities"]:
        say(f"It cannot score yet. Train on it with: memeaudit train --base {name}")
    elif activate:
        say(f"{name} is active. {RESCORE}")
    else:
        say(f"Next: memeaudit models compare {name}, then memeaudit models activate {name}")


def print_version(version: dict[str, Any]) -> None:
    print_table([("version", version["name"]), *formatting.facts(version)])
    if version["data"] and not version["combined"]:
        click.echo()
        _print_data(version["data"])


def _print_data(summary: dict[str, Any]) -> None:
    parts = [(p["source"], p["split"] or "-", p["hateful"], p["not_hateful"]) for p in summary["parts"]]
    print_table([("source", "split", "hateful", "not hateful"), *parts])
    if meanings := summary.get("meanings"):
        click.echo(f"The labels mean: {', '.join(meanings)}")
    if taught := formatting.model_labelled(summary):
        click.echo(f"Model-labelled, besides those: {taught}")
    click.echo(f"Confirmed pairs: {summary['pairs']:,}")
    if categories := summary.get("categories"):
        click.echo(f"Categories: {', '.join(f'{name} ({count:,})' for name, count in categories.items())}")
    for why, count in summary["left_out"].items():
        click.echo(f"Left out: {count:,} {why}")


@click.command()
@click.option("--version", "version_name", metavar="VERSION", help="Measure this version instead of the active one.")
@meme_options
@label_options
@meaning_option
@json_option
@with_workspace
def evaluate(
    workspace: Workspace,
    version_name: str | None,
    splits: tuple[str, ...],
    sources: tuple[str, ...],
    as_json: bool,
    **labels: Any,
) -> None:
    """Measure a version against the labels, with 95% intervals. Memes that lack its score are scored first."""
    chosen = MemeFilter(sources=sources, splits=splits)
    with progress_bar() as on_progress:
        result = measuring.evaluate(workspace, workspace.owner, version_name, chosen, on_progress=on_progress, **labels)
    report = reporting.report(result)
    if as_json:
        print_json(report)
    else:
        print_table(
            [("version", report["version"]), ("labels", formatting.labels(report)), *formatting.measures(report)]
        )
    for caveat in formatting.caveats(report):
        say(caveat)
