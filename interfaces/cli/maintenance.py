"""`backup`, `restore`, `check` and `move`."""

import os
from pathlib import Path

import click

from memeaudit.interfaces.cli.common import printable, progress_bar, say, with_root
from memeaudit.workflows.maintenance import move as moving
from memeaudit.workflows.maintenance import restore as restoring
from memeaudit.workflows.maintenance.check import damage
from memeaudit.workflows.storage.backup import back_up
from memeaudit.workflows.storage.locations import VARIABLES
from memeaudit.workflows.workspace import Workspace


def _existing(root: Path) -> Workspace:
    workspace = Workspace(root, create=False)
    click.get_current_context().call_on_close(workspace.engine.dispose)
    return workspace


def _report_replaced(folder: Path | None) -> None:
    if folder:
        say(f"What this replaced is in {folder}. Delete it once all is well.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--no-pictures", is_flag=True, help="Leave out pictures and region files, if you keep those otherwise.")
@with_root
def backup(root: Path, file: Path, no_pictures: bool) -> None:
    """Write the database, pictures and ensembles to FILE, as they stand at one moment. The app can keep running."""
    with progress_bar() as on_progress:
        written = back_up(_existing(root), file, pictures=not no_pictures, on_progress=on_progress)
    click.echo(f"Wrote {file}. Memes: {written.memes:,}; pictures: {written.pictures:,}.")
    if written.damaged:
        raise click.ClickException(
            f"Files that are missing or damaged in the workspace, and so in the backup: {len(written.damaged):,}. "
            "`memeaudit check` names them."
        )


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Replace the workspace that is there. Its old files are set aside.")
@click.option("--take-over", is_flag=True, help="The original is lost: use its bucket, webhooks and connections.")
@with_root
def restore(root: Path, file: Path, replace: bool, take_over: bool) -> None:
    """Make the workspace what it was when FILE was written, but keep later erasures, quarantines and access."""
    with progress_bar() as on_progress:
        restored = restoring.restore(root, file, replace=replace, take_over=take_over, on_progress=on_progress)
    click.echo(f"Restored {root} as it was on {restored.made_at:%Y-%m-%d at %H:%M} UTC.")
    if not restored.with_pictures:
        say("This backup holds no pictures. `memeaudit check` names any that are missing.")
    if restored.carried_over:
        say("Later erasures, quarantines and deleted posts still hold. Accounts, tokens and webhooks are the newest.")
    else:
        say("No newer database could be read. Check what was erased, quarantined, revoked or disabled since then.")
    for sentence in restored.to_do:
        say(sentence)
    _report_replaced(restored.replaced)


@click.command()
@with_root
def check(root: Path) -> None:
    """Verify the database, every picture and every ensemble. Exits with 1 on damage."""
    found = 0
    with progress_bar() as on_progress:
        for sentence in damage(_existing(root), on_progress=on_progress):
            click.echo(printable(sentence))
            found += 1
    if found:
        raise click.ClickException(f"The workspace is damaged. Faults: {found:,}.")
    click.echo("The database, the pictures and the ensembles are sound.")


@click.command()
@click.option("--database", metavar="URL", help="An empty database: postgresql://USER:PASSWORD@HOST:PORT/NAME.")
@click.option("--pictures", metavar="URL", help="A place in an existing bucket: s3://BUCKET/FOLDER.")
@with_root
def move(root: Path, **urls: str | None) -> None:
    """Move the database from SQLite to PostgreSQL, or the pictures to S3, and use them there. Stop the app first."""
    if not any(urls.values()):
        raise click.UsageError("Give --database, --pictures or both.")
    for name, url in urls.items():
        if url and os.environ.get(VARIABLES[name]) == url:
            del os.environ[VARIABLES[name]]  # It names where they will be, not where they are.
    with progress_bar() as on_progress:
        moved = moving.move(_existing(root), **urls, on_progress=on_progress)
    click.echo(f"Moved the {' and the '.join(name for name, url in urls.items() if url)}.")
    if moved.damaged_pictures:
        say(f"Pictures that were missing or damaged: {moved.damaged_pictures:,}. `memeaudit check` names them.")
    _report_replaced(moved.replaced)
