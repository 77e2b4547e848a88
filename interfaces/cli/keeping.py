"""`backup`, `restore`, `check` and `move`."""

import os
from pathlib import Path

import click

from interfaces.cli import workspace_option
from interfaces.cli.common import named_root, plain_errors, print_table, progress_bar, say
from workflows.keeping import move as moving
from workflows.keeping import restore as restoring
from workflows.keeping.backup import back_up
from workflows.keeping.check import damage
from workflows.storage.locations import VARIABLES
from workflows.workspace import Workspace, default_root


def _existing(option: Path | None) -> Workspace:
    workspace = Workspace(named_root(option) or default_root(), create=False)
    click.get_current_context().call_on_close(workspace.engine.dispose)
    return workspace


def _tell_of_replaced(folder: Path | None) -> None:
    if folder:
        say(f"What this replaced is in {folder}. Delete it once all is well.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--no-pictures", is_flag=True, help="Leave out pictures and region files, if you keep those otherwise.")
@workspace_option
@plain_errors()
def backup(workspace: Path | None, file: Path, no_pictures: bool) -> None:
    """Write the database, pictures and ensembles to FILE, as they stand at one moment. The app can keep running."""
    with progress_bar() as on_progress:
        written = back_up(_existing(workspace), file, pictures=not no_pictures, on_progress=on_progress)
    click.echo(f"Wrote {file}. Memes: {written.memes:,}; pictures: {written.pictures:,}.")
    if written.damaged:
        raise click.ClickException(
            f"Files that are missing or damaged in the workspace, and so in the backup: {len(written.damaged):,}. "
            "`memeaudit check` names them."
        )


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Replace the workspace that is there. Its old files are set aside.")
@workspace_option
@plain_errors()
def restore(workspace: Path | None, file: Path, replace: bool) -> None:
    """Make the workspace what it was when FILE was written. On PostgreSQL, it needs an empty database."""
    root = named_root(workspace) or default_root()
    with progress_bar() as on_progress:
        restored = restoring.restore(root, file, replace=replace, on_progress=on_progress)
    click.echo(f"Restored {root} as it was on {restored.made_at:%Y-%m-%d at %H:%M} UTC.")
    if not restored.with_pictures:
        say("This backup holds no pictures. `memeaudit check` names any that are missing.")
    _tell_of_replaced(restored.replaced)


@click.command()
@workspace_option
@plain_errors()
def check(workspace: Path | None) -> None:
    """Verify the database, every picture and every ensemble. Exits with 1 on damage."""
    found = 0
    with progress_bar() as on_progress:
        for sentence in damage(_existing(workspace), on_progress=on_progress):
            print_table([[sentence]])
            found += 1
    if found:
        raise click.ClickException(f"The workspace is damaged. Faults: {found:,}.")
    click.echo("The database, the pictures and the ensembles are sound.")


@click.command()
@click.option("--database", metavar="URL", help="An empty database: postgresql://USER:PASSWORD@HOST:PORT/NAME.")
@click.option("--pictures", metavar="URL", help="A place in an existing bucket: s3://BUCKET/FOLDER.")
@workspace_option
@plain_errors()
def move(workspace: Path | None, **urls: str | None) -> None:
    """Move the database from SQLite to PostgreSQL, or the pictures to S3, and use them there. Stop the app first."""
    if not any(urls.values()):
        raise click.UsageError("Give --database, --pictures or both.")
    for name, url in urls.items():
        if url and os.environ.get(VARIABLES[name]) == url:
            del os.environ[VARIABLES[name]]  # It names where they will be, not where they are.
    with progress_bar() as on_progress:
        moved = moving.move(_existing(workspace), **urls, on_progress=on_progress)
    click.echo(f"Moved the {' and the '.join(name for name, url in urls.items() if url)}.")
    if moved.damaged_pictures:
        say(f"Pictures that were missing or damaged: {moved.damaged_pictures:,}. `memeaudit check` names them.")
    _tell_of_replaced(moved.replaced)
