import pytest
from click.testing import CliRunner
from hypothesis import settings

from interfaces.cli import cli
from workflows.workspace import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_ensemble(tmp_path_factory):
    from tests.standins import make_tiny_ensemble

    return make_tiny_ensemble(tmp_path_factory.mktemp("ensembles") / "tiny")


@pytest.fixture
def workspace(tmp_path, tiny_ensemble):
    """An empty workspace on a real database, with the tiny ensemble as its starter."""
    opened = Workspace(tmp_path / "workspace", starter=tiny_ensemble)
    yield opened
    opened.engine.dispose()


@pytest.fixture
def owner(workspace):
    return workspace.owner


@pytest.fixture
def run(workspace):
    """Runs `memeaudit ...` on the workspace, checks its exit code and returns click's result."""

    def invoke(*arguments, exits=0, stdin=None):
        words = ["--workspace", str(workspace.root), *map(str, arguments)]
        result = CliRunner().invoke(cli, words, input=stdin, catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result

    return invoke
