"""What can be tested of AWS, macOS and other devices without them."""

import fcntl
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from memeaudit.formats import disk
from memeaudit.workflows.errors import TransientError
from memeaudit.workflows.serving import status
from memeaudit.workflows.storage.bucket import BucketStore
from tests.api.receiver import eventually
from tests.browser.server import MEMEAUDIT
from tests.support import add_meme, stored


@pytest.fixture
def strict_s3(monkeypatch):
    """It answers as AWS does to keys that may read and write, but not list. While `locked`, they may only write."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # The client waits for "100 Continue".

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", '"1"')
            self.end_headers()
            self.wfile.write(body * (self.command != "HEAD"))

        def do_GET(self):
            if self.path in server.objects and not server.locked:
                return self.answer(200, server.objects[self.path])
            return self.answer(403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")

        do_HEAD = do_GET

        def do_PUT(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            if self.headers["if-none-match"] and self.path in server.objects:
                fields = b"<Code>PreconditionFailed</Code><Condition>If-None-Match</Condition><Message>No</Message>"
                return self.answer(412, b"<Error>%s</Error>" % fields)
            server.objects[self.path] = body
            return self.answer(200, b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.objects, server.locked = {}, False
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "only-for-tests")
        yield server
        server.shutdown()


def test_a_bucket_works_without_the_right_to_list_it(strict_s3):
    store = BucketStore("s3://memes/team", lambda: "one")
    sha256 = store.put(b"picture")
    assert (store.get(sha256), store.get_sound("0" * 64)) == (b"picture", None)
    strict_s3.locked = True
    for each in (store, BucketStore("s3://memes/team", lambda: "another")):
        with pytest.raises(TransientError, match="cannot be reached"):
            each.get_sound(sha256)
    assert strict_s3.objects["/memes/team/identity"] == b"one"


@pytest.mark.databases("sqlite")
def test_a_mac_is_asked_to_flush_the_drive_itself(workspace, tmp_path, monkeypatch):
    with workspace.engine.connect() as db:
        assert db.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
    asked = []
    with monkeypatch.context() as mac:
        mac.setattr(sys, "platform", "darwin")
        mac.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        mac.setattr(fcntl, "fcntl", lambda descriptor, command: asked.append(command))
        with disk.atomic_write(tmp_path / "file") as draft:
            draft.write_text("text")
        disk.flush([tmp_path / "file"], under=tmp_path)
    assert asked == [51] * 3


@pytest.mark.databases("sqlite")
@pytest.mark.slow
def test_the_device_option_reaches_a_command_and_its_worker(workspace, run):
    assert "Give cpu" in run("score", "--device", "gpu", exits=2).output
    key = add_meme(workspace)
    command = [*MEMEAUDIT, "--device", "cuda:99", "--workspace", workspace.root, "worker"]
    with subprocess.Popen(command, env=os.environ | {"MEMEAUDIT_DEVICE": "cpu"}) as worker:
        try:
            assert "'cuda:99' cannot be used" in eventually(lambda: status.scoring_progress(workspace).problem)
        finally:
            worker.kill()
    run("score", "--device", "cpu")
    assert stored(workspace, key).score is not None
