import pytest
from click.testing import CliRunner

from memeaudit.interfaces.cli import cli


@pytest.fixture
def run_in():
    """As `run`, on any folder."""

    def invoke(root, *arguments, exits=0):
        result = CliRunner().invoke(cli, ["--workspace", *map(str, [root, *arguments])], catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result.output

    return invoke
