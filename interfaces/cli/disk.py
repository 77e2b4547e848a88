"""`disk`: what the workspace takes, and the parts of it that can be made again."""

import click
from tqdm import tqdm

from memeaudit.interfaces.cli.common import json_option, print_list, progress_bar, with_workspace
from memeaudit.workflows.maintenance.disk import drop_features, usage
from memeaudit.workflows.serving.status import counts
from memeaudit.workflows.similar import vector_store
from memeaudit.workflows.workspace import Workspace


@click.group()
def disk() -> None:
    """See what the workspace takes on disk, and free or rebuild parts of it."""


def _size(number: float) -> str:
    return str(tqdm.format_sizeof(number, "B")) if number >= 1000 else f"{number:.0f}B"


@disk.command()
@json_option
@with_workspace
def show(workspace: Workspace, as_json: bool) -> None:
    """Show the size of each part of the workspace's folder, in all and for one meme."""
    used, memes = usage(workspace), counts(workspace)["memes"]
    rows = [(part, _size(size), _size(size / memes) if memes else "") for part, size in used.items()]
    print_list({"memes": memes, "bytes": used}, rows, ("part", "in all", "a meme"), as_json=as_json)


@disk.command("drop-features")
@click.option(
    "--older-than", type=click.IntRange(0), default=0, metavar="DAYS", help="Keep those computed in the last DAYS days."
)
@with_workspace
def drop(workspace: Workspace, older_than: int) -> None:
    """Delete the encoders' cached outputs. Scores, explanations and search stay as they are.

    Training, and scoring with another version, then run the encoders again on the memes that they use.
    """
    click.echo(f"Freed {_size(drop_features(workspace, workspace.owner, older_than_days=older_than))}.")


@disk.command("rebuild-index")
@with_workspace
def rebuild_index(workspace: Workspace) -> None:
    """Make the index of similar memes anew from the database. The app can run meanwhile."""
    with progress_bar() as on_progress:
        vector_store.rebuild(workspace, on_progress=on_progress)
    click.echo("The search index is rebuilt.")
