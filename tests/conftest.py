import atexit
import gc
import os
import shutil
import uuid

import pytest
from argon2 import PasswordHasher
from click.testing import CliRunner
from hypothesis import settings
from sqlalchemy import make_url

from memeaudit.interfaces.cli import cli
from memeaudit.workflows.storage.locations import VARIABLES, store_settings
from memeaudit.workflows.team import accounts
from memeaudit.workflows.workspace import Workspace
from tests.services import Postgres, SeaweedFS

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# They spend their time in a browser, in training or in building, and ask little of the database.
ON_SQLITE_ONLY = ("browser/*", "model/*", "test_train_command.py", "test_family_commands.py", "test_wheel.py")
# Here the database matters most. `make test-all` runs the other tests on PostgreSQL too.
ALWAYS_ON_POSTGRESQL = (
    "api/test_api_events.py",
    "data/test_importing.py",
    "faults/test_other_machines.py",
    "maintenance/test_backups.py",
    "maintenance/test_locations.py",
    "review/test_label_rule.py",
    "review/test_queue.py",
    "rules/*",
    "scale/*",
    "test_jobs.py",
    "test_workers.py",
    "test_workspace.py",
)


@pytest.fixture(scope="session")
def tiny_ensemble(tmp_path_factory):
    from tests.standins import make_tiny_ensemble

    return make_tiny_ensemble(tmp_path_factory.mktemp("ensembles") / "tiny")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The libraries make a million objects that live to the end. No garbage collection need look at them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        atexit.register(gc.unfreeze)  # Or torch's bindings report leaks at the end.
        gc.enable()


def pytest_generate_tests(metafunc):
    """A test with a workspace runs on both databases, unless its mark `databases` names some."""
    test = metafunc.definition
    if "database" not in metafunc.fixturenames:
        return
    if marker := test.get_closest_marker("databases"):
        databases = marker.args
    elif any(map(test.path.match, ON_SQLITE_ONLY)):
        databases = ["sqlite"]
    else:
        marks = () if any(map(test.path.match, ALWAYS_ON_POSTGRESQL)) else pytest.mark.slow
        databases = ["sqlite", pytest.param("postgresql", marks=marks)]
    metafunc.parametrize("database", databases, indirect=True)


@pytest.fixture(autouse=True, scope="session")
def _keep_away_from_real_deployments():
    for name in list(os.environ):
        if name in VARIABLES.values() or name.startswith(("AWS_", "FSSPEC_", "PG")):
            del os.environ[name]


@pytest.fixture(autouse=True)
def _cheap_passwords(monkeypatch):
    """A hash names its own cost, so a server checks these quickly too."""
    monkeypatch.setattr(accounts, "hasher", PasswordHasher(time_cost=1, memory_cost=8, parallelism=1))


@pytest.fixture(scope="session")
def postgres():
    """A cluster of the tests' own. It can `stop()`, `start()` and `restart()`."""
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def seaweedfs():
    with SeaweedFS() as server:
        yield server


@pytest.fixture
def bucket(seaweedfs, monkeypatch):
    """The URL of an empty folder in S3. This process and its children have the server's address and keys."""
    for name, value in seaweedfs.environment.items():
        monkeypatch.setenv(name, value)
    return f"s3://{seaweedfs.BUCKET}/{uuid.uuid4().hex}"


def _new_workspace(root, starter, database):
    if database:
        store_settings(root, database=database)
    Workspace(root, starter=starter).engine.dispose()
    return root, database


# Each test copies one of these two, which is several times as fast as migrating.
@pytest.fixture(scope="session")
def _blank_on_sqlite(tmp_path_factory, tiny_ensemble):
    return _new_workspace(tmp_path_factory.mktemp("blank"), tiny_ensemble, None)


@pytest.fixture(scope="session")
def _blank_on_postgresql(tmp_path_factory, tiny_ensemble, postgres):
    with postgres.database() as url:
        yield _new_workspace(tmp_path_factory.mktemp("blank"), tiny_ensemble, url)


@pytest.fixture
def database(request):
    """The URL of the PostgreSQL database of this test's workspace, or None for SQLite."""
    if request.param == "sqlite":
        yield None
    else:
        template = make_url(request.getfixturevalue("_blank_on_postgresql")[1]).database
        with request.getfixturevalue("postgres").database(f"TEMPLATE {template}") as url:
            yield url


@pytest.fixture
def workspace(request, tmp_path, database):
    """An empty workspace on a real database, with the tiny ensemble as its starter. Other processes can open it."""
    blank, _ = request.getfixturevalue("_blank_on_postgresql" if database else "_blank_on_sqlite")
    root = shutil.copytree(blank, tmp_path / "workspace")
    if database:
        store_settings(root, database=database)
    opened = Workspace(root)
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
