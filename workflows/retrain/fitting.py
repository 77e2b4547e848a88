"""Handing a planned run to the model's training code."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sqlalchemy import select

from memeaudit.db.tables.memes import Meme
from memeaudit.formats.captions import caption_key
from memeaudit.model.api.inputs import Example, Progress, in_slices
from memeaudit.model.storage.files import write_json
from memeaudit.workflows.datasets.selection import TrainingSet, select_auxiliary, select_unlabelled
from memeaudit.workflows.datasets.snapshots import label_view
from memeaudit.workflows.models import loading, versions
from memeaudit.workflows.progress import OnProgress
from memeaudit.workflows.retrain import object_tags
from memeaudit.workflows.retrain.planning import TrainingPlan, TrainingRequest
from memeaudit.workflows.storage.store import hash_of
from memeaudit.workflows.workspace import Workspace

DATA_FILE = "data.json"
_STAGES = {"encoding": "Reading the memes", "training": "Training", "calibrating": "Weighing and calibrating"}
_MEMES_PER_QUERY = 5000

OnEpoch = Callable[[dict[str, Any]], None]


def fit(
    workspace: Workspace, order: TrainingRequest, plan: TrainingPlan, on_progress: OnProgress, on_epoch: OnEpoch
) -> Path:
    """Gives the new version's folder. This imports torch."""
    from memeaudit.model.encoders.download import watch_downloads
    from memeaudit.model.training import combining, ensemble

    def report(step: Progress) -> None:
        if step.epoch is not None:
            on_epoch({name: getattr(step, name) for name in ("fold", "epoch", "loss", "validation_auroc")})
        on_progress(_STAGES.get(step.stage, step.stage.capitalize()), step.done, step.total)

    examples, listed = _examples(workspace, plan.selection)
    extras = {} if order.combine else _extra_inputs(workspace, order)
    folder = _unfinished_folder(workspace, plan, examples, extras)
    parents = [versions.folder_of(workspace, parent) for parent in plan.parents]
    common: dict[str, Any] = {"recipe": plan.recipe, "out_folder": folder, "cache_folder": workspace.features}
    with watch_downloads(lambda name, done, total: on_progress("Downloading an encoder", done, total)):
        if order.combine:
            combining.combine(parents, examples, on_progress=report, **common)
        else:
            pairs = [(str(hateful), str(benign)) for hateful, benign in plan.selection.pairs]
            ensemble.train(
                examples, pairs=pairs, base=next(iter(parents), None), on_progress=report, **common, **extras
            )
    write_json(folder / DATA_FILE, {"memes": listed, "pairs": plan.selection.pairs})
    return folder


def _extra_inputs(workspace: Workspace, order: TrainingRequest) -> dict[str, Any]:
    """What training takes besides labelled memes."""
    with workspace.read() as db:
        view = label_view(db, order.labels, order.snapshot)
        unlabelled = select_unlabelled(db, view) if order.recipe.warm_up_epochs else []
        auxiliary = select_auxiliary(db, order.auxiliary)
    inputs = [loading.model_input(workspace, meme) for meme in unlabelled]
    return {"unlabelled": inputs, "auxiliary": auxiliary, "vocabulary": object_tags.vocabulary(workspace)}


def _examples(workspace: Workspace, selection: TrainingSet) -> tuple[list[Example], list[dict[str, Any]]]:
    """The model's examples, and the record of them that stays with the version. It holds no content."""
    examples, listed = [], []
    with workspace.read() as db:
        for batch in in_slices([*selection.memes, *selection.model_labelled], _MEMES_PER_QUERY):
            chunk = {each.key: each for each in batch}
            for meme in db.scalars(select(Meme).where(Meme.key.in_(chunk)).order_by(Meme.key)):
                chosen, content = chunk[meme.key], loading.model_input(workspace, meme)
                about = (chosen.label, str(chosen.group), chosen.split, tuple(chosen.categories))
                examples.append(
                    Example(str(meme.key), content, *about, caption_key(content.caption), chosen.model_labelled)
                )
                listed.append(asdict(chosen) | {"id": meme.id, "revision": meme.revision})
    return examples, listed


def _unfinished_folder(
    workspace: Workspace, plan: TrainingPlan, examples: Sequence[Example], extras: dict[str, Any]
) -> Path:
    """Named after all that decides the result. What any other run left behind is dropped."""
    memes = [(e.key, e.meme.fingerprint, e.meme.regions_file, e.label, e.group, e.split) for e in examples]
    run = [memes, plan.selection.pairs, plan.recipe.as_dict(), [parent.key for parent in plan.parents]]
    if extras:
        run += [
            [e.categories for e in examples],
            extras | {"unlabelled": [m.fingerprint for m in extras["unlabelled"]]},
        ]
    folder = workspace.ensembles / versions.UNFINISHED / hash_of(json.dumps(run, default=str).encode())
    for other in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(other)
    return folder
