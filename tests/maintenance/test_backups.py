import shutil
import threading

import pytest
from sqlalchemy import inspect, text

from memeaudit.db import engine
from memeaudit.db.tables.activity import Job
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision
from memeaudit.formats import archives
from memeaudit.workflows import memes
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.review import deciding
from memeaudit.workflows.storage.backup import back_up
from memeaudit.workflows.storage.locations import store_settings
from memeaudit.workflows.workspace import Workspace
from tests.maintenance.history import exports, live_a_little
from tests.support import RED, add_meme, png, rows, stored

on_sqlite = pytest.mark.databases("sqlite")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.suffix != ".lock"}


def test_a_backup_comes_back_on_the_other_database(workspace, database, run, run_in, tmp_path, postgres):
    live_a_little(workspace, tmp_path)
    before = exports(workspace, tmp_path)
    erasure.start(workspace, workspace.owner, older_than_days=0)
    assert "Memes: 5; pictures: 4" in run("backup", tmp_path / "backup.tar").stdout
    assert (tmp_path / "backup.tar").stat().st_mode & 0o077 == 0
    with postgres.database() as url:
        if not database:
            store_settings(tmp_path / "new", database=url)
        run_in(tmp_path / "new", "restore", tmp_path / "backup.tar")
        restored = Workspace(tmp_path / "new")
        assert restored.engine.dialect.name != workspace.engine.dialect.name
        assert (exports(restored, tmp_path), rows(restored, Job)) == (before, [])
        assert memes.count(restored, restored.owner, memes.MemeFilter(text="ünïcode")) == 1
        deciding.decide(restored, restored.owner, add_meme(restored), deciding.Verdict.HATEFUL)
        run_in(restored.root, "check")
        if not database:
            store_settings(tmp_path / "other", database=url)
            assert "not empty" in run_in(tmp_path / "other", "restore", tmp_path / "backup.tar", "--replace", exits=1)
        restored.engine.dispose()


def test_a_backup_is_of_one_moment_while_others_write_and_erase(workspace, owner, run_in, tmp_path):
    first = add_meme(workspace, picture=RED)
    eraser = threading.Thread(target=erasure.erase, args=(workspace, owner), kwargs={"keys": [first]})

    def meanwhile(stage, done, total):
        deciding.decide(workspace, owner, add_meme(workspace), deciding.Verdict.HATEFUL)
        if not eraser.ident:
            eraser.start()
            eraser.join(0.3)

    assert back_up(workspace, tmp_path / "backup.tar", on_progress=meanwhile).damaged == []
    eraser.join()
    (workspace.root / "identity").unlink()  # Or the restore would carry the erasure over.
    run_in(tmp_path / "new", "restore", tmp_path / "backup.tar")
    run_in(tmp_path / "new", "check")
    restored = Workspace(tmp_path / "new")
    assert len(rows(restored, Decision)) == len(rows(restored, Meme)) - 1 < len(rows(workspace, Decision))
    assert (stored(restored, first).removed, stored(workspace, first).removed) == (None, "erased")


@on_sqlite
def test_a_restore_replaces_nothing_unasked_or_in_use_and_mends_a_ruined_database(workspace, run, tmp_path):
    add_meme(workspace)
    run("backup", file := tmp_path / "backup.tar")
    assert "already exists" in run("backup", file, exits=1).output
    add_meme(workspace)
    assert "--replace" in run("restore", file, exits=1).output
    assert "in use" in run("restore", file, "--replace", exits=1).output
    workspace.engine.dispose()
    shutil.copytree(workspace.root, closed := tmp_path / "closed")
    (closed / "memeaudit.db").write_bytes(b"ruined" * 1000)
    run("check", "--workspace", closed, exits=1)
    run("restore", file, "--replace", "--workspace", closed)
    assert len(rows(Workspace(closed), Meme)) == 1
    assert [old.read_bytes()[:6] for old in closed.glob("backups/*/memeaudit.db")] == [b"ruined"]


@on_sqlite
def test_a_bad_backup_is_refused_before_anything_is_written(workspace, run, run_in, tmp_path):
    add_meme(workspace, picture=RED)
    run("backup", file := tmp_path / "backup.tar")
    whole = file.read_bytes()
    with archives.writing(escaping := tmp_path / "escaping.tar") as archive:
        archive.add("ensembles/../../../outside", b"")
    cut = whole[: whole.index(b"end-of-backup")]
    for bad in (b"", b"text", whole[:-20_000], cut, whole.replace(png(RED), png(RED)[::-1]), escaping.read_bytes()):
        file.write_bytes(bad)
        assert "not a whole backup" in run_in(tmp_path / "new", "restore", file, exits=1)
    assert not (tmp_path / "new").exists()


def test_check_names_each_kind_of_damage(workspace, database, run, tmp_path):
    lost, flipped = (stored(workspace, add_meme(workspace, id=f"m{n}", picture=(n, 0, 0))) for n in range(2))
    assert "sound" in run("check").stdout
    workspace.pictures.delete(lost.picture_sha256)
    for file in (workspace.pictures.path(flipped.picture_sha256), workspace.ensembles / "starter/member-1.safetensors"):
        file.write_bytes(file.read_bytes()[:-1] + b"?")
    found = run("check", exits=1).stdout
    assert len(found.splitlines()) == 3
    assert all(name in found for name in ("test:m0", "test:m1", "member-1.safetensors"))
    assert "backup: 3" in run("backup", tmp_path / "backup.tar", exits=1).stderr

    workspace.pictures.put(png((1, 0, 0)))
    assert "test:m1" not in run("check", exits=1).stdout
    with workspace.engine.connect() as connection:
        driver = connection.connection.driver_connection
        driver.execute("SET session_replication_role = replica" if database else "PRAGMA foreign_keys=OFF")
        driver.execute("DELETE FROM sources")
        driver.commit()
    assert "rows of memes that refer to a missing row of sources: 2" in run("check", exits=1).stdout


@on_sqlite
def test_check_finds_a_torn_page_and_makes_no_workspace(workspace, run, run_in, tmp_path):
    add_meme(workspace)
    with workspace.read() as db:
        page = db.scalar(text("SELECT rootpage FROM sqlite_master WHERE name = 'memes'"))
    workspace.engine.dispose()
    with (workspace.root / "memeaudit.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 100)
    assert "The database is damaged" in run("check", exits=1).stdout
    assert "no backup" in run("backup", tmp_path / "backup.tar", exits=1).output
    assert "no workspace" in run_in(tmp_path / "typo", "check", exits=1)
    assert not (tmp_path / "typo").exists()


def test_a_migration_backs_up_first_and_the_older_release_leaves_its_result_alone(workspace, run_in, tmp_path):
    add_meme(workspace)
    workspace.engine.dispose()  # An upgrade waits for the older release to stop.
    shutil.copytree(engine.MIGRATIONS, later := tmp_path / "migrations")
    (later / "versions/9999.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9999', {engine.LATEST_MIGRATION!r}\n"
        "def upgrade(): op.execute('CREATE TABLE later (name TEXT)')"
    )
    with pytest.MonkeyPatch.context() as later_release:
        later_release.setattr(engine, "MIGRATIONS", later)
        later_release.setattr(engine, "LATEST_MIGRATION", "9999")
        upgraded = Workspace(workspace.root)
        assert inspect(upgraded.engine).has_table("later")
        back_up(upgraded, tmp_path / "later.tar")
    upgraded.engine.dispose()
    workspace.engine.dispose()

    before = contents(workspace.root)
    with pytest.raises(UserError, match="newer release"):
        Workspace(workspace.root)
    assert contents(workspace.root) == before
    assert "newer release" in run_in(tmp_path / "new", "restore", tmp_path / "later.tar", exits=1)

    [safety_copy] = workspace.root.glob("backups/*")
    assert "no pictures" in run_in(tmp_path / "new", "restore", safety_copy)
    assert len(rows(Workspace(tmp_path / "new"), Meme)) == 1
