"""On Harm-C: the disk space for one meme, and how many of the truly nearest memes the search index finds.

python -m benchmarks.disk_and_recall DATA [--cache DIR]
"""

import tempfile
from pathlib import Path

import numpy as np
from sqlalchemy import select, text, true

from benchmarks.model_data import arguments
from memeaudit.db import vector_index
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Embedding
from memeaudit.model.encoders.base import encode_cached
from memeaudit.workflows.audit import search
from memeaudit.workflows.ingest import import_path
from memeaudit.workflows.maintenance import disk
from memeaudit.workflows.models import loading, versions
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.pipeline.backlog import index_slice
from memeaudit.workflows.pipeline.embedding import embedder
from memeaudit.workflows.review import precedent
from memeaudit.workflows.similar import nearest, vector_store
from memeaudit.workflows.workspace import Workspace

SAMPLE = 300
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


def measure(workspace: Workspace, data: Path) -> None:
    empty = database_bytes(workspace)
    import_path(workspace, workspace.owner, data / "harm-c")
    backlog.score_all(workspace)
    with workspace.read() as db:
        memes, stored = db.scalars(select(Meme)).all(), db.scalars(select(Embedding.vector)).all()
    scored, step = database_bytes(workspace), len(memes) // SAMPLE
    index_slice(workspace, limit=SAMPLE)
    scorer = loading.model_of(workspace, versions.find(workspace)).model.runtime
    inputs = [loading.model_input(workspace, meme) for meme in memes[::step]]
    files = [[2 * row.numel() + NPY_HEADER for row in encode_cached(e, inputs, scorer.cache)] for e in scorer.encoders]
    features = BLOCK * np.ceil(np.array(files) / BLOCK).sum(axis=0)
    used = disk.usage(workspace)
    sizes = {
        "features, in blocks of 4 KB": features.mean(),
        "features, at most": features.max(),
        "database: row, text index, score and vector": (scored - empty) / len(memes),
        "database: what finds pairs": (database_bytes(workspace) - scored) / SAMPLE,
        "search index": used["search index"] / len(memes),
        "picture": used["pictures"] / len(memes),
    }
    for name, size in sizes.items():
        print(f"{name:45}{size / 1000:6.1f} KB")

    described = np.stack([embedder(workspace).embed_query(description) for description in DESCRIPTIONS])
    # The second has as many partitions as a far larger workspace, so a search reads only a few of them.
    for rows in (vector_index.ROWS_IN_A_PARTITION, 20):
        vector_index.ROWS_IN_A_PARTITION = rows
        vector_store.rebuild(workspace)
        alike = recall(
            workspace,
            vector_store.as_matrix(stored[::step]),
            wanted=precedent.SHOWN + 1,
            count=precedent.PROPOSED,
            partitions=precedent.PARTITIONS,
        )
        meant = recall(workspace, described, wanted=search.NEAREST, count=search.PROPOSED, partitions=search.PARTITIONS)
        print(f"{len(memes) // rows} partitions: recall {alike:.3f} for a meme, {meant:.3f} for a description")


def main() -> None:
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder))
        workspace.features = options.cache
        measure(workspace, options.data)


if __name__ == "__main__":
    main()
