"""The `memeaudit` command. A command's module is imported only when it runs, which keeps `--help` quick."""

import os
import pkgutil
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

DEVICE_VARIABLE = "MEMEAUDIT_DEVICE"

# Name: (module:function in this package, summary).
COMMANDS = {
    "demo": ("serving:demo", "Serve a separate workspace that holds the demo memes."),
    "serve": ("serving:serve", "Serve the app, with its worker."),
    "worker": ("serving:worker", "Run a further worker, on this machine or another."),
    "import": ("ingest:import_", "Store a table, data set folder, picture folder or zip."),
    "import-predictions": ("ingest:predictions", "Make a version of another model's scores."),
    "imports": ("ingest:imports", "List or withdraw earlier imports."),
    "score": ("scoring:score", "Score all that the active version has not scored."),
    "explain": ("scoring:explain", "Explain one meme's score."),
    "train": ("training:train", "Train a new version on the current labels and confirmed pairs."),
    "models": ("models:models", "List, import, compare and activate versions."),
    "evaluate": ("training:evaluate", "Measure a version against the labels."),
    "audit": ("audit:audit", "Write an HTML report on a version."),
    "pairs": ("pairs:pairs", "Mine and record confounder pairs."),
    "hashes": ("hashes:hashes", "Import and export PDQ hash lists of known memes."),
    "export": ("export:export", "Write memes, predictions, decisions and more to a file."),
    "snapshots": ("export:snapshots", "Freeze labels and pairs under a name."),
    "status": ("status:status", "Count what the workspace holds."),
    "disk": ("disk:disk", "Show or free disk space, and rebuild the search index."),
    "users": ("team:users", "Manage accounts."),
    "erase": ("team:erase", "Erase memes for good."),
    "alerts": ("alerts:alerts", "Manage who is alerted to high scores, and where."),
    "backup": ("maintenance:backup", "Write the workspace to one file, while the app runs."),
    "restore": ("maintenance:restore", "Bring a backup back."),
    "check": ("maintenance:check", "Verify the database, pictures and ensembles."),
    "move": ("maintenance:move", "Move the database to PostgreSQL, or the pictures to S3."),
    "connections": ("connections:connections", "Connect a Bluesky labeler, and see what it does."),
    "tokens": ("platforms:tokens", "Manage the HTTP API's tokens."),
    "webhooks": ("platforms:webhooks", "Manage webhooks."),
}

workspace_option = click.option(
    "--workspace",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder that holds all state.  [default: $MEMEAUDIT_WORKSPACE, else your data folder]",
)


def _use_device(context: click.Context, _option: click.Parameter, device: str | None) -> None:
    """Through the environment, so that it reaches the worker and each job's process too."""
    if device is None:
        return
    if not re.fullmatch(r"cpu|mps|(cuda|xpu)(:\d+)?", device):
        raise click.BadParameter("Give cpu, cuda, cuda:NUMBER, mps or xpu.")
    before, os.environ[DEVICE_VARIABLE] = os.environ.get(DEVICE_VARIABLE, ""), device
    context.call_on_close(lambda: os.environ.update({DEVICE_VARIABLE: before}))


def device_option(*, hidden: bool = True) -> Callable[[Any], Any]:
    """Every command takes it, and `memeaudit --help` describes it."""
    about = "Where networks run: cpu, cuda, cuda:1 or mps.  [default: $MEMEAUDIT_DEVICE, else a working GPU or the CPU]"
    return click.option("--device", metavar="NAME", callback=_use_device, expose_value=False, hidden=hidden, help=about)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(f"{__name__}.{COMMANDS[cmd_name][0]}") if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@workspace_option
@device_option(hidden=False)
@click.version_option(package_name="memeaudit")
def cli(workspace: Path | None) -> None:
    """Score memes for hate, explain the scores, review them and retrain."""
