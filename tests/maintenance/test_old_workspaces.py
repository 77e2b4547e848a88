"""Every release must open the workspaces of those before it.

`python -m tests.maintenance.test_old_workspaces` writes the present release's. Never rewrite a released one.
"""

import json
import shutil
import sqlite3
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from memeaudit.db import engine
from memeaudit.db.copying import copy_database
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.platforms import Webhook
from memeaudit.formats.disk import seal
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.maintenance.check import damage
from memeaudit.workflows.models import loading, versions
from memeaudit.workflows.progress import silent
from memeaudit.workflows.storage.locations import DATABASE_FILE, postgresql_url, store_settings
from memeaudit.workflows.workspace import Workspace
from tests.maintenance.history import connect_and_customise, exports, live_a_little
from tests.support import rows

RELEASES = Path(__file__).with_name("releases")
ANYWHERE = "/where-it-is-unpacked"


def move_encoders(folder, old, new):
    """The version names its tiny encoders by their full paths."""
    for file in folder.rglob("manifest.json"):
        file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


@pytest.fixture(params=["sqlite", "postgresql"])
def old_root(request, archive, tmp_path):
    """The release's workspace, with its tables as that release had them on either database."""
    shutil.unpack_archive(archive, tmp_path)
    root = tmp_path / "workspace"
    if request.param == "sqlite":
        yield root
        return
    with request.getfixturevalue("postgres").database() as url:
        kept = root / DATABASE_FILE
        with engine.opened(engine.sqlite_url(kept)) as source, engine.opened(postgresql_url(url)) as target:
            copy_database(source, target, silent)
        kept.unlink()
        store_settings(root, database=url)
        yield root


@pytest.mark.parametrize("archive", sorted(RELEASES.glob("*.zip")), ids=lambda archive: archive.stem)
def test_an_old_workspace_gives_the_same_exports_and_scores(archive, old_root, tmp_path):
    workspace = Workspace(old_root, create=False)
    assert list(damage(workspace)) == []
    assert all(workspace.secrets.opens(webhook.secret) for webhook in rows(workspace, Webhook))

    then, now = json.loads(archive.with_suffix(".json").read_text("utf-8")), exports(workspace, tmp_path)
    for name, old_rows in then.items():
        # A later release may add columns.
        assert [
            {column: new[column] for column in old} for old, new in zip(old_rows, now[name], strict=True)
        ] == old_rows

    move_encoders(tmp_path, ANYWHERE, str(tmp_path))
    scored = rows(workspace, Meme, Meme.removed.is_(None))
    scores = loading.model_of(workspace, versions.find(workspace)).predict(
        [loading.whole_input(workspace, meme) for meme in scored]
    )
    assert [score.proba for score in scores] == pytest.approx([meme.score for meme in scored], abs=1e-3)
    workspace.engine.dispose()


def test_an_old_workspace_is_not_upgraded_while_it_is_in_use(tmp_path):
    shutil.unpack_archive(RELEASES / "0.1.0.zip", tmp_path)
    root = tmp_path / "workspace"
    with closing(sqlite3.connect(root / "memeaudit.db")) as old_server:
        old_server.execute("SELECT * FROM alembic_version").fetchall()
        with pytest.raises(UserError, match="Stop its servers"):
            Workspace(root)
        assert old_server.execute("SELECT * FROM alembic_version").fetchall() == [("0001",)]
    assert rows(Workspace(root), Meme)


def write_release(scratch):
    from tests.standins import make_tiny_ensemble

    release = tomllib.loads((RELEASES.parents[2] / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    kept = scratch / "kept"
    starter = make_tiny_ensemble(kept / "tiny")
    workspace = Workspace(kept / "workspace", starter=starter)
    live_a_little(workspace, scratch)
    connect_and_customise(workspace, scratch)
    expected = exports(workspace, scratch)
    workspace.engine.dispose()
    move_encoders(kept, str(kept), ANYWHERE)
    seal(workspace.ensembles / "starter")
    for folder in (starter, workspace.features, kept / "tiny-encoders/features"):
        shutil.rmtree(folder)
    shutil.make_archive(str(RELEASES / release), "zip", kept)
    (RELEASES / f"{release}.json").write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_release(Path(folder).resolve())
