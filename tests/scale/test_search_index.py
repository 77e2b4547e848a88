import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import insert

from memeaudit.db import vector_index
from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.memes import Meme, Source
from memeaudit.db.tables.versions import Embedding
from memeaudit.workflows import memes
from memeaudit.workflows.audit import search
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.models import loading
from memeaudit.workflows.review import deciding, precedent
from memeaudit.workflows.rules import content
from memeaudit.workflows.similar import vector_store
from tests.support import add_meme, rows, stored

SIZE = 1_100
VECTORS = np.random.default_rng(0).standard_normal((SIZE + 1, 64))
VECTORS[2] = VECTORS[1] + VECTORS[2] / 10
VECTORS = (VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)).astype(np.float16)


@pytest.fixture
def unfiled(workspace, monkeypatch):
    """Meme 2 is like meme 1. One in a hundred is of the source `rare`."""
    monkeypatch.setattr(search, "MOST_COMPARED", 5)
    monkeypatch.setattr(search, "PROPOSED", 20)
    monkeypatch.setattr(search, "NEAREST", 3)
    keys, marks = range(1, SIZE + 1), {"vector_unfiled": True, "precedent_unfiled": True}
    made = [
        content.new_meme(source="usual" if key % 100 else "rare", id=str(key), caption=f"text {key}", **marks)
        for key in keys
    ]
    with workspace.write() as db:
        db.add_all([Source(name="usual"), Source(name="rare")])
        db.flush()
        db.connection().execute(insert(Meme), made)
        db.connection().execute(
            insert(Embedding), [{"meme_key": key, "vector": VECTORS[key].tobytes()} for key in keys]
        )
    return workspace


def nearest(workspace, key, **chosen):
    return search.nearest_to(workspace, workspace.owner, VECTORS[key].astype(np.float32), MemeFilter(**chosen))


def precedent_of(workspace, key):
    with workspace.read() as db:
        return [meme.key for meme in precedent.find(workspace, db, [stored(workspace, key)])[key]]


def files_holding(workspace, needle):
    return [file.name for file in workspace.root.rglob("*") if file.is_file() and needle in file.read_bytes()]


def test_search_and_precedent_are_the_same_before_and_after_filing(unfiled, owner, monkeypatch):
    monkeypatch.setattr(vector_store, "FEWEST_INDEXED", 1)
    deciding.decide(unfiled, owner, 1, deciding.Verdict.HATEFUL)

    def answers():
        return nearest(unfiled, 1)[:2], nearest(unfiled, 1, sources=("rare",)), precedent_of(unfiled, 2)

    rare = sorted(range(100, SIZE + 1, 100), key=lambda key: -VECTORS[key].astype(float) @ VECTORS[1])
    assert answers() == ([1, 2], rare[:3], [1])
    vector_store.catch_up(unfiled)
    assert rows(unfiled, Meme, vector_store.ALL.unfiled | vector_store.DECIDED.unfiled) == []
    assert answers() == ([1, 2], rare[:3], [1])

    memes.fix_caption(unfiled, owner, 2, "something else")
    assert 2 not in nearest(unfiled, 1)


@pytest.mark.databases("sqlite")
def test_a_lost_index_comes_back_and_a_damaged_one_is_named(unfiled, owner, run, monkeypatch):
    monkeypatch.setattr(vector_store, "FEWEST_INDEXED", 1)
    deciding.decide(unfiled, owner, 1, deciding.Verdict.HATEFUL)
    vector_store.catch_up(unfiled)
    shutil.rmtree(vector_store.folder(unfiled))
    vector_store.catch_up(unfiled)
    for file in vector_store.folder(unfiled).rglob("*.lance"):
        file.write_bytes(b"damaged")
    with pytest.raises(UserError, match="rebuild-index"):
        nearest(unfiled, 1)
    assert precedent_of(unfiled, 2) == []
    run("disk", "rebuild-index")
    assert (nearest(unfiled, 1)[:2], precedent_of(unfiled, 2)) == ([1, 2], [1])


@pytest.mark.databases("sqlite")
def test_filing_survives_kill_9_between_the_index_and_the_database(unfiled):
    script = (
        "import os, pathlib, sys; from memeaudit.db.vector_index import VectorIndex as Index; put = Index.put;"
        "Index.put = lambda *given: (put(*given), os.kill(os.getpid(), 9));"
        "from memeaudit.workflows.similar import vector_store; from memeaudit.workflows.workspace import Workspace;"
        "vector_store.catch_up(Workspace(pathlib.Path(sys.argv[1])))"
    )
    assert subprocess.run([sys.executable, "-c", script, unfiled.root], cwd=Path(__file__).parents[2]).returncode == -9
    assert nearest(unfiled, 1)[:2] == [1, 2]
    vector_store.catch_up(unfiled)
    [data] = vector_store.folder(unfiled).glob("*/all/64")
    assert (vector_index._open(data).count_rows(), nearest(unfiled, 1)[:2]) == (SIZE, [1, 2])


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("cut_short", [False, True])
def test_erasure_leaves_nothing_in_either_index(unfiled, owner, monkeypatch, cut_short):
    monkeypatch.setattr(vector_store, "FEWEST_INDEXED", 1)
    memes.fix_caption(unfiled, owner, 3, "Ǆǆǅ 㐀㐁㐂")
    deciding.decide(unfiled, owner, 1, deciding.Verdict.HATEFUL)
    vector_store.catch_up(unfiled)
    vector, run_of_three = VECTORS[1].astype(np.float32).tobytes(), "㐀㐁㐂".encode()
    assert len(files_holding(unfiled, vector)) >= 2

    with monkeypatch.context() as patched:
        if cut_short:
            patched.setattr(erasure, "purge_copies", lambda _: None)
        erasure.erase(unfiled, owner, keys=[1, 3])
    if cut_short:
        assert 1 not in nearest(unfiled, 1)
        erasure.purge_copies(unfiled)

    assert [files_holding(unfiled, each) for each in (vector, VECTORS[1].tobytes(), run_of_three)] == [[], [], []]
    assert nearest(unfiled, 1)[0] == 2


@pytest.mark.databases("sqlite")
def test_dropped_features_are_computed_again(workspace, run):
    key = add_meme(workspace, "kitten coffee")
    run("score")
    used = json.loads(run("disk", "show", "--json").stdout)
    assert (used["memes"], min(used["bytes"][part] for part in ("features", "pictures", "database")) > 0) == (1, True)
    assert run("disk", "drop-features", "--older-than", 1).stdout == "Freed 0B.\n"
    run("disk", "drop-features")
    assert not list(workspace.features.rglob("*.npy"))
    meme = stored(workspace, key)
    scorer = loading.model_of(workspace, memes.view(workspace, workspace.owner, key).version)
    assert scorer.predict([loading.model_input(workspace, meme)])[0].proba == pytest.approx(meme.score, abs=1e-3)
