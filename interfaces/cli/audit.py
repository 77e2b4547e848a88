"""`audit`."""

from pathlib import Path
from typing import Any

import click

from memeaudit.interfaces.cli.common import progress_bar, say, with_workspace
from memeaudit.interfaces.cli.options import labels_option, meaning_option, meme_options
from memeaudit.workflows.audit import downloads, probes, report
from memeaudit.workflows.audit.study import Question, Training
from memeaudit.workflows.workspace import Workspace


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="audit.html",
    show_default=True,
    help="The file to write.",
)
@click.option("--version", help="Audit this version instead of the active one.")
@meme_options
@labels_option
@meaning_option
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
@click.option(
    "--hide-in-pictures",
    type=click.IntRange(0, 1000),
    default=0,
    metavar="N",
    help="Also test evasion through pictures and videos, with N sentences of each label. Each needs OCR.",
)
@click.option("--no-pictures", is_flag=True, help="Leave the worst errors' pictures out, instead of blurring them.")
@with_workspace
def audit(
    workspace: Workspace,
    output: Path,
    training_memes: str,
    hatecheck: Path | None,
    hide_in_pictures: int,
    no_pictures: bool,
    **chosen: Any,
) -> None:
    """Write a self-contained HTML report on a version: quality, slices, pairs, modalities, evasion and worst errors."""
    question = Question(training=Training(training_memes), **chosen)
    cases = probes.read_hatecheck(hatecheck) if hatecheck else []
    with progress_bar() as on_progress:
        study = report.write_report(
            workspace,
            workspace.owner,
            question,
            output,
            pictures=not no_pictures,
            hatecheck=cases,
            hidden_in_pictures=hide_in_pictures,
            on_progress=on_progress,
        )
    say(f"{downloads.provenance_in_words(study)}.")
    click.echo(output)
