"""Downloads, from a hub that the test serves on loopback."""

import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import hf_hub_download

from memeaudit.model.encoders import download
from memeaudit.model.errors import EncoderUnavailable
from memeaudit.model.storage.manifest import EncoderSpec

SPEC = EncoderSpec("words", "team/encoder", "a" * 40)
CONTENT = b"x" * 5000


@pytest.fixture
def requests(monkeypatch, tmp_path):
    seen = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            seen.append(self.path)
            self.send_response(200 if self.path.endswith("config.json") else 403)
            for header in {"X-Repo-Commit": SPEC.revision, "ETag": '"1"', "Content-Length": len(CONTENT)}.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(CONTENT)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        local = {"endpoint": f"http://127.0.0.1:{server.server_port}", "cache_dir": tmp_path, "token": False}
        monkeypatch.setattr(download, "hf_hub_download", partial(hf_hub_download, **local))
        yield seen
        server.shutdown()


def test_a_download_reports_progress_and_happens_once(requests):
    reports = []
    with download.watch_downloads(lambda *report: reports.append(report)):
        folder = download.fetch(SPEC, ["config.json"])
    assert (folder / "config.json").read_bytes() == CONTENT
    assert reports[-1] == (SPEC.name, len(CONTENT), len(CONTENT))
    requests.clear()
    assert download.fetch(SPEC, ["config.json"]) == folder
    assert not requests


def test_a_failed_download_names_the_encoder(requests):
    with pytest.raises(EncoderUnavailable, match="Could not download the encoder team/encoder"):
        download.fetch(SPEC, ["model.safetensors"])
