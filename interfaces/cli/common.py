"""What all commands share: the workspace, plain errors, progress and output."""

import functools
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from memeaudit.interfaces.cli import device_option, workspace_option
from memeaudit.workflows.errors import USER_ERRORS
from memeaudit.workflows.progress import OnProgress
from memeaudit.workflows.workspace import Workspace, default_root

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def named_root(option: Path | None) -> Path | None:
    """`--workspace` may stand before or after the command's name."""
    return option or click.get_current_context().find_root().params.get("workspace")


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # Click ends quietly on this one, as `| head` expects.
    except (*USER_ERRORS, OSError) as error:
        raise click.ClickException(str(error)) from error


def with_root(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--workspace`, and pass its folder, which may hold no workspace yet, as the first argument."""

    @workspace_option
    @device_option()
    @functools.wraps(command)
    def run(workspace: Path | None, **options: Any) -> None:
        with plain_errors():
            command(named_root(workspace) or default_root(), **options)

    return run


def with_workspace(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--workspace`, and pass the opened workspace as the first argument."""
    return with_root(functools.wraps(command)(lambda root, **options: command(Workspace(root), **options)))


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """One bar for each stage, on standard error."""
    bars: dict[str, tqdm] = {}

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    def report(stage: str, done: int, total: int) -> None:
        if stage not in bars:
            close()
            bars[stage] = tqdm(desc=stage, total=total or None, unit="", mininterval=0.5, delay=0.5)
        bars[stage].total = total or None
        bars[stage].update(done - bars[stage].n)

    try:
        yield report
    finally:
        close()


def say(message: str) -> None:
    """Tell the person something that is not the command's result, in one line."""
    click.echo(printable(message), err=True)


def ask_password(*, twice: bool = True) -> str:
    """Never an option, which would leave it in the shell's history and the process list."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=twice, err=True))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=str))


def printable(value: object) -> str:
    """Control characters in a user's text would be commands to the terminal."""
    return "".join(character if character.isprintable() else " " for character in str(value))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_list(
    found: object, rows: Sequence[Sequence[object]], header: Sequence[str] = (), *, as_json: bool, if_empty: str = ""
) -> None:
    """Print `found` as JSON, or `rows` as a table."""
    if as_json:
        print_json(found)
    elif rows:
        print_table([header, *rows] if header else rows)
    else:
        say(if_empty)


def print_result(result: Mapping[str, object], *, as_json: bool) -> None:
    print_list(result, [(name.replace("_", " "), value) for name, value in result.items()], as_json=as_json)
