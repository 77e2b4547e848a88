"""The disk fills, or the database goes away. People are told so, nothing is lost, and work goes on afterwards."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests
from click.testing import CliRunner
from sqlalchemy import text

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision
from memeaudit.interfaces.cli import cli
from memeaudit.pages.review.sync import desk_name
from memeaudit.workflows.errors import TransientError
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.workspace import Workspace
from tests.faults.processes import write_memes
from tests.forking import ForkedServer
from tests.retrain.labelled import wait_until
from tests.support import add_meme, rows, stored


@pytest.fixture
def small_disk():
    """Not in `tmp_path`, which PostgreSQL's user may not enter."""
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(mount).returncode:
            pytest.skip("Only root can make a small disk")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    try:
        yield
    finally:
        (disk / "ballast").unlink()


@pytest.mark.slow
def test_a_full_disk(small_disk, tiny_ensemble, tmp_path):
    workspace = Workspace(small_disk / "workspace", starter=tiny_ensemble)
    key, manifest = add_meme(workspace), write_memes(tmp_path / "forum", range(20))

    def run(*arguments):
        return CliRunner().invoke(cli, ["--workspace", workspace.root, *map(str, arguments)], catch_exceptions=False)

    with filled(small_disk):
        for arguments in (["import", manifest], ["score"], ["export", "memes", "-o", small_disk / "memes.csv"]):
            result = run(*arguments)
            assert result.exit_code == 1
            assert "disk is full" in result.output or "No space left" in result.output
        with pytest.raises(TransientError, match="disk is full"):
            decide(workspace, workspace.owner, key, Verdict.HATEFUL, uuid="first")
        assert run("status").exit_code == 0

    assert not (small_disk / "memes.csv").exists()
    decide(workspace, workspace.owner, key, Verdict.HATEFUL, uuid="first")
    assert [run(*arguments).exit_code for arguments in (["import", manifest], ["score"], ["check"])] == [0, 0, 0]
    assert (len(rows(workspace, Meme, Meme.score.is_not(None))), len(rows(workspace, Decision))) == (21, 1)
    workspace.engine.dispose()


@pytest.mark.databases("postgresql")
@pytest.mark.slow
def test_a_full_disk_under_postgresql(small_disk, workspace, owner, postgres):
    key = add_meme(workspace)
    shutil.chown(small_disk, postgres.folder.owner())
    postgres.execute(f"CREATE TABLESPACE small LOCATION '{small_disk}'")
    with workspace.write() as db:
        db.execute(text("ALTER TABLE decisions SET TABLESPACE small"))
    with filled(small_disk):
        with pytest.raises(TransientError, match="disk is full"):
            decide(workspace, owner, key, Verdict.HATEFUL, uuid="first")
        assert [meme.label for meme in rows(workspace, Meme)] == [None]
    decide(workspace, owner, key, Verdict.HATEFUL, uuid="first")
    assert [meme.label for meme in rows(workspace, Meme)] == [1]


@pytest.mark.databases("postgresql")
@pytest.mark.slow
def test_the_database_restarts_under_a_running_server(workspace, owner, postgres):
    first, second = add_meme(workspace), add_meme(workspace)
    desk = {"desk": desk_name(workspace, owner), "tab": "tab", "choice": {}}

    with ForkedServer(workspace.root) as server:

        def send(key):
            action = {"uuid": f"on {key}", "kind": "decide", "meme": key, "verdict": "hateful"}
            return requests.post(f"{server.url}/desk/sync", json=desk | {"actions": [action]})

        assert send(first).json()["receipts"][0].get("error") is None
        postgres.stop()
        try:
            answers = [send(second), requests.get(f"{server.url}/api/v1/events", headers={"Authorization": "Bearer x"})]
        finally:
            postgres.start()
        assert [(each.status_code, "cannot be reached" in each.text) for each in answers] == [(503, True)] * 2
        assert send(second).json()["receipts"][0].get("error") is None
        late = add_meme(workspace)
        wait_until(lambda: stored(workspace, late).score is not None)
    assert sorted(each.meme_key for each in rows(workspace, Decision)) == [first, second]
