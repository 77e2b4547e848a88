"""Similar memes that the team has decided."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import LabelOrigin, Meme
from memeaudit.db.tables.versions import Embedding
from memeaudit.workflows.similar import nearest, vector_store
from memeaudit.workflows.workspace import Workspace

SHOWN = 3
# Unrelated memes in one style reach about 0.8.
LEAST_SIMILARITY = 0.83
PROPOSED = 16
PARTITIONS = 6
# More wait only while the worker is down or rebuilds the index.
_MOST_UNFILED = 4 * vector_store.FEWEST_INDEXED

_decided = (Meme.label_origin.in_([LabelOrigin.DECISIONS, LabelOrigin.RULING]), Meme.label.is_not(None), visible())


def find(workspace: Workspace, db: Session, memes: Sequence[Meme]) -> dict[int, list[Meme]]:
    """For each meme's key, the most similar memes that carry a label of the team's, its own reposts aside."""
    stored = db.scalars(select(Embedding).where(Embedding.meme_key.in_([meme.key for meme in memes]))).all()
    vectors = {each.meme_key: each.vector for each in stored if len(each.vector) == len(stored[0].vector)}
    if not vectors:
        return {}
    matrix = vector_store.as_matrix(list(vectors.values()))
    unfiled = select(Meme.key).where(vector_store.DECIDED.unfiled).order_by(Meme.key.desc()).limit(_MOST_UNFILED)
    keys = set(db.scalars(unfiled))
    with suppress(nearest.UnreadableIndex):  # Review goes on without it.
        keys |= nearest.proposed(workspace, vector_store.DECIDED, matrix, count=PROPOSED, partitions=PARTITIONS)
    rankings = nearest.ranked(db, matrix, nearest.among_keys(keys, *_decided), count=2 * SHOWN)
    alike = {
        key: [other for other, likeness in ranking if likeness >= LEAST_SIMILARITY]
        for key, ranking in zip(vectors, rankings, strict=True)
    }
    others = select(Meme).where(Meme.key.in_({key for keys in alike.values() for key in keys}))
    by_key = {meme.key: meme for meme in db.scalars(others)}
    found = {}
    for meme in memes:
        similar = {by_key[key].repost_key: by_key[key] for key in alike.get(meme.key, [])}
        found[meme.key] = [other for group, other in similar.items() if group != meme.repost_key][:SHOWN]
    return found
