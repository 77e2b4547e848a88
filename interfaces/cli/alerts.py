"""`alerts`."""

from typing import Any

import click

from memeaudit.interfaces.cli.common import print_table, say, with_workspace
from memeaudit.workflows.alerts import destinations, subscriptions
from memeaudit.workflows.alerts.subscriptions import person_named
from memeaudit.workflows.workspace import Workspace

_name = click.argument("name")


@click.group()
def alerts() -> None:
    """Manage alerts. They are sent while `memeaudit serve` runs. NAME is an account, or `owner` if you work alone."""


@alerts.command()
@_name
@click.option("--threshold", default=subscriptions.DEFAULT_THRESHOLD, show_default=True, help="The lowest score.")
@click.option("--category", "chosen", multiple=True, help="Only this category. May be repeated.  [default: all]")
@click.option("--minutes", default=subscriptions.DEFAULT_MINUTES, show_default=True, help="Between two messages.")
@with_workspace
def subscribe(workspace: Workspace, name: str, **options: Any) -> None:
    """Alert a person to undecided memes that pass their threshold. It replaces their earlier subscription."""
    subscriptions.subscribe(workspace, person_named(workspace, name), **options)
    say(f"{name} gets alerts for memes that are scored from now on.")


@alerts.command()
@_name
@with_workspace
def unsubscribe(workspace: Workspace, name: str) -> None:
    """End a person's alerts."""
    subscriptions.unsubscribe(workspace, person_named(workspace, name))
    say(f"{name} gets no more alerts.")


@alerts.command("list")
@with_workspace
def list_(workspace: Workspace) -> None:
    """List who gets alerts, and by which service."""
    rows = [
        (
            each.person.name,
            f"{each.subscription.threshold:g}" if each.subscription else "",
            (", ".join(each.subscription.categories) or "(all)") if each.subscription else "",
            each.service or "",
            each.state,
            each.stopped or "",
        )
        for each in destinations.list_recipients(workspace, workspace.owner)
    ]
    print_table([("person", "threshold", "categories", "service", "state", "problem"), *rows])


@alerts.command("send-to")
@_name
@click.option("--url", prompt="Apprise URL", hide_input=True, help="Asked for if left out, as it holds secrets.")
@click.option("--address", help="Where people open the app, for the links. Needed once.")
@with_workspace
def send_to(workspace: Workspace, name: str, url: str, address: str | None) -> None:
    """Also send a person's alerts to email or chat, through Apprise."""
    person = person_named(workspace, name)
    service = destinations.set_destination(workspace, workspace.owner, person, url, address=address)
    say(f"The alerts of {name} also go by {service}.")


@alerts.command("stop-sending")
@_name
@with_workspace
def stop_sending(workspace: Workspace, name: str) -> None:
    """Remove a person's destination. They still get alerts in the app."""
    destinations.remove(workspace, workspace.owner, person_named(workspace, name))
    say(f"{name} now gets alerts in the app only.")


@alerts.command("test")
@_name
@with_workspace
def send_test(workspace: Workspace, name: str) -> None:
    """Send a test message now. Exits 1 if the service does not take it."""
    destinations.send_test(workspace, workspace.owner, person_named(workspace, name))
    say("The service took the test message.")
