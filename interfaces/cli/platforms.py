"""`tokens` and `webhooks`."""

from dataclasses import asdict

import click

from memeaudit.interfaces.cli.common import json_option, print_list, say, with_workspace
from memeaudit.workflows.platforms import events
from memeaudit.workflows.platforms import tokens as stored_tokens
from memeaudit.workflows.platforms import webhooks as stored_webhooks
from memeaudit.workflows.platforms.tokens import TokenScope
from memeaudit.workflows.workspace import Workspace

_number = click.argument("key", metavar="NUMBER", type=int)


@click.group()
def tokens() -> None:
    """Manage the HTTP API's tokens."""


@tokens.command("add")
@click.argument("name")
@click.option("--source", help="The source whose memes the token submits and reads.  [default: NAME]")
@click.option(
    "--scope",
    "scopes",
    multiple=True,
    type=click.Choice([scope.value for scope in TokenScope]),
    help="What it may do. Repeat for several.  [default: all]",
)
@click.option(
    "--rate", type=int, default=stored_tokens.DEFAULT_PER_MINUTE, show_default=True, help="Requests a minute."
)
@with_workspace
def add_token(workspace: Workspace, name: str, source: str | None, scopes: tuple[str, ...], rate: int) -> None:
    """Make a token and print it. It cannot be shown again."""
    granted = [TokenScope(scope) for scope in scopes] or list(TokenScope)
    click.echo(stored_tokens.add(workspace, workspace.owner, name, source=source, scopes=granted, per_minute=rate))
    say("Keep this token now: it cannot be shown again.")


def _token_row(token: stored_tokens.Token) -> tuple[object, ...]:
    used = f"{token.used_at:%Y-%m-%d %H:%M} UTC" if token.used_at else "never"
    return token.name, token.source, ",".join(token.scopes), token.per_minute, used


@tokens.command("list")
@json_option
@with_workspace
def list_tokens(workspace: Workspace, as_json: bool) -> None:
    """List the tokens that are in force."""
    found = stored_tokens.list_tokens(workspace, workspace.owner)
    fields = ("name", "source", "scopes", "per_minute", "created_at", "used_at")
    records = [{field: getattr(token, field) for field in fields} for token in found]
    header = ("name", "source", "scopes", "rate", "last used")
    advice = "There are no tokens. Make one with: memeaudit tokens add NAME"
    print_list(records, [*map(_token_row, found)], header, as_json=as_json, if_empty=advice)


@tokens.command()
@click.argument("name")
@with_workspace
def revoke(workspace: Workspace, name: str) -> None:
    """End a token at once. Its source's memes stay."""
    stored_tokens.revoke(workspace, workspace.owner, name)
    say("The token is revoked.")


@click.group()
def webhooks() -> None:
    """Manage webhooks. They are sent while `memeaudit serve` runs."""


@webhooks.command("add")
@click.argument("url")
@click.option("--source", help="Send only this source's events.  [default: every source's]")
@with_workspace
def add_webhook(workspace: Workspace, url: str, source: str | None) -> None:
    """Send flags and labels to URL, and print the secret that signs them."""
    key, secret = stored_webhooks.add(workspace, workspace.owner, url, source=source)
    click.echo(secret)
    say(f"Added webhook {key}. Give the receiver this secret now: it is not shown again.")


def _webhook_row(webhook: stored_webhooks.WebhookView) -> tuple[object, ...]:
    counts = (f"{webhook.delivered:,}", *map(stored_webhooks.count_in_words, (webhook.waiting, webhook.failed)))
    return webhook.key, webhook.url, webhook.source or "(all)", webhook.state, *counts, webhook.problem or ""


@webhooks.command("list")
@json_option
@with_workspace
def list_webhooks(workspace: Workspace, as_json: bool) -> None:
    """List the webhooks, and how their deliveries stand. Waiting and failed ones are counted up to 10,000."""
    found = stored_webhooks.list_webhooks(workspace, workspace.owner)
    header = ("number", "url", "source", "state", "delivered", "waiting", "failed", "problem")
    advice = "There are no webhooks. Add one with: memeaudit webhooks add URL"
    print_list([*map(asdict, found)], [*map(_webhook_row, found)], header, as_json=as_json, if_empty=advice)


@webhooks.command("test")
@_number
@with_workspace
def send_test(workspace: Workspace, key: int) -> None:
    """Send a signed test message now. Exits 1 if the receiver does not take it."""
    stored_webhooks.send_test(workspace, workspace.owner, key)
    say("The receiver took the test message.")


@webhooks.command()
@_number
@with_workspace
def pause(workspace: Workspace, key: int) -> None:
    """Stop sending. Events wait until `resume`."""
    stored_webhooks.pause(workspace, workspace.owner, key)
    say(f"Webhook {key} is paused.")


@webhooks.command()
@_number
@with_workspace
def resume(workspace: Workspace, key: int) -> None:
    """Send all that waits, and try the failed events again."""
    stored_webhooks.resume(workspace, workspace.owner, key)
    say(f"Webhook {key} is sending.")


@webhooks.command()
@_number
@with_workspace
def rotate(workspace: Workspace, key: int) -> None:
    """Print a new secret. The old one signs beside it for a day."""
    click.echo(stored_webhooks.rotate_secret(workspace, workspace.owner, key))


@webhooks.command()
@_number
@with_workspace
def remove(workspace: Workspace, key: int) -> None:
    """Remove a webhook, with the events that wait for it."""
    stored_webhooks.remove(workspace, workspace.owner, key)
    say(f"Webhook {key} is removed.")


@webhooks.command("undo-time")
@click.argument("seconds", type=int, required=False)
@with_workspace
def undo_time(workspace: Workspace, seconds: int | None) -> None:
    """Show or set how many seconds a change waits before platforms learn of it."""
    if seconds is not None:
        events.set_undo_seconds(workspace, workspace.owner, seconds)
    click.echo(events.undo_seconds(workspace))
