"""Secrets are encrypted with a key that only the workspace's folder, or a variable, holds."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from cryptography.fernet import Fernet

from memeaudit.workflows.alerts import destinations, subscriptions
from memeaudit.workflows.background import outbox
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.platforms import webhooks
from memeaudit.workflows.platforms.sending import WebhookChannel
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.storage import backup
from memeaudit.workflows.workspace import Workspace
from tests.api.receiver import Receiver, later, pass_undo_time
from tests.maintenance.test_old_workspaces import RELEASES
from tests.support import add_meme
from tests.team.test_erasure import files_holding

OLD_SECRET = "whsec_" + "zebr" * 11


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening


@pytest.fixture
def secret(workspace, owner, receiver):
    subscriptions.subscribe(workspace, owner)
    url = receiver.url.replace("http", "json") + "/zebra"
    destinations.set_destination(workspace, owner, owner, url, address="https://memes.example.org")
    return webhooks.add(workspace, owner, f"{receiver.url}?key=zebra")[1]


def test_no_file_holds_a_secret_and_no_backup_holds_the_key(workspace, owner, secret, run, tmp_path):
    rotated = webhooks.rotate_secret(workspace, owner, 1)
    run("backup", workspace.root / "backup.tar")
    assert [files_holding(workspace, each.encode()) for each in (secret, rotated, "zebra")] == [[]] * 3
    key = workspace.root / "secret.key"
    assert (files_holding(workspace, key.read_bytes().strip()), key.stat().st_mode & 0o077) == ([key.name], 0)


@pytest.mark.databases("sqlite")
def test_a_restore_without_the_key_says_what_to_set_again(workspace, owner, receiver, secret, run, run_in, tmp_path):
    decide(workspace, owner, add_meme(workspace), Verdict.HATEFUL)
    run("backup", file := tmp_path / "backup.tar")
    said = run_in(tmp_path / "new", "restore", file, "--take-over")
    assert "add the webhook again" in said
    assert "set the destination again" in said
    assert "key that is missing" in run_in(tmp_path / "new", "webhooks", "list")
    assert "key that is missing" in run_in(tmp_path / "new", "alerts", "list")

    pass_undo_time(restored := Workspace(tmp_path / "new"))
    outbox.send_next(restored, WebhookChannel, 1, at=later(60))
    assert receiver.requests == []
    key, new_secret = webhooks.add(restored, owner, receiver.url)
    outbox.send_next(restored, WebhookChannel, key, at=later(60))
    assert [event["data"]["label"] for event in receiver.verified(new_secret)] == [1]

    with (restored.root / "secret.key").open("ab") as keys:
        keys.write((workspace.root / "secret.key").read_bytes())
    destinations.send_test(restored, owner, owner)
    webhooks.send_test(restored, owner, key)


@pytest.mark.databases("sqlite")
def test_the_key_can_come_from_a_variable(workspace, owner, receiver, monkeypatch):
    monkeypatch.setenv("MEMEAUDIT_SECRET_KEY", "hunter2")
    with pytest.raises(UserError, match="no key"):
        webhooks.add(workspace, owner, receiver.url)
    monkeypatch.setenv("MEMEAUDIT_SECRET_KEY", Fernet.generate_key().decode())
    key, secret = webhooks.add(workspace, owner, receiver.url)
    webhooks.send_test(workspace, owner, key)
    assert receiver.verified(secret)
    assert not (workspace.root / "secret.key").exists()


def test_the_first_releases_secrets_are_encrypted_by_an_upgrade_or_a_restore(
    receiver, run_in, tmp_path, caplog, monkeypatch
):
    shutil.unpack_archive(RELEASES / "0.1.0.zip", tmp_path)
    with closing(sqlite3.connect(tmp_path / "workspace/memeaudit.db")) as db, db:
        columns = "url, source, secret, paused, delivered, created_at"
        row = (f"{receiver.url}?zebra", "froum", OLD_SECRET)
        db.execute(f"INSERT INTO webhooks ({columns}) VALUES (?, ?, ?, 0, 0, '2027-01-01 00:00:00')", row)
        columns = "user_key, url, service, due_at, failures"
        db.execute(
            f"INSERT INTO destinations ({columns}) VALUES (1, 'json://127.0.0.1/zebra', 'JSON', '2027-01-01', 0)"
        )
    back_up = backup.back_up

    def keep_a_copy(workspace, file, **options):
        back_up(workspace, file, **options)
        shutil.copy(file, tmp_path / "old.tar")

    monkeypatch.setattr(backup, "back_up", keep_a_copy)
    upgraded = Workspace(tmp_path / "workspace")
    assert "still hold those secrets in clear" in caplog.text
    assert OLD_SECRET.encode() in (tmp_path / "old.tar").read_bytes()
    upgraded.engine.dispose()
    (upgraded.root / "identity").unlink()  # So that the restore has only the backup to go by.
    run_in(tmp_path / "new", "restore", tmp_path / "old.tar")

    for workspace in (upgraded, Workspace(tmp_path / "new")):
        assert files_holding(workspace, b"zebr") == []
        webhooks.send_test(workspace, workspace.owner, 1)
        assert "no source 'froum'" in webhooks.list_webhooks(workspace, workspace.owner)[0].problem
    assert len(receiver.verified(OLD_SECRET)) == 2


def test_a_folder_that_was_there_is_closed_to_other_users(tiny_ensemble, tmp_path):
    for name, mode in {"open": 0o755, "everyones": 0o1777}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(mode)
    assert Workspace(tmp_path / "open", starter=tiny_ensemble).root.stat().st_mode & 0o777 == 0o700
    with pytest.raises(UserError, match="new folder inside it"):
        Workspace(tmp_path / "everyones", starter=tiny_ensemble)
    assert (tmp_path / "everyones").stat().st_mode & 0o7777 == 0o1777


def test_an_open_folder_with_other_files_is_refused_and_left_as_it_was(tiny_ensemble, tmp_path):
    (folder := tmp_path / "website").mkdir()
    (folder / "index.html").touch()
    folder.chmod(0o755)
    with pytest.raises(UserError, match="new folder inside it"):
        Workspace(folder, starter=tiny_ensemble)
    assert (folder.stat().st_mode & 0o777, [entry.name for entry in folder.iterdir()]) == (0o755, ["index.html"])
