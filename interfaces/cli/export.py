"""`export` and `snapshots`."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from memeaudit.interfaces.cli.common import print_table, progress_bar, say, with_workspace
from memeaudit.interfaces.cli.options import meaning_option, meme_options
from memeaudit.workflows.datasets.snapshots import CURRENT, IMPORTED, create_snapshot, list_snapshots
from memeaudit.workflows.export import kinds
from memeaudit.workflows.export.label_studio import LABELLING_SETUP
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.workspace import Workspace

_DAY = click.DateTime(["%Y-%m-%d"])
_KINDS_HELP = "\b\nWHAT is one of:\n" + "\n".join(f"  {name:<13} {kind.summary}" for name, kind in kinds.KINDS.items())


@click.command(epilog=_KINDS_HELP)
@click.argument("what", type=click.Choice(list(kinds.KINDS)), metavar="WHAT")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="The file or folder to write.")
@meme_options
@click.option("--since", type=_DAY, metavar="DAY", help="Only from this day on, as YYYY-MM-DD in UTC.")
@click.option("--until", type=_DAY, metavar="DAY", help="Only up to and including this day.")
@click.option("--person", help="Only what this person decided or recorded.")
@click.option("--labels", type=click.Choice([CURRENT, IMPORTED]), default=CURRENT, show_default=True)
@meaning_option
@click.option("--snapshot", help="Use this snapshot's memes, labels and pairs.")
@click.option("--version", help="Use this version's scores instead of the active one's.")
@click.option("--real-names", is_flag=True, help="Give people's names instead of pseudonyms.")
@click.option("--with-undone", is_flag=True, help="Include undone and superseded decisions.")
@with_workspace
def export(
    workspace: Workspace, what: str, output: Path, since: datetime | None, until: datetime | None, **chosen: Any
) -> None:
    """Write data to a file, whose ending names the format: .jsonl, .csv, .tsv, .xlsx, .parquet, .json or .zip."""
    selection = ExportOptions(since=since.date() if since else None, until=until.date() if until else None, **chosen)
    with progress_bar() as on_progress:
        result = kinds.export(workspace, workspace.owner, what, output, selection, on_progress=on_progress)
    for notice in result.notices:
        say(notice)
    if what == "label-studio":
        click.echo(f"Give the Label Studio project this labelling set-up:\n{LABELLING_SETUP}", err=True)
    rows = "1 row" if result.rows == 1 else f"{result.rows:,} rows"
    click.echo(f"Wrote {rows} to {output}{result.made_with and ', with '}{result.made_with}.")


@click.group()
def snapshots() -> None:
    """Freeze labels and pairs under a name, for `train`, `evaluate` and `export` to use with --snapshot."""


@snapshots.command()
@click.argument("name")
@with_workspace
def create(workspace: Workspace, name: str) -> None:
    """Freeze the current labels and the confirmed pairs."""
    made = create_snapshot(workspace, workspace.owner, name)
    click.echo(f"Snapshot {made.name}: {made.memes:,} memes, {made.labelled:,} with a label, and {made.pairs:,} pairs.")


@snapshots.command("list")
@with_workspace
def list_(workspace: Workspace) -> None:
    """List the snapshots, newest first."""
    rows = [
        (each.name, f"{each.created_at:%Y-%m-%d %H:%M}", each.memes, each.labelled, each.pairs)
        for each in list_snapshots(workspace, workspace.owner)
    ]
    print_table([("name", "made (UTC)", "memes", "labelled", "pairs"), *rows])
