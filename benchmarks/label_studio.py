"""A real Label Studio on loopback, with its telemetry and version check off, to measure against."""

import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
from playwright.sync_api import Page

from tests.browser.server import free_port

USER = "benchmark@example.org"
SETUP = """<View>
  <Image name="picture" value="$picture" maxHeight="480px"/>
  <Text name="caption" value="$caption"/>
  <Choices name="label" toName="picture"><Choice value="Hateful"/><Choice value="Not hateful"/></Choices>
</View>"""


@dataclass(frozen=True)
class LabelStudio:
    url: str
    secret: str

    def call(self, method: str, path: str, body: object = None) -> Any:
        answer = requests.request(method, self.url + path, json=body, headers={"Authorization": f"Token {self.secret}"})
        answer.raise_for_status()
        return answer.json()

    def add_project(self, memes: list[tuple[Path, str]], pictures: Path) -> int:
        """`memes` are picture files inside `pictures`, with their captions."""
        project = self.call("POST", "/api/projects/", {"title": "memes", "label_config": SETUP})["id"]
        self.call("POST", "/api/storages/localfiles/", {"project": project, "path": str(pictures)})
        tasks = [
            {"picture": f"/data/local-files/?d={pictures.name}/{file.name}", "caption": text} for file, text in memes
        ]
        self.call("POST", f"/api/projects/{project}/import", tasks)
        return int(project)

    def log_in(self, page: Page) -> None:
        page.goto(f"{self.url}/user/login/")
        page.fill("#email", USER)
        page.fill("#password", self.secret)
        page.keyboard.press("Enter")
        page.wait_for_url(lambda address: "/login" not in address)


@contextmanager
def running(command: Path, folder: Path, *, pictures: Path) -> Iterator[LabelStudio]:
    """`command` is the `label-studio` program of its own environment, and `folder` holds its database."""
    port = free_port()
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "secret").exists():
        (folder / "secret").write_text(secrets.token_hex(20))
    studio = LabelStudio(f"http://127.0.0.1:{port}", (folder / "secret").read_text())
    settings = {
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(pictures.parent),
    }
    options = ["--no-browser", "--internal-host", "127.0.0.1", "--port", str(port), "--enable-legacy-api-token"]
    account = ["--username", USER, "--password", studio.secret, "--user-token", studio.secret]
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(
            [command, "start", *options, *account], env=os.environ | settings, stdout=log, stderr=log
        )
    try:
        while process.poll() is None:
            with suppress(requests.ConnectionError):
                studio.call("GET", "/api/version/")
                break
            time.sleep(1)
        else:
            raise RuntimeError(f"Label Studio did not start:\n{(folder / 'server.log').read_text()}")
        yield studio
    finally:
        process.terminate()
        process.wait()
