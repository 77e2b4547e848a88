"""`score` and `explain`."""

import click

from memeaudit.interfaces.cli.common import json_option, print_json, print_table, progress_bar, say, with_workspace
from memeaudit.model.api.explanation import DEFAULT_METHOD, METHODS
from memeaudit.workflows import memes
from memeaudit.workflows.pipeline import backlog, on_demand
from memeaudit.workflows.serving.status import scoring_failures
from memeaudit.workflows.worker.catching_up import catch_up
from memeaudit.workflows.workspace import Workspace


@click.command()
@click.option(
    "--explain", "ahead", type=click.IntRange(0), default=0, metavar="N", help="Also explain the first N of the queue."
)
@with_workspace
def score(workspace: Workspace, ahead: int) -> None:
    """Score all that the active version has not scored, and order the queue by the team's decisions.

    Exits 1 if a meme could not be scored.
    """
    with progress_bar() as on_progress:
        tried = catch_up(workspace, on_progress)
        explained = 0
        while ahead and backlog.explain_next(workspace, ahead=ahead):
            explained += 1
            on_progress("Explaining", explained, max(explained, ahead))
    failures = scoring_failures(workspace)
    click.echo(f"Scored {tried - sum(failures.values()):,} memes.")
    for cause, number in failures.items():
        say(f"{number:,} not scored: {cause}")
    if failures:
        raise SystemExit(1)


@click.command()
@click.argument("reference", metavar="ID")
@click.option("--version", "version_name", help="Explain this version's score instead of the active one's.")
@click.option(
    "--method", type=click.Choice(list(METHODS)), default=DEFAULT_METHOD, show_default=True, help="Captum's method."
)
@json_option
@with_workspace
def explain(workspace: Workspace, reference: str, version_name: str | None, method: str, as_json: bool) -> None:
    """Explain one meme's score by modality, word and region. Use source:id where the id is ambiguous."""
    key = memes.resolve(workspace, reference)
    explanation = on_demand.explain(workspace, workspace.owner, key, version_name=version_name, method=method)
    if as_json:
        print_json(explanation)
        return
    parts = [("modality", name, value) for name, value in explanation["modalities"].items()]
    if explanation["printed_caption"] is not None:
        parts.append(("of the image", "printed caption", explanation["printed_caption"]))
    parts += [("word", word["word"], word["score"]) for word in explanation["words"]]
    strongest = sorted(explanation["regions"], key=lambda region: -abs(region["score"]))[:5]
    parts += [("region", " ".join(f"{edge:.2f}" for edge in region["box"]), region["score"]) for region in strongest]
    parts.append(("check", "convergence error", explanation["convergence_error"]))
    click.echo(f"Score {explanation['proba']:.3f}. Each part is in logits; positive points towards hateful.")
    print_table([(kind, name, f"{value:+.3f}") for kind, name, value in parts])
    if explanation["members"]:
        click.echo("The members' own scores: " + " ".join(f"{member:.3f}" for member in explanation["members"]))
