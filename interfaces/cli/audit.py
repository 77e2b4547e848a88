"""`audit`."""

from pathlib import Path

import click

from interfaces.cli.common import progress_bar, say, with_workspace
from workflows.audit import downloads, probes, report
from workflows.audit.study import Question, Training
from workflows.export.snapshots import CURRENT, IMPORTED
from workflows.workspace import Workspace


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="audit.html",
    show_default=True,
    help="The file to write.",
)
@click.option("--version", "version_name", help="Audit this version instead of the active one.")
@click.option("--source", "sources", multiple=True, help="Only this source. May be repeated.")
@click.option("--split", "splits", multiple=True, help="Only this split. May be repeated.")
@click.option(
    "--labels", type=click.Choice([CURRENT, IMPORTED]), default=CURRENT, show_default=True, help="Which labels count."
)
@click.option(
    "--training-memes",
    type=click.Choice([choice.value for choice in Training]),
    default=Training.OUT_OF_FOLD.value,
    show_default=True,
    help="How to count memes that the version was trained on.",
)
@click.option("--threshold", type=float, help="Use this instead of the version's own.")
@click.option(
    "--hatecheck",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="HateCheck's table of test cases, for results by function and by group.",
)
@click.option("--no-pictures", is_flag=True, help="Leave the worst errors' pictures out, instead of blurring them.")
@with_workspace
def audit(
    workspace: Workspace,
    output: Path,
    version_name: str | None,
    sources: tuple[str, ...],
    splits: tuple[str, ...],
    labels: str,
    training_memes: str,
    threshold: float | None,
    hatecheck: Path | None,
    no_pictures: bool,
) -> None:
    """Write a self-contained HTML report on a version: quality, slices, pairs, modalities and worst errors."""
    question = Question(version_name, labels, sources, splits, Training(training_memes), threshold)
    cases = probes.read_hatecheck(hatecheck) if hatecheck else []
    with progress_bar() as on_progress:
        study = report.write_report(
            workspace,
            workspace.owner,
            question,
            output,
            pictures=not no_pictures,
            hatecheck=cases,
            on_progress=on_progress,
        )
    say(f"{downloads.provenance_in_words(study)}.")
    click.echo(output)
