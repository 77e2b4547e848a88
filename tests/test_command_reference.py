"""docs/commands.md is the commands' own help. `python -m tests.test_command_reference` rewrites it."""

import re
import shlex
from pathlib import Path

import click
import pytest

from memeaudit.interfaces.cli import cli

CHECKOUT = Path(__file__).parents[1]
REFERENCE = CHECKOUT / "docs/commands.md"
INTRODUCTION = """\
# Commands

Every command takes `--workspace DIR`, before or after its name. Results go to standard output, progress and messages
to standard error. The exit code is 0 for success, 1 for a refusal or for rejected rows, and 2 for wrong usage.
"""


def sections(command, context):
    if not isinstance(command, click.Group):
        text = re.sub(r"  (--workspace DIR|-h, --help) .*\n?(?: {6,}.*\n?)*", "", command.get_help(context))
        yield f"## {context.command_path}\n\n```\n{text.strip().removesuffix('Options:').strip()}\n```\n"
        return
    for name in command.list_commands(context):
        child = command.get_command(context, name)
        yield from sections(child, click.Context(child, parent=context, info_name=name))


def root_context():
    return click.Context(cli, info_name="memeaudit", terminal_width=110, help_option_names=["-h", "--help"])


def reference():
    return "\n".join([INTRODUCTION, *sections(cli, root_context())])


def test_the_reference_holds_every_command():
    assert REFERENCE.read_text("utf-8") == reference()


@pytest.mark.parametrize("page", [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")], ids=lambda page: page.name)
def test_examples_and_links_in_the_docs_exist(page):
    text = page.read_text("utf-8")
    for line in re.findall(
        r"^memeaudit (?:--workspace \S+ )?([a-z].*)$",
        "".join(re.findall(r"```sh(.*?)```", text, re.DOTALL)).replace("\\\n", ""),
        re.MULTILINE,
    ):
        words, command = shlex.split(line, comments=True), cli
        while isinstance(command, click.Group):
            command = command.get_command(root_context(), words.pop(0))
        assert command, line
        options = {name for parameter in command.params for name in parameter.opts + parameter.secondary_opts}
        assert {word.split("=")[0] for word in words if re.match("--?[a-z]", word)} <= options, line
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


if __name__ == "__main__":
    REFERENCE.write_text(reference(), "utf-8")
