"""`models`: the workspace's versions."""

from pathlib import Path
from typing import Any

import click

from memeaudit.interfaces.cli import own_models
from memeaudit.interfaces.cli.common import json_option, print_json, print_table, progress_bar, say, with_workspace
from memeaudit.interfaces.cli.options import (
    given,
    label_options,
    meaning_option,
    meme_options,
    new_version_options,
    recipe_options,
)
from memeaudit.interfaces.cli.training import RESCORE, announce, described, make_version, print_version
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.evaluation import comparison, formatting, ranking, reporting, result_files, results, thresholds
from memeaudit.workflows.memes import MemeFilter
from memeaudit.workflows.models import registry, versions
from memeaudit.workflows.pipeline import runner
from memeaudit.workflows.retrain import runs
from memeaudit.workflows.workspace import Workspace


@click.group()
def models() -> None:
    """List, add, import, compare and activate versions."""


@models.command("list")
@json_option
@with_workspace
def list_(workspace: Workspace, as_json: bool) -> None:
    """List the versions, newest first. A star marks the active one."""
    found = registry.describe(workspace, workspace.owner)
    if as_json:
        print_json(found)
        return
    rows = [
        (
            "*" * each["active"],
            each["name"],
            each["kind"],
            each["family"] or "",
            each["members"] or "",
            each["trained_on"] or "",
            f"{each['threshold']:.3f}",
            f"{each['created_at'].astimezone():%Y-%m-%d %H:%M}",
        )
        for each in found
    ]
    print_table([("", "version", "kind", "family", "members", "memes", "threshold", "made"), *rows])


@models.command()
@click.argument("version", required=False)
@json_option
@with_workspace
def show(workspace: Workspace, version: str | None, as_json: bool) -> None:
    """Print the data, settings and seed of a version, by default the active one."""
    found = described(workspace, versions.find(workspace, version).name)
    if as_json:
        print_json(found)
        return
    print_version(found)
    if found["settings"]:
        click.echo()
        print_table([(setting.replace("_", "-"), value) for setting, value in found["settings"].items()])


@models.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@new_version_options
@json_option
@with_workspace
def import_(workspace: Workspace, path: Path, name: str | None, activate: bool, as_json: bool) -> None:
    """Import a version.

    PATH is a folder of the first paper's *_fold_K.pt files with their config.json, one such file, uniter-base.pt, or a
    version's folder from another workspace. Only tensors are read: a file that holds code is refused and never run.
    For a table of another model's scores, use import-predictions.
    """
    version = registry.import_version(workspace, workspace.owner, path, name=name)
    announce(workspace, version.name, activate=activate, as_json=as_json)


for command in (own_models.add, own_models.approve, own_models.second_opinion):
    models.add_command(command)


@models.command()
@click.argument("version")
@with_workspace
def activate(workspace: Workspace, version: str) -> None:
    """Score with this version from now on."""
    click.echo(f"{versions.activate(workspace, workspace.owner, version).name} is active.")
    say(RESCORE)


@models.command()
@with_workspace
def rollback(workspace: Workspace) -> None:
    """Go back to the version that was active before. Run it again to go further back."""
    click.echo(f"{versions.roll_back(workspace, workspace.owner).name} is active.")
    say(RESCORE)


@models.command()
@click.argument("version")
@click.argument("reference", required=False)
@meme_options
@label_options
@meaning_option
@json_option
@with_workspace
def compare(workspace: Workspace, version: str, reference: str | None, as_json: bool, **options: Any) -> None:
    """Compare VERSION with REFERENCE, by default the active one, on memes that neither was trained on."""
    chosen = MemeFilter(sources=options.pop("sources"), splits=options.pop("splits"))
    with progress_bar() as on_progress:
        result = comparison.compare(
            workspace, workspace.owner, version, reference, chosen, on_progress=on_progress, **options
        )
    if not result.candidate.rows:
        raise UserError(
            "No labelled meme is new to both versions and scored by both. Review more, or import a test set."
        )
    report = comparison.report(result)
    sides = report["candidate"], report["reference"]
    if as_json:
        print_json(report)
    else:
        print_table([("", *(side["version"] for side in sides)), *formatting.side_by_side(report)])
        click.echo(f"\nAUROC difference: {formatting.estimate(**report['auroc_difference'], sign='+')}")
        click.echo(
            f"With {formatting.labels(sides[0])} labels it fixes {report['fixes']} and breaks {report['breaks']}."
        )
        click.echo(report["verdict"])
    for caveat in formatting.comparison_caveats(report):
        say(caveat)


@models.command()
@click.argument("names", nargs=-1, metavar="[VERSION]...")
@meme_options
@label_options
@meaning_option
@json_option
@with_workspace
def rank(workspace: Workspace, names: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Rank versions, by default the ten newest, with the active one, on memes that none of them was trained on."""
    user, chosen = workspace.owner, MemeFilter(sources=options.pop("sources"), splits=options.pop("splits"))
    named = names or ranking.default_names(workspace, user)
    with progress_bar() as on_progress:
        ground = ranking.rank(workspace, user, named, chosen, on_progress=on_progress, **options)
    report = ranking.report(workspace, user, ground)
    if not report["n"]:
        raise UserError("No labelled meme is new to all versions and scored by all. Review more, or import a test set.")
    if as_json:
        print_json(report)
    else:
        print_table(formatting.ranking_table(report))
    say(f"Measured on {report['n']:,} memes with {formatting.labels(report['versions'][0])} labels.")
    for caveat in formatting.ranking_caveats(report):
        say(caveat)


@models.command("results")
@click.argument("names", nargs=-1, metavar="[VERSION]...")
@click.option(
    "-o",
    "--output",
    "files",
    multiple=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the table as .csv, .md or .tex, or the curves as .pdf, .png or .svg. May be repeated.",
)
@click.option(
    "--measure",
    "measures",
    multiple=True,
    type=click.Choice(list(results.MEASURES)),
    default=results.USUAL_MEASURES,
    show_default=True,
    help="Show this measure. May be repeated. CSV and JSON hold all.",
)
@meme_options
@label_options
@json_option
@with_workspace
def results_(
    workspace: Workspace,
    names: tuple[str, ...],
    files: tuple[Path, ...],
    measures: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Make a table of versions by data set, and a figure of their curves.

    Each source is a data set. It is measured on its test split, unless it has none or --split names another.
    """
    chosen = MemeFilter(sources=options.pop("sources"), splits=options.pop("splits"))
    for file in files:
        result_files.check_name(file)
    with progress_bar() as on_progress:
        table = results.tabulate(workspace, workspace.owner, names, chosen, on_progress=on_progress, **options)
    for file in files:
        result_files.save(table, file, measures)
    if as_json:
        print_json(result_files.records(table))
    else:
        print_table(result_files.grid(table, measures))
    for note in result_files.notes(table):
        say(note)


@models.command()
@click.argument("names", nargs=-1, required=True, metavar="VERSION...")
@new_version_options
@label_options
@recipe_options(only=runs.COMBINING_SETTINGS)
@json_option
@with_workspace
def combine(workspace: Workspace, names: tuple[str, ...], activate: bool, as_json: bool, **options: Any) -> None:
    """Make an ensemble of versions, or weigh the members of one, by evolutionary search.

    The weights are fitted on memes that training may use, and only on scores from members that did not train on them.
    """
    settings = given({name: options.pop(name) for name in runs.COMBINING_SETTINGS})
    make_version(
        workspace, runs.TrainingRequest(settings, combine=names, **options), activate=activate, as_json=as_json
    )


@models.command()
@click.argument("version", required=False)
@click.option("--for", "rule", type=click.Choice(thresholds.THRESHOLD_RULES), help="Choose it for this measure.")
@click.option(
    "--target", type=click.FloatRange(0.01, 1), default=0.9, show_default=True, help="The wanted precision or recall."
)
@click.option("--value", type=float, help="Set it to this score.")
@with_workspace
def threshold(workspace: Workspace, version: str | None, rule: str | None, target: float, value: float | None) -> None:
    """Set the score from which a version, by default the active one, flags a meme.

    --for chooses on out-of-fold scores and on memes that are new to the version, never on test or held-out memes.
    """
    user = workspace.owner
    if rule and value is None:
        found = thresholds.evidence(workspace, user, version)
        with progress_bar() as on_progress:
            runner.score_missing(workspace, found.version, found.unscored, on_progress)
        found = thresholds.evidence(workspace, user, found.version.name)
        value = found.choose(rule, target)
        figures = reporting.figures(found.rows, value)
        say(
            f"On {figures['n']:,} memes: precision {formatting.figure(figures, 'precision')}, "
            f"recall {formatting.figure(figures, 'recall')}."
        )
    elif rule or value is None:
        raise click.UsageError("Give either --for or --value.")
    changed = thresholds.set_threshold(workspace, user, version, value)
    click.echo(f"{changed.name} flags memes from {changed.threshold:.3f}.")
