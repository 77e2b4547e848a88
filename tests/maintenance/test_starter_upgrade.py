import json
import shutil

import pytest

from memeaudit.db.tables.memes import Meme
from memeaudit.formats.disk import seal
from memeaudit.model.storage.manifest import STARTER_FOLDER, read_manifest
from memeaudit.workflows.maintenance.check import damage
from memeaudit.workflows.models import versions
from memeaudit.workflows.retrain.planning import default_base
from memeaudit.workflows.setup import starters, upgrades
from memeaudit.workflows.workspace import Workspace
from tests.maintenance.test_old_workspaces import RELEASES
from tests.support import rows


def make_it_the_starter_of_the_first_release(folder):
    manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
    manifest["data"]["signature"] = starters.RELEASED_STARTERS["0.1.0"]
    (folder / "manifest.json").write_text(json.dumps(manifest), "utf-8")
    seal(folder)


def upgrade(workspace):
    with workspace.write() as db:
        upgrades.refresh_derived(db, workspace.ensembles, workspace.features)


def test_a_workspace_on_the_old_starter_moves_to_the_new_one_and_can_roll_back(tmp_path):
    shutil.unpack_archive(RELEASES / "0.1.0.zip", tmp_path)
    make_it_the_starter_of_the_first_release(tmp_path / "workspace/ensembles/starter")
    workspace = Workspace(tmp_path / "workspace", create=False)

    new, shipped = versions.find(workspace), read_manifest(STARTER_FOLDER)
    assert (new.name, new.threshold, new.can("category")) == ("starter-2", shipped.threshold, True)
    assert read_manifest(versions.folder_of(workspace, new)) == shipped
    assert list(damage(workspace)) == [] and rows(workspace, Meme, Meme.scored) == []

    assert versions.roll_back(workspace, workspace.owner).name == "starter"
    upgrade(workspace)  # That of a later release, with the same starter.
    assert versions.find(workspace).name == "starter"
    assert [version.name for version in versions.list_versions(workspace)] == ["starter-2", "starter"]


@pytest.mark.parametrize(("own", "added"), [("ours", "starter-2"), ("starter-2", "starter-3")])
def test_a_teams_own_version_stays_active_and_its_next_one_builds_on_the_new_starter(workspace, owner, own, added):
    make_it_the_starter_of_the_first_release(workspace.ensembles / "starter")
    with workspace.write() as db:
        versions.add(db, owner, versions.VersionKind.PLUGIN, folder=None, threshold=0.5, abilities=["scores"], name=own)
    versions.activate(workspace, owner, own)
    upgrade(workspace)
    assert versions.find(workspace).name == own
    with workspace.read() as db:
        assert default_base(db).name == added


def test_a_starter_that_no_release_shipped_is_left_alone(workspace):
    upgrade(workspace)
    assert [version.name for version in versions.list_versions(workspace)] == ["starter"]
