"""The embed step: the vector by which a meme is searched, and its like are found."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.models import versions
from memeaudit.workflows.models.loading import model_input
from memeaudit.workflows.similar import vector_store
from memeaudit.workflows.workspace import Workspace

if TYPE_CHECKING:
    from memeaudit.model.encoders.embedder import Embedder


def embedder(workspace: Workspace) -> Embedder:
    """A workspace has one for good, so that all of its vectors can be compared. This imports torch."""
    from memeaudit.model.encoders.embedder import Embedder

    encoders = versions.first_encoders(workspace)
    return Embedder(encoders["picture"], encoders["caption"], workspace.features)


def embed_memes(workspace: Workspace, memes: Sequence[Meme]) -> None:
    vectors = embedder(workspace).embed([model_input(workspace, meme) for meme in memes])
    with workspace.write() as db:
        for read, vector in zip(memes, vectors, strict=True):
            meme = db.get_one(Meme, read.key)
            if meme.revision == read.revision and not meme.removed:
                vector_store.save_vector(db, meme, vector.astype("float16").tobytes())
