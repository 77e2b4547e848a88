"""On Harm-C: the disk space for one meme, and how many of the truly nearest memes the search index finds.

python -m benchmarks.disk_and_recall DATA disk|recall [--cache DIR]
"""

import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
from sqlalchemy import select, text, true

from benchmarks.model_data import arguments
from memeaudit.db import vector_index
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Embedding
from memeaudit.formats.datasets import open_dataset
from memeaudit.model.encoders.base import encode_cached
from memeaudit.workflows.audit import search
from memeaudit.workflows.ingest import import_path, store_meme
from memeaudit.workflows.maintenance import disk
from memeaudit.workflows.models import loading, versions
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.pipeline.embedding import embedder
from memeaudit.workflows.review import precedent
from memeaudit.workflows.similar import nearest, vector_store
from memeaudit.workflows.worker.catching_up import catch_up
from memeaudit.workflows.workspace import Workspace

SAMPLE = 300
# The disk space is measured on one meme in so many.
EVERY = 20
BLOCK = 4096
NPY_HEADER = 128
DESCRIPTIONS = (
    *("a dog in a mask", "empty shelves of toilet paper", "a politician at a podium", "working from home", "a bat"),
    *(
        "a cartoon",
        "a doctor",
        "beer",
        "washing hands",
        "a cat",
        "a map",
        "school is closed",
        "a screenshot of a tweet",
    ),
    *("a crowded beach", "a vaccine", "a film scene", "gaining weight", "a baby", "a video call", "a flag"),
)


def database_bytes(workspace: Workspace) -> int:
    with workspace.read() as db:
        return db.scalar(text("PRAGMA page_count")) * db.scalar(text("PRAGMA page_size"))


def recall(workspace: Workspace, vectors: np.ndarray, *, wanted: int, count: int, partitions: int) -> float:
    with workspace.read() as db:
        truly = nearest.ranked(db, vectors, true(), count=wanted)
    found = [
        nearest.proposed(workspace, vector_store.ALL, row[None], count=count, partitions=partitions) for row in vectors
    ]
    return float(np.mean([key in keys for ranking, keys in zip(truly, found, strict=True) for key, _ in ranking]))


def measure_disk(workspace: Workspace, data: Path) -> None:
    empty = database_bytes(workspace)
    with open_dataset(data / "harm-c") as dataset:
        for entry in islice(dataset.entries(), 0, None, EVERY):
            store_meme(workspace, workspace.owner, "harm-c", entry.record)
    catch_up(workspace)
    with workspace.read() as db:
        memes = db.scalars(select(Meme)).all()
    scorer = loading.model_of(workspace, versions.find(workspace)).model.runtime
    inputs = [loading.model_input(workspace, meme) for meme in memes]
    files = [[2 * row.numel() + NPY_HEADER for row in encode_cached(e, inputs, scorer.cache)] for e in scorer.encoders]
    features = BLOCK * np.ceil(np.array(files) / BLOCK).sum(axis=0)
    sizes = {
        "features, in blocks of 4 KB": features.mean(),
        "features, at most": features.max(),
        "database": (database_bytes(workspace) - empty) / len(memes),
    }
    for name, size in sizes.items():
        print(f"{name:30}{size / 1000:6.1f} KB, of {len(memes)} memes")


def measure_recall(workspace: Workspace, data: Path) -> None:
    import_path(workspace, workspace.owner, data / "harm-c")
    backlog.score_all(workspace)
    with workspace.read() as db:
        stored = db.scalars(select(Embedding.vector)).all()
    print(f"search index: {disk.usage(workspace)['search index'] / len(stored) / 1000:.1f} KB a meme")
    described = np.stack([embedder(workspace).embed_query(description) for description in DESCRIPTIONS])
    # The second has as many partitions as a far larger workspace, so a search reads only a few of them.
    for rows in (vector_index.ROWS_IN_A_PARTITION, 20):
        vector_index.ROWS_IN_A_PARTITION = rows
        vector_store.rebuild(workspace)
        alike = recall(
            workspace,
            vector_store.as_matrix(stored[:: len(stored) // SAMPLE]),
            wanted=precedent.SHOWN + 1,
            count=precedent.PROPOSED,
            partitions=precedent.PARTITIONS,
        )
        meant = recall(workspace, described, wanted=search.NEAREST, count=search.PROPOSED, partitions=search.PARTITIONS)
        print(f"{len(stored) // rows} partitions: recall {alike:.3f} for a meme, {meant:.3f} for a description")


def main() -> None:
    parts = {"disk": measure_disk, "recall": measure_recall}
    parser = arguments(__doc__)
    parser.add_argument("part", choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder))
        workspace.features = options.cache
        parts[options.part](workspace, options.data)


if __name__ == "__main__":
    main()
