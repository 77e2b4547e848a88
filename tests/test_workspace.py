import socket
import subprocess
import sys
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from memeaudit.db import engine, text_index
from memeaudit.db.tables import all_tables
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.ingest.demo import fill_demo
from memeaudit.workflows.rules import policy
from memeaudit.workflows.serving.status import counts
from memeaudit.workflows.workspace import Workspace
from tests.support import add_meme


def test_the_migrations_give_the_tables(workspace):
    assert engine.applied_migration(workspace.engine) == engine.LATEST_MIGRATION
    with workspace.engine.connect() as connection:
        # Alembic knows neither the text index nor an index's order of nulls.
        unknown = (text_index.NAME, "ix_memes_by_score", "ix_memes_by_spread")
        options = {"include_object": lambda _, name, *__: not (name or "").startswith(unknown)}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), all_tables()) == []


def test_a_workspace_from_a_newer_release_is_refused(workspace):
    with workspace.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UserError, match="newer release"):
        Workspace(workspace.root)


def test_a_damaged_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "memeaudit.db").write_text("not a database, but long enough to look like the start of one")
    with pytest.raises(UserError, match="not a database"):
        Workspace(tmp_path)
    assert (tmp_path / "memeaudit.db").read_text().startswith("not a database")


@pytest.mark.databases("sqlite")
def test_the_first_policy_offers_the_groups_that_its_definition_names(workspace):
    first = policy.read(workspace)
    assert {"sexual orientation", "gender identity", "caste"} <= set(first.groups)
    assert all(group in first.definition for group in first.groups)


def test_the_demo_is_half_labelled_and_filled_once(workspace):
    fill_demo(workspace)
    fill_demo(workspace)
    found = counts(workspace)
    assert (found["memes"], found["labelled"], found["queue"]) == (40, 20, 20)
    assert found["pairs"] >= 3


def test_the_demo_names_a_busy_port_before_it_does_any_work(workspace, run):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert f"port {port}" in run("demo", "--port", port, exits=1).output
    assert counts(workspace)["memes"] == 0


def test_the_demo_keeps_out_of_a_teams_workspace(workspace):
    add_meme(workspace)
    with pytest.raises(UserError, match="of its own"):
        fill_demo(workspace)


def test_the_web_process_needs_no_torch():
    script = (
        "import memeaudit.app, importlib, sys; from memeaudit.pages.navigation import PAGES;"
        "[importlib.import_module('memeaudit.pages.' + page.module) for page in PAGES.values()];"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1]).returncode == 0
