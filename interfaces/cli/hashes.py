"""`hashes`: sharing known memes as lists of PDQ hashes."""

from dataclasses import asdict
from pathlib import Path

import click

from memeaudit.formats.disk import atomic_write
from memeaudit.interfaces.cli.common import json_option, print_list, progress_bar, say, with_workspace
from memeaudit.workflows.known_memes import hash_lists, matching
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.workspace import Workspace


@click.group()
def hashes() -> None:
    """Share known memes as lists of PDQ hashes. A match flags a meme, and never decides it."""


def _catch_up(workspace: Workspace) -> None:
    with progress_bar() as on_progress:
        backlog.index_all(workspace, on_progress=on_progress)
        matching.catch_up(workspace, on_progress=on_progress)


@hashes.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", help="What the card calls the list.  [default: the file's name]")
@click.option("--replace", is_flag=True, help="Replace the list that has this name.")
@with_workspace
def import_(workspace: Workspace, file: Path, name: str | None, replace: bool) -> None:
    """Flag the undecided memes that match a list, now and as they arrive. FILE is text, CSV or JSON."""
    say(hash_lists.import_list(workspace, workspace.owner, name or file.stem, file.read_bytes(), replace=replace))
    _catch_up(workspace)


@hashes.command()
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="[default: standard output]")
@with_workspace
def export(workspace: Workspace, output: Path | None) -> None:
    """Write the hashes of the memes that the team has judged hateful, one to a line."""
    _catch_up(workspace)
    text = hash_lists.export(workspace, workspace.owner)
    if output:
        with atomic_write(output) as draft:
            draft.write_text(text)
    else:
        click.echo(text, nl=False)
    say(f"Hashes written: {len(text.split()):,}.")


@hashes.command("list")
@json_option
@with_workspace
def list_(workspace: Workspace, as_json: bool) -> None:
    """List the imported lists, with the number of memes that each has matched."""
    found = hash_lists.listed(workspace, workspace.owner)
    print_list(
        [asdict(each) for each in found],
        [(each.name, each.size, each.matches, f"{each.created_at:%Y-%m-%d}") for each in found],
        ("name", "hashes", "matches", "imported"),
        as_json=as_json,
        if_empty="There are none. `memeaudit hashes import FILE` adds one.",
    )


@hashes.command()
@click.argument("name")
@with_workspace
def remove(workspace: Workspace, name: str) -> None:
    """Remove a list, and take back the flags that it gave."""
    hash_lists.remove(workspace, workspace.owner, name)
    _catch_up(workspace)
    say(f"Removed {name}.")
