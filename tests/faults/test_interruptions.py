"""Long work that is broken off, and taken up again."""

import threading
from dataclasses import replace
from functools import partial
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_hub_download

from memeaudit.model.encoders import download
from memeaudit.model.storage.manifest import read_manifest
from memeaudit.model.training import cross_validation
from memeaudit.workflows.background import jobs
from memeaudit.workflows.models import versions
from memeaudit.workflows.retrain import runs
from memeaudit.workflows.serving import status
from memeaudit.workflows.worker.resident import Worker
from tests.retrain.labelled import TINY, add_labelled
from tests.support import add_meme, stored

pytestmark = pytest.mark.databases("sqlite")
REVISION = "b" * 40


def name_encoders_as_on_the_hub(version):
    """Returns their folders, by their new names."""
    manifest = read_manifest(version)
    named = [replace(spec, name=f"team/{Path(spec.name).name}", revision=REVISION) for spec in manifest.encoders]
    replace(manifest, encoders=named).write(version)
    return {new.name: Path(old.name) for new, old in zip(named, manifest.encoders, strict=True)}


@pytest.fixture
def hub(workspace, tmp_path, monkeypatch):
    """It serves the starter's encoders. While `failing`, it cuts weights off half way, and refuses the rest."""
    folders = name_encoders_as_on_the_hub(workspace.ensembles / "starter")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name, _, file = self.path[1:].partition(f"/resolve/{REVISION}/")
            content, start = (folders[name] / file).read_bytes(), int(self.headers.get("range", "bytes=0-")[6:-1])
            self.send_response(403 if start and server.failing else 206 if start else 200)
            body = b"" if start and server.failing else content[start:]
            for header in {
                "X-Repo-Commit": REVISION,
                "ETag": f'"{sha256(content).hexdigest()}"',
                "Content-Length": len(body),
            }.items():
                self.send_header(*header)
            self.end_headers()
            return body

        def do_GET(self):
            body, cut = self.do_HEAD(), server.failing and self.path.endswith(".safetensors")
            server.fetched.append(self.path)
            self.wfile.write(body[: len(body) // 2] if cut else body)
            server.cuts += cut

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.failing, server.fetched, server.cuts = True, [], 0
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        local = {"endpoint": f"http://127.0.0.1:{server.server_port}", "cache_dir": tmp_path / "hub", "token": False}
        monkeypatch.setattr(download, "hf_hub_download", partial(hf_hub_download, **local))
        monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 1024)
        yield server
        server.shutdown()


def test_scoring_goes_on_after_a_download_that_broke_off(workspace, hub):
    key = add_meme(workspace)
    Worker(workspace).catch_up()
    assert "Could not download the encoder" in status.scoring_progress(workspace).problem
    assert (hub.cuts > 0, stored(workspace, key).scored, stored(workspace, key).score_error) == (True, False, None)

    whole = [path for path in hub.fetched if not path.endswith(".safetensors")]
    hub.failing, hub.fetched = False, []
    Worker(workspace).catch_up()
    assert (status.scoring_progress(workspace).problem, stored(workspace, key).score is None) == (None, False)
    assert whole
    assert set(whole).isdisjoint(hub.fetched)


def test_training_that_is_cancelled_inside_an_epoch_resumes_to_the_same_version(workspace, owner, monkeypatch):
    add_labelled(workspace, 24, splits=["train"])
    settings, steps, progress = TINY | {"batch_size": 4}, [], jobs.JobContext.progress
    monkeypatch.setattr(cross_validation, "SECONDS_BETWEEN_REPORTS", -1)
    monkeypatch.setattr(jobs, "_REPORT_EVERY_SECONDS", 0)
    job = runs.request(workspace, owner, runs.TrainingRequest(settings, name="resumed"))

    def cancel_in_the_second_fold(context, stage, done, total, detail=None):
        if context.key == job and stage == "Training" and done >= TINY["epochs"]:
            steps.append(done)
            if len(steps) == 3:  # The first fold's end, and two updates.
                jobs.cancel(workspace, owner, job)
        progress(context, stage, done, total, detail)

    monkeypatch.setattr(jobs.JobContext, "progress", cancel_in_the_second_fold)
    jobs.run(workspace, job)
    assert (jobs.get(workspace, job).state, steps) == ("cancelled", [TINY["epochs"]] * 3)
    assert len(versions.list_versions(workspace)) == 1
    [finished] = workspace.ensembles.glob("unfinished/*/member-*")
    written_at = finished.stat().st_mtime_ns

    jobs.run(workspace, runs.request(workspace, owner, runs.TrainingRequest(settings, name="resumed")))
    runs.train(workspace, owner, runs.TrainingRequest(settings, name="unbroken"))
    resumed, unbroken = (
        versions.folder_of(workspace, versions.find(workspace, name)) for name in ("resumed", "unbroken")
    )
    assert (resumed / finished.name).stat().st_mtime_ns == written_at
    for file in unbroken.glob("*.safetensors"):
        assert file.read_bytes() == (resumed / file.name).read_bytes()
