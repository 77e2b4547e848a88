"""`import`, `import-predictions` and `imports`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from memeaudit.formats.datasets.columns import ROLES, parse_label
from memeaudit.interfaces.cli.common import (
    json_option,
    print_json,
    print_list,
    print_table,
    progress_bar,
    say,
    with_workspace,
)
from memeaudit.workflows.ingest import ImportReport, TableOptions, import_path
from memeaudit.workflows.ingest.batches import list_batches, withdraw_batch
from memeaudit.workflows.ingest.predictions import import_predictions
from memeaudit.workflows.models import versions
from memeaudit.workflows.workspace import Workspace

_PATH = click.Path(path_type=Path)


def _assignments(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for text in given:
        if "=" not in text:
            raise click.BadParameter(f"{text!r} has no = sign.")
    return dict(text.split("=", 1) for text in given)


@click.command("import")
@click.argument("path", type=_PATH)
@click.option("--source", help="The name that the memes are filed under.  [default: the folder's name]")
@click.option("--split", help="Put every meme in this split, whatever the files say.")
@click.option("--features", type=_PATH, metavar="DIR", help="Region features, for the UNITER authors' checkpoints.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    callback=_assignments,
    metavar="ROLE=NAME",
    help=f"Read a role from this column, or from none with ROLE=. The roles: {', '.join(ROLES)}.",
)
@click.option(
    "--label",
    "labels",
    multiple=True,
    callback=_assignments,
    metavar="VALUE=1|0|",
    help="What a label in the file means: hateful, not hateful or no label.",
)
@click.option(
    "--label-meaning",
    metavar="WORD",
    help="What the source's labels are about, such as hate, offence or harm.  [default: the layout's, else hate]",
)
@click.option("--encoding", help="The tables' encoding, such as cp1252 or utf-16.  [default: utf-8]")
@click.option("--update", is_flag=True, help="Where a stored meme differs, store the file's form as a revision.")
@click.option("--measure-only", is_flag=True, help="Never train on this source.")
@click.option("--ocr/--no-ocr", "read_captions", default=True, help="Read missing captions now, or when scoring.")
@click.option("--dry-run", is_flag=True, help="Report what would happen, and store nothing.")
@click.option(
    "--rejected",
    "rejected_file",
    type=_PATH,
    metavar="FILE",
    help="Save the refused rows with their causes, to be mended and imported.",
)
@json_option
@with_workspace
def import_(workspace: Workspace, path: Path, encoding: str | None, as_json: bool, **options: Any) -> None:
    """Store a table, data set folder, picture folder or zip. Exits 1 if it rejected any row."""
    labels = {value: parse_label(meaning) for value, meaning in options.pop("labels").items()}
    table = TableOptions(options.pop("columns"), labels, encoding)
    problems: list[object] = []
    with progress_bar() as on_progress:
        report = import_path(
            workspace,
            workspace.owner,
            path,
            table=table,
            on_problem=problems.append,
            on_progress=on_progress,
            **options,
        )
    for message in (*problems, *report.notices):
        say(str(message))
    if report.conflicts:
        say("Memes in conflict were left as they are. With --update, the file's form is stored as a revision.")
    print_list(asdict(report), _report_rows(report), as_json=as_json)
    if report.rejected:
        raise SystemExit(1)


def _report_rows(report: ImportReport) -> list[tuple[str, str]]:
    rows = {
        "import": "dry run: nothing was stored" if report.dry_run else str(report.batch or ""),
        "source": report.sources_summary(),
        "layout": report.layout,
        "columns": ", ".join(f"{role}={column}" for role, column in report.columns.items()),
        "rows": report.summary(),
        "labels": report.labels_summary(),
        "splits": ", ".join(f"{name} {count:,}" for name, count in report.splits.items()),
        "repeated rows": f"{report.repeated or ''}",
        "captions read": f"{report.captions_read or ''}",
        "pairs": f"{report.pairs or ''}",
    }
    return [(name, value) for name, value in rows.items() if value]


@click.command("import-predictions")
@click.argument("path", type=_PATH)
@click.option("--name", help="The new version's name.")
@click.option("--add", is_flag=True, help="Add to the imported predictions that --name names.")
@click.option("--source", help="Look for the ids only in this source.")
@click.option(
    "--threshold", type=click.FloatRange(0, 1), help="[default: the one that the file's labels imply, or 0.5]"
)
@click.option("--activate", is_flag=True, help="Order the queue by these scores.")
@json_option
@with_workspace
def predictions(workspace: Workspace, path: Path, activate: bool, as_json: bool, **options: Any) -> None:
    """Make a version of another model's id,proba table, or of a folder of the paper's per-fold files.

    Exits 1 if a row could not be used.
    """
    report = import_predictions(workspace, workspace.owner, path, **options)
    if activate:
        versions.activate(workspace, workspace.owner, report.version)
    for warning in report.warnings():
        say(warning)
    if as_json:
        print_json(asdict(report))
    else:
        click.echo(report.summary())
    if report.problems or report.unmatched or report.ambiguous:
        raise SystemExit(1)


@click.group()
def imports() -> None:
    """List or withdraw earlier imports."""


@imports.command("list")
@with_workspace
def list_(workspace: Workspace) -> None:
    """List the imports, newest first."""
    counts = ("new", "unchanged", "changed", "conflicts", "rejected")
    rows = [
        (
            each.key,
            f"{each.created_at:%Y-%m-%d %H:%M}",
            each.sources,
            each.name,
            each.state,
            *(each.report.get(name, 0) for name in counts),
        )
        for each in list_batches(workspace, workspace.owner)
    ]
    print_table([("import", "when (UTC)", "source", "from", "state", *counts), *rows])


@imports.command()
@click.argument("number", type=click.IntRange(1, 2**31))
@with_workspace
def withdraw(workspace: Workspace, number: int) -> None:
    """Hide the memes that an import added, and undo its changes. Decisions stay, and return with their memes."""
    result = withdraw_batch(workspace, workspace.owner, number)
    click.echo(f"Withdrew {result.removed:,} memes and restored {result.restored:,}.")
    if result.kept:
        say(f"{result.kept:,} memes stay, as a later import lists them too.")
