"""`status`, apart from the other commands so that it loads no picture or number library."""

import click

from memeaudit.interfaces.cli.common import json_option, print_result, with_workspace
from memeaudit.workflows.serving.status import counts
from memeaudit.workflows.workspace import Workspace


@click.command()
@json_option
@with_workspace
def status(workspace: Workspace, as_json: bool) -> None:
    """Count what the workspace holds."""
    print_result(counts(workspace), as_json=as_json)
