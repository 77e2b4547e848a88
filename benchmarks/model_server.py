"""A real vision-language model scores and explains demo memes, through `transformers serve` on loopback.

python -m benchmarks.model_server [--memes N] [--model NAME]

It needs `pip install accelerate rich`.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import requests
from huggingface_hub import snapshot_download

from memeaudit.model.external.prompts import is_answered
from memeaudit.model.metrics import auroc
from memeaudit.workflows import memes
from memeaudit.workflows.ingest.demo import DEMO_FOLDER, fill_demo
from memeaudit.workflows.models import servers
from memeaudit.workflows.pipeline import on_demand, runner
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import free_port


def with_one_tile(model: str, folder: Path) -> Path:
    """SmolVLM cuts a picture into 17 tiles, which takes a CPU minutes for each explanation."""
    shutil.copytree(snapshot_download(model, allow_patterns=["*.json", "*.txt", "*.safetensors"]), folder)
    settings = folder / "preprocessor_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"do_image_splitting": False}))
    return folder


@contextmanager
def served(folder: Path) -> Iterator[str]:
    port = free_port()
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--host", "127.0.0.1", "--port", port]
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            while process.poll() is None:
                with suppress(requests.ConnectionError):
                    requests.get(f"http://127.0.0.1:{port}/health", timeout=60)
                    break
                time.sleep(1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def measure(workspace: Workspace, url: str, model: str, count: int) -> None:
    owner, spec = workspace.owner, servers.checked_spec(workspace, url, model)
    servers.approve(workspace, owner, spec, servers.ServerLimits(per_minute=600, at_once=1, timeout=600), key=None)
    version = servers.add_server(workspace, owner, spec, name="served")
    demo = [json.loads(line) for line in (DEMO_FOLDER / "memes.jsonl").read_text("utf-8").splitlines()]
    chosen = [row for label in (1, 0) for row in [row for row in demo if row.get("label") == label][: count // 2]]
    keys = [memes.resolve(workspace, row["id"]) for row in chosen]
    print("Failures:", runner.score_missing(workspace, version, keys) or "none")
    scored = [each for each in memes.view_many(workspace, owner, keys, version_name="served") if each.prediction]
    for each in scored:
        print(each.id, each.label, f"{each.prediction.proba:.2f}", each.unread or "", each.prediction.reason or "")
    answered = [each for each in scored if is_answered(each.prediction.unread)]
    labels, scores = [each.label for each in answered], [each.prediction.proba for each in answered]
    right = sum(label == (score >= version.threshold) for label, score in zip(labels, scores, strict=True))
    print(f"Answered {len(answered)} of {len(keys)}, right on {right}, AUROC {auroc(labels, scores)}", flush=True)
    if answered:
        explanation = on_demand.explain(workspace, owner, answered[0].key, version_name="served")
        moving = [
            each.get("word") or each["box"] for each in explanation["words"] + explanation["regions"] if each["score"]
        ]
        print(f"Explained {answered[0].id}: {explanation['modalities']}; moved by {moving or 'no word or region'}")
    print("Requests:", servers.list_servers(workspace, owner)[0].requests_today)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--memes", type=int, default=10, help="half of them hateful")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        workspace, folder = (
            Workspace(Path(scratch) / "workspace"),
            with_one_tile(options.model, Path(scratch) / "model"),
        )
        fill_demo(workspace)
        with served(folder) as url:
            measure(workspace, url, str(folder), options.memes)


if __name__ == "__main__":
    main()
