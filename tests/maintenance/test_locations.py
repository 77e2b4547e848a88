import math
import os
import socket

import pytest

from memeaudit.db import settings
from memeaudit.workflows import errors, memes
from memeaudit.workflows.errors import TransientError, UserError
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.maintenance.move import move
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.storage import locations
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import free_port
from tests.maintenance.history import exports, live_a_little
from tests.support import RED, add_meme, png, stored

on_sqlite = pytest.mark.databases("sqlite")


@on_sqlite
def test_one_command_moves_the_database(workspace, postgres, run_in, tmp_path):
    live_a_little(workspace, tmp_path)
    before = exports(workspace, tmp_path)
    with postgres.database() as url, postgres.database("TEMPLATE template0 LOCALE 'C'") as ascii_only:
        with workspace.read() as db, pytest.raises(UserError, match="in use"):
            db.connection()
            move(Workspace(workspace.root), database=url)
        workspace.engine.dispose()
        assert "Unicode" in run_in(workspace.root, "move", "--database", ascii_only, exits=1)
        assert "cannot be reached" in run_in(workspace.root, "move", "--database", postgres.url("absent"), exits=1)
        run_in(workspace.root, "move", "--database", url)

        moved = Workspace(workspace.root)
        assert (moved.engine.dialect.name, exports(moved, tmp_path)) == ("postgresql", before)
        assert (workspace.root / "settings.toml").stat().st_mode & 0o077 == 0
        assert erasure.erase(moved, moved.owner, keys=[add_meme(moved)]) == 1
        assert list(workspace.root.glob("memeaudit.db*")) == []
        moved.engine.dispose()


@on_sqlite
def test_pictures_live_and_are_erased_in_s3(workspace, bucket, seaweedfs, run_in, tmp_path):
    old = add_meme(workspace)
    workspace.engine.dispose()
    run_in(workspace.root, "move", "--pictures", bucket)
    moved = Workspace(workspace.root)
    new = stored(moved, add_meme(moved, picture=RED))
    backlog.score_all(moved)
    assert stored(moved, old).score is not None
    assert seaweedfs.files.cat_file(f"{bucket}/{new.picture_sha256[:2]}/{new.picture_sha256}") == png(RED)
    assert not (moved.root / "pictures").exists()

    run_in(moved.root, "backup", tmp_path / "backup.tar")
    locations.store_settings(tmp_path / "new", pictures=f"{bucket}-restored")
    run_in(tmp_path / "new", "restore", tmp_path / "backup.tar")
    run_in(tmp_path / "new", "check")

    erasure.erase(moved, moved.owner, keys=[new.key])
    assert len(seaweedfs.files.find(bucket)) == 2  # The marker, and the other meme's.
    moved.pictures.delete(stored(moved, old).picture_sha256)
    assert "missing or damaged" in run_in(moved.root, "check", exits=1)


def test_s3_that_cannot_be_used_is_an_outage_and_never_a_missing_picture(bucket, tiny_ensemble, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMEAUDIT_PICTURES_URL", bucket)
    sha256 = Workspace(tmp_path / "one", starter=tiny_ensemble).pictures.put(png())
    with pytest.raises(UserError, match="another workspace's pictures"):
        Workspace(tmp_path / "other", starter=tiny_ensemble).pictures.get(sha256)
    monkeypatch.delenv("MEMEAUDIT_PICTURES_URL")
    assert Workspace(tmp_path / "one").pictures.get(sha256) == png()

    for name, value in [
        ("AWS_SECRET_ACCESS_KEY", "wrong-secret"),
        ("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}"),
    ]:
        with monkeypatch.context() as changed, pytest.raises(TransientError, match="cannot be reached") as raised:
            changed.setenv(name, value)
            Workspace(tmp_path / "one").pictures.get(sha256)
        assert os.environ["AWS_SECRET_ACCESS_KEY"] not in str(raised.value)
        assert "wrong-secret" not in str(raised.value)

    # Without keys, nobody is asked for some. This socket stands for a cloud's metadata service.
    with socket.create_server(("127.0.0.1", 0)) as metadata:
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", f"http://127.0.0.1:{metadata.getsockname()[1]}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
            monkeypatch.delenv(name)
        with pytest.raises(TransientError, match="Unable to locate credentials"):
            Workspace(tmp_path / "one").pictures.get(sha256)
        metadata.setblocking(False)
        with pytest.raises(BlockingIOError):
            metadata.accept()


@on_sqlite
def test_a_setting_never_parts_a_workspace_from_its_data(workspace, postgres, tiny_ensemble, tmp_path, monkeypatch):
    add_meme(workspace)
    with monkeypatch.context() as changed, pytest.raises(UserError, match="move --pictures"):
        changed.setenv("MEMEAUDIT_PICTURES_URL", "s3://memes/new")
        Workspace(workspace.root)
    with postgres.database() as url:
        monkeypatch.setenv("MEMEAUDIT_DATABASE_URL", url)
        with pytest.raises(UserError, match="memeaudit move"):
            Workspace(workspace.root)
        Workspace(tmp_path / "shared", starter=tiny_ensemble).engine.dispose()
        for root in (workspace.root, tmp_path / "unshared"):
            with pytest.raises(UserError, match="belongs to another workspace"):
                Workspace(root)
        monkeypatch.delenv("MEMEAUDIT_DATABASE_URL")
        with pytest.raises(UserError, match="database is empty"):
            Workspace(tmp_path / "shared")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('database = "mysql://ada:hunter2@/memes"', "must look like postgresql://"),
        ('database = "hunter2"', "must look like postgresql://"),
        ("database = postgresql://ada:hunter2@/memes", "not valid TOML"),
        ('databse = "postgresql://ada:hunter2@/memes"', "Check `databse`"),
        ('pictures = "s3://ada:hunter2@memes"', "must look like s3://"),
        ('database = "postgresql://ada:hunter2@/memes?host={folder}"', "Cannot open the workspace"),
    ],
)
def test_a_bad_setting_is_named_without_its_password(line, cause, run_in, tmp_path):
    (tmp_path / "settings.toml").write_text(line.format(folder=tmp_path))
    output = run_in(tmp_path, "status", exits=1)
    assert cause in output
    assert "hunter2" not in output


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    with pytest.raises(UserError, match=r"pip install '\.\[postgresql\]'"):
        locations.postgresql_url("postgresql:///memes")


def test_both_databases_take_awkward_values(workspace, owner):
    key = add_meme(workspace, "ÉCOLE", reports=2**40)
    assert [memes.count(workspace, owner, memes.MemeFilter(text=text)) for text in ("école", "a\0b")] == [1, 0]
    assert stored(workspace, key).reports == 2**40
    with workspace.write() as db:
        settings.put(db, "awkward", {"auroc": math.nan, "text": "a\0b"})
    with workspace.read() as db:
        assert settings.get(db, "awkward")["text"] == "a\0b"
