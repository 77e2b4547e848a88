"""`pairs`: mining, listing and recording confounder pairs."""

from dataclasses import asdict

import click

from memeaudit.interfaces.cli.common import json_option, print_list, print_result, progress_bar, say, with_workspace
from memeaudit.workflows import memes
from memeaudit.workflows.pairs import mining, records
from memeaudit.workflows.pairs.matches import find_matches
from memeaudit.workflows.pairs.records import PairList, PairStatus
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.workspace import Workspace

LABELS = {1: "hateful", 0: "not hateful", None: "no label"}


@click.group()
def pairs() -> None:
    """Mine and record confounder pairs: two memes that share a caption or a picture, but not a label."""


@pairs.command()
@json_option
@with_workspace
def mine(workspace: Workspace, as_json: bool) -> None:
    """Find candidate pairs, and conflicts: the same meme with two labels."""
    with progress_bar() as on_progress:
        mined = mining.mine(workspace, workspace.owner, on_progress=on_progress)
    waiting = records.count(workspace, workspace.owner, PairList.CANDIDATES, up_to=None)
    print_result(
        {f"new_{name}": number for name, number in asdict(mined).items()} | {"candidates": waiting}, as_json=as_json
    )
    if waiting:
        say("Confirm or reject the candidates on the Pairs page, or with `memeaudit pairs confirm` and `reject`.")


@pairs.command("list")
@click.argument(
    "pair_list", type=click.Choice([pair_list.value for pair_list in PairList]), default=PairList.CONFIRMED.value
)
@click.option("--limit", type=click.IntRange(1, 5000), default=100, show_default=True, help="The most to print.")
@json_option
@with_workspace
def list_(workspace: Workspace, pair_list: str, limit: int, as_json: bool) -> None:
    """List pairs, each with its hateful meme first. `memeaudit export pairs` writes all of them."""
    rows = [
        {"first": pair.left.name, "second": pair.right.name, "kind": pair.kind or "conflict", "flag": pair.flag}
        for pair in records.list_pairs(workspace, workspace.owner, PairList(pair_list), limit=limit)
    ]
    _print(rows, as_json=as_json, if_empty="There are none. `memeaudit pairs mine` looks for candidates.")


@pairs.command()
@click.argument("reference", metavar="ID")
@json_option
@with_workspace
def matches(workspace: Workspace, reference: str, as_json: bool) -> None:
    """List the memes that share this one's caption or picture."""
    key = memes.resolve(workspace, reference)
    with progress_bar() as on_progress:
        backlog.index_all(workspace, on_progress=on_progress)
    rows = [
        {"meme": match.meme.name, "match": match.relation, "label": LABELS[match.meme.label], "pair": match.status}
        for match in find_matches(workspace, workspace.owner, key)
    ]
    _print(rows, as_json=as_json, if_empty="No other meme shares its caption or its picture.")


@pairs.command()
@click.argument("references", nargs=2, metavar="ID ID")
@with_workspace
def confirm(workspace: Workspace, references: tuple[str, str]) -> None:
    """Record two memes as a pair, whether or not mining found them."""
    one, other = (memes.resolve(workspace, reference) for reference in references)
    click.echo(f"Confirmed a {records.record_pair(workspace, workspace.owner, one, other).kind} pair.")


@pairs.command()
@click.argument("references", nargs=2, metavar="ID ID")
@with_workspace
def reject(workspace: Workspace, references: tuple[str, str]) -> None:
    """Reject a candidate or a confirmed pair. Mining will not offer it again."""
    one, other = (memes.resolve(workspace, reference) for reference in references)
    records.judge(workspace, workspace.owner, records.key_of(workspace, one, other), PairStatus.REJECTED)
    click.echo("Rejected the pair.")


def _print(rows: list[dict[str, str | None]], *, as_json: bool, if_empty: str) -> None:
    print_list(rows, [[cell or "" for cell in row.values()] for row in rows], as_json=as_json, if_empty=if_empty)
