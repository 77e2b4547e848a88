"""`users` and `erase`."""

from itertools import islice

import click

from memeaudit.interfaces.cli.common import ask_password, print_table, progress_bar, say, with_workspace
from memeaudit.workflows import memes
from memeaudit.workflows.maintenance import erasure, purging
from memeaudit.workflows.permissions import Role
from memeaudit.workflows.team import accounts
from memeaudit.workflows.workspace import Workspace

_NAMED = 20
_ROLE = click.Choice([role.value for role in Role])


@click.group()
def users() -> None:
    """Manage accounts. Once there is one, the app asks everyone to log in."""


@users.command("list")
@with_workspace
def list_users(workspace: Workspace) -> None:
    """List the accounts."""
    people = accounts.list_accounts(workspace, workspace.owner)
    print_table([(person.name, person.role, "disabled" if person.disabled else "") for person in people])


@users.command()
@click.argument("name")
@click.option("--role", type=_ROLE, required=True)
@with_workspace
def add(workspace: Workspace, name: str, role: str) -> None:
    """Make an account. The password is asked for, or read from standard input."""
    person = accounts.add(workspace, workspace.owner, name, Role(role), ask_password())
    say(f"Added {person.name} as {person.role}.")


@users.command()
@click.argument("name")
@click.option("--role", type=_ROLE)
@click.option("--disable/--enable", "disabled", default=None, help="Disabling ends its logins and keeps its decisions.")
@with_workspace
def change(workspace: Workspace, name: str, role: str | None, disabled: bool | None) -> None:
    """Change an account's role, or disable it."""
    if role is None and disabled is None:
        raise click.UsageError("Give --role, --disable or --enable.")
    accounts.change(workspace, workspace.owner, name, role=Role(role) if role else None, disabled=disabled)
    say(f"Changed {name}.")


@users.command()
@click.argument("name")
@with_workspace
def password(workspace: Workspace, name: str) -> None:
    """Set a new password, which ends the account's logins."""
    accounts.set_password(workspace, workspace.owner, name, ask_password())
    say(f"Changed the password of {name}.")


@click.command()
@click.argument("references", metavar="[ID]...", nargs=-1)
@click.option(
    "--older-than", "days", type=click.IntRange(1, 36500), metavar="DAYS", help="All that came in before then."
)
@click.option("--author", "authors", multiple=True, metavar="[SOURCE:]NAME", help="All of this author's posts.")
@click.option("--with-reposts", is_flag=True, help="Also the memes that show the same picture or content.")
@click.option("--finish", is_flag=True, help="Finish an erasure that was held up.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@with_workspace
def erase(
    workspace: Workspace,
    references: tuple[str, ...],
    days: int | None,
    authors: tuple[str, ...],
    with_reposts: bool,
    finish: bool,
    yes: bool,
) -> None:
    """Erase memes for good: their text, author, notes, features and each picture that no other meme uses."""
    if not (references or days or authors or finish):
        raise click.UsageError("Give ids, --author or --older-than.")
    keys = [memes.resolve(workspace, reference, withdrawn=True) for reference in references]
    keys += [key for author in authors for key in memes.posts_of(workspace, author)]
    for author in authors:
        if note := memes.namesakes_note(workspace, author):
            say(note)
    reposts = erasure.reposts(workspace, workspace.owner, keys=keys, older_than_days=days)
    if with_reposts:
        keys += reposts
    elif reposts:
        names = ", ".join(islice(reposts.values(), _NAMED)) + (" and more" if len(reposts) > _NAMED else "")
        say(f"Memes that stay and show the same picture or content: {len(reposts):,} ({names}).")
    number = erasure.count(workspace, workspace.owner, keys=keys, older_than_days=days)
    if number and not yes:
        click.confirm(f"Erase {number:,} memes for good?", abort=True, err=True)
    with progress_bar() as on_progress:
        erased = erasure.erase(workspace, workspace.owner, keys=keys, older_than_days=days, on_progress=on_progress)
    if leftovers := purging.leftovers(workspace):
        raise click.ClickException(" ".join([f"The erasure of {erased:,} memes is not complete.", *leftovers]))
    click.echo(f"Erased {erased:,} memes.")
