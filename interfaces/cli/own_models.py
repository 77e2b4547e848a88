"""`models add`, `approve` and `second-opinion`: somebody else's model."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from memeaudit.interfaces.cli.common import json_option, print_result, progress_bar, say, with_workspace
from memeaudit.interfaces.cli.options import given
from memeaudit.interfaces.cli.training import announce
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import functions, registry, servers, versions
from memeaudit.workflows.second_opinion import asking, choice, viewing
from memeaudit.workflows.workspace import Workspace

_LIMITS = ("per_minute", "per_day", "at_once", "timeout")
_OPTIONS_OF = {
    "python": {"interpreter", "whole_text", "timeout"},
    "openai": {"model", "prompt", "key_from", *_LIMITS},
    "plugin": set(),
}


def _server_options(command: Callable[..., None]) -> Callable[..., None]:
    count, seconds = click.IntRange(1), click.FloatRange(0, 3600, min_open=True)
    for option in (
        click.option("--yes", is_flag=True, help="Agree without being asked."),
        click.option("--timeout", type=seconds, help="Seconds to wait for one answer. The default is 120."),
        click.option("--at-once", type=count, help="Requests to the server that run side by side."),
        click.option("--per-day", type=count, help="The most requests to the server in a day."),
        click.option("--per-minute", type=count, help="The most requests to the server in a minute."),
        click.option(
            "--key-from", metavar="VARIABLE", help="The environment variable that holds the server's key now."
        ),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("name")
@click.option("--python", metavar="FILE:FUNCTION", help="A function from a list of memes to their probabilities.")
@click.option("--interpreter", metavar="PYTHON", help="Run the function with this Python, and so with its packages.")
@click.option(
    "--whole-text", is_flag=True, help="Give the function a long text in one piece, and not its passages too."
)
@click.option("--openai", metavar="URL", help="An OpenAI-compatible server, such as http://localhost:11434/v1.")
@click.option("--model", help="The model's name on that server.")
@click.option(
    "--prompt", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A text file that holds {policy}."
)
@_server_options
@click.option("--plugin", help="An installed package's entry point in the group memeaudit.models.")
@click.option("--activate", is_flag=True, help="Score with it from now on.")
@json_option
@with_workspace
def add(workspace: Workspace, name: str, yes: bool, activate: bool, as_json: bool, **options: Any) -> None:
    """Make a version of somebody else's model: a Python function, a model on a server, or an installed one."""
    options, user = {option: value for option, value in options.items() if value}, workspace.owner
    if len(kinds := _OPTIONS_OF.keys() & options) != 1:
        raise click.UsageError("Give one of --python, --openai and --plugin.")
    source = options.pop(kind := kinds.pop())
    if stray := sorted(options.keys() - _OPTIONS_OF[kind]):
        raise click.UsageError(f"--{stray[0].replace('_', '-')} does not go with --{kind}.")
    if kind == "python":
        functions.add_function(workspace, user, source, name=name, **options)
    elif kind == "plugin":
        registry.add_plugin(workspace, user, source, name=name)
    else:
        if "model" not in options:
            raise click.UsageError("--openai needs --model.")
        prompt = options["prompt"].read_text("utf-8", "replace") if "prompt" in options else servers.DEFAULT_PROMPT
        spec = servers.checked_spec(workspace, source, options["model"], prompt)
        with workspace.read() as db:
            versions.check_name(db, name)
        _approve_server(workspace, spec, options, agreed=yes or servers.is_on_this_machine(spec.url))
        servers.add_server(workspace, user, spec, name=name)
    announce(workspace, name, activate=activate, as_json=as_json)


@click.command()
@click.argument("version")
@_server_options
@click.option("--withdraw", is_flag=True, help="Send nothing more to the server, and forget its key.")
@with_workspace
def approve(workspace: Workspace, version: str, yes: bool, withdraw: bool, **options: Any) -> None:
    """Let a version run its code or ask its server, as is needed after a restore. It also sets a server's limits."""
    found, options = versions.find(workspace, version), given(options)
    if withdraw:
        servers.stop_sending(workspace, workspace.owner, servers.spec_of(found))
        click.echo(f"Nothing more is sent to the server of {version}.")
        return
    if found.is_metered or options:
        _approve_server(workspace, servers.spec_of(found), options, agreed=yes)
    elif found.is_external:
        _agree(functions.disclosure(found), agreed=yes)
        functions.approve(workspace, workspace.owner, found)
    else:
        raise UserError(f"Version {version} runs no function and asks no server, so it needs no approval.")
    click.echo(f"{version} may run.")


def _approve_server(workspace: Workspace, spec: servers.ServerSpec, options: dict[str, Any], *, agreed: bool) -> None:
    limits = replace(servers.limits_of(workspace, spec), **{name: options[name] for name in _LIMITS if name in options})
    key = os.environ.get(options["key_from"]) if "key_from" in options else None
    if "key_from" in options and not key:
        raise UserError("The variable that --key-from names is not set. Give its name, and not the key itself.")
    _agree(servers.disclosure(spec, limits), agreed=agreed)
    servers.approve(workspace, workspace.owner, spec, limits, key=key)


def _agree(disclosure: str, *, agreed: bool) -> None:
    say(disclosure)
    if not agreed:
        click.confirm("Do you agree?", abort=True, err=True)


@click.command("second-opinion")
@click.argument("version", required=False)
@click.option("--off", is_flag=True, help="Ask for no more second opinions, and drop those that were given.")
@click.option("--now", is_flag=True, help="Ask here, instead of leaving it to a running app.")
@json_option
@with_workspace
def second_opinion(workspace: Workspace, version: str | None, off: bool, now: bool, as_json: bool) -> None:
    """Have VERSION read the flagged, uncertain and unread memes after the active one. Without it, print the state."""
    if version and off:
        raise click.UsageError("Give either VERSION or --off.")
    if version or off:
        choice.choose(workspace, workspace.owner, version)
    if now:
        with progress_bar() as on_progress:
            asking.ask_all(workspace, workspace.owner, on_progress=on_progress)
    elif problem := choice.problem(workspace):
        say(problem)
    chosen = choice.find(workspace)
    print_result({"version": chosen and chosen.name, **viewing.counts(workspace, workspace.owner)}, as_json=as_json)
