"""`connections`."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from memeaudit.interfaces.cli.common import (
    ask_password,
    json_option,
    print_json,
    print_list,
    print_table,
    say,
    with_workspace,
)
from memeaudit.workflows.connectors import connections as stored
from memeaudit.workflows.connectors.registry import CONNECTORS
from memeaudit.workflows.workspace import Workspace

_source = click.argument("source")


@click.group()
def connections() -> None:
    """Fetch a platform's reports and carry out verdicts there. Connections run while `memeaudit serve` does."""


def _platforms_options(command: Callable[..., None]) -> Callable[..., None]:
    options = {each.name: each for kind in CONNECTORS.values() for each in kind.options}
    for name, option in reversed(options.items()):
        about = f"{option.about}  [default: {option.default}]" if option.default else option.about
        command = click.option(f"--{name}", help=about)(command)
    return command


@connections.command()
@click.argument("platform", type=click.Choice(list(CONNECTORS)))
@click.argument("account")
@_platforms_options
@click.option("--source", help="The source of its memes, which names the connection.  [default: PLATFORM]")
@with_workspace
def add(workspace: Workspace, platform: str, account: str, source: str | None, **options: Any) -> None:
    """Connect an account as a trial, or change its password. That is asked for, or read from standard input."""
    owner, password = workspace.owner, ask_password(twice=False)
    given = {name: value for name, value in options.items() if value is not None}
    source = stored.connect(workspace, owner, platform, account, password, options=given, source=source)
    is_trial = stored.find(workspace, owner, source).trial
    say(f"Connected {source}." + f" It is a trial until you run: memeaudit connections go-live {source}" * is_trial)


@connections.command("list")
@json_option
@with_workspace
def list_connections(workspace: Workspace, as_json: bool) -> None:
    """List the connections, with their state and last error."""
    found = stored.list_connections(workspace, workspace.owner)
    fields = ("source", "account", "state", "taken_in", "not_taken_in", "waiting", "carried_out")
    rows = [(*(getattr(each, name) for name in fields), each.problem or "") for each in found]
    header = (*(name.replace("_", " ") for name in fields), "last error")
    advice = "There are no connections. Add one with: memeaudit connections add bluesky HANDLE"
    print_list([*map(asdict, found)], rows, header, as_json=as_json, if_empty=advice)


@connections.command()
@_source
@json_option
@with_workspace
def show(workspace: Workspace, source: str, as_json: bool) -> None:
    """List what waits or a trial would do, what was carried out, and what could not be fetched: the newest 50 each."""
    found = stored.activity(workspace, workspace.owner, source)
    waits = "would do" if stored.find(workspace, workspace.owner, source).trial else "waiting"
    parts = {waits: found.waiting, "done": found.done, "not fetched": found.not_taken_in}
    rows = [(part, each.post, each.action, each.problem or "") for part, items in parts.items() for each in items]
    header = ("state", "post", "action", "problem")
    print_list(asdict(found), rows, header, as_json=as_json, if_empty="No reported post has a verdict yet.")


@connections.command()
@_source
@click.option("--default", metavar="LABEL", help="For a hateful post whose group has no label of its own.")
@click.option("--group", "groups", multiple=True, metavar="GROUP=LABEL", help="May be repeated. GROUP= unsets one.")
@json_option
@with_workspace
def labels(workspace: Workspace, source: str, default: str | None, groups: tuple[str, ...], as_json: bool) -> None:
    """Show or choose the label for each group that is attacked."""
    if any("=" not in each for each in groups):
        raise click.BadParameter("Give it as GROUP=LABEL.", param_hint="--group")
    owner, now = workspace.owner, stored.find(workspace, workspace.owner, source)
    if default or groups:
        given = now.group_labels | {group: label for group, _, label in (each.rpartition("=") for each in groups)}
        chosen = {group: label for group, label in given.items() if label}
        stored.set_labels(workspace, owner, source, default or now.default_label, chosen)
        now = stored.find(workspace, owner, source)
    if as_json:
        print_json({"default": now.default_label, "groups": now.group_labels, "offered": now.labels_offered})
    else:
        print_table([("group", "label"), *now.group_labels.items(), ("(any other)", now.default_label or "(none)")])
        say(f"The labels to choose from are: {', '.join(now.labels_offered)}.")


@connections.command("test")
@_source
@with_workspace
def check(workspace: Workspace, source: str) -> None:
    """Sign in now and fetch the platform's labels anew. Exits 1 if the account may not label posts."""
    stored.check(workspace, workspace.owner, source)
    say("The account may label posts.")


@connections.command("go-live")
@_source
@with_workspace
def go_live(workspace: Workspace, source: str) -> None:
    """End the trial. What `show` lists is carried out, and so is each later verdict."""
    stored.set_trial(workspace, workspace.owner, source, to=False)
    say("Verdicts are carried out from now on.")


@connections.command()
@_source
@with_workspace
def trial(workspace: Workspace, source: str) -> None:
    """Go back to a trial: reports come in, and verdicts wait."""
    stored.set_trial(workspace, workspace.owner, source, to=True)
    say("Verdicts wait from now on.")


@connections.command()
@_source
@with_workspace
def pause(workspace: Workspace, source: str) -> None:
    """Stop calling the platform. Reports and verdicts wait until `resume`."""
    stored.pause(workspace, workspace.owner, source)
    say(f"The connection {source} is paused.")


@connections.command()
@_source
@with_workspace
def resume(workspace: Workspace, source: str) -> None:
    """Go on, and try all that has failed again now."""
    stored.resume(workspace, workspace.owner, source)
    say(f"The connection {source} runs.")


@connections.command()
@_source
@with_workspace
def remove(workspace: Workspace, source: str) -> None:
    """Disconnect, and forget the password. The memes stay here, and the labels stay there."""
    stored.remove(workspace, workspace.owner, source)
    say(f"The connection {source} is removed.")
