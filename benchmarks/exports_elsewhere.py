"""Do the real `datasets` library and a real Label Studio load our exports? Each lives in an environment of its own.

python -m benchmarks.exports_elsewhere --datasets VENV/bin/python --label-studio VENV/bin/label-studio
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks import label_studio
from memeaudit.workflows.export.kinds import export
from memeaudit.workflows.export.label_studio import LABELLING_SETUP
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.ingest import import_path
from memeaudit.workflows.ingest.demo import DEMO_FOLDER
from memeaudit.workflows.ingest.predictions import import_predictions
from memeaudit.workflows.workspace import Workspace

# Prints each row, with the picture decoded.
LOAD = """
import datasets, json, sys
kind, option, path = sys.argv[1:]
for split, rows in datasets.load_dataset(kind, **{option: path}).items():
    for row in rows:
        print(json.dumps(row | {"split": split, "image": "image" in row and row["image"].size}))
"""


def filled(folder: Path) -> Workspace:
    """The demo's memes, with made-up labels, splits and scores."""
    workspace = Workspace(folder / "workspace")
    import_path(workspace, workspace.owner, DEMO_FOLDER, source="demo")
    ids = [row["id"] for row in memes_of(workspace, folder)]
    splits = ("train", "val", "test")
    labels = (f"{each},{number % 2},{splits[number % 3]}\n" for number, each in enumerate(ids))
    (folder / "labels.csv").write_text("id,label,split\n" + "".join(labels))
    import_path(workspace, workspace.owner, folder / "labels.csv", source="demo", update=True)
    (folder / "scores.csv").write_text("id,proba\n" + "".join(f"{each},0.8\n" for each in ids))
    import_predictions(workspace, workspace.owner, folder / "scores.csv", name="made-up")
    return workspace


def memes_of(workspace: Workspace, folder: Path) -> list[dict]:
    export(workspace, workspace.owner, "memes", folder / "memes.json")
    return json.loads((folder / "memes.json").read_text("utf-8"))


def check(title: str, found: list[dict], wanted: list[dict], *columns: str) -> None:
    tables = [sorted([row[column] for column in columns] for row in rows) for rows in (found, wanted)]
    if not wanted or tables[0] != tables[1]:
        raise SystemExit(f"{title}: found {tables[0]}, and not {tables[1]}")
    print(f"{title}: {len(found)} rows with the same {', '.join(columns)}")


def try_datasets(python: Path, workspace: Workspace, folder: Path) -> None:
    wanted = memes_of(workspace, folder)
    offline = os.environ | {"HF_HOME": str(folder / "hub"), "HF_HUB_OFFLINE": "1"}
    for what, name, *how in (
        ("training", "training", "imagefolder", "data_dir"),
        ("memes", "memes.parquet", "parquet", "data_files"),
        ("memes", "memes.jsonl", "json", "data_files"),
    ):
        export(workspace, workspace.owner, what, folder / name)
        printed = subprocess.check_output([python, "-c", LOAD, *how, folder / name], env=offline, cwd=folder)
        found = [json.loads(line) for line in printed.splitlines()]
        check(f"datasets, {name}", found, wanted, "id", "text", "label")
        if what == "training":
            print(f"  {sum(bool(row['image']) for row in found)} pictures, in", {row["split"] for row in found})


def try_label_studio(command: Path, workspace: Workspace, folder: Path) -> None:
    export(workspace, workspace.owner, "label-studio", folder / "tasks.json", ExportOptions(version="made-up"))
    tasks = json.loads((folder / "tasks.json").read_text("utf-8"))
    with label_studio.running(command, folder / "studio", pictures=folder / "none") as studio:
        project = studio.call("POST", "/api/projects/", {"title": "memes", "label_config": LABELLING_SETUP})["id"]
        taken = studio.call("POST", f"/api/projects/{project}/import?return_task_ids=true", tasks)
        print(f"Label Studio took {taken['task_count']} tasks and {taken['prediction_count']} predictions")
        for number, task in zip(taken["task_ids"], tasks, strict=True):
            studio.call("POST", f"/api/tasks/{number}/annotations/", {"result": task["predictions"][0]["result"]})
        wanted = [row | {"label": 1} for row in memes_of(workspace, folder)]
        for form in ("JSON", "JSON_MIN"):
            answered = folder / f"{form}.json"
            answered.write_text(json.dumps(studio.call("GET", f"/api/projects/{project}/export?exportType={form}")))
            other = Workspace(folder / form)
            import_path(other, other.owner, answered)
            check(f"its {form}, imported", memes_of(other, folder), wanted, "id", "text", "label", "picture_sha256")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--datasets", type=Path, help="a Python that has datasets and pillow")
    parser.add_argument("--label-studio", type=Path, help="the label-studio program")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        workspace = filled(folder := Path(scratch))
        if options.datasets:
            try_datasets(options.datasets.absolute(), workspace, folder)
        if options.label_studio:
            try_label_studio(options.label_studio, workspace, folder)


if __name__ == "__main__":
    main()
