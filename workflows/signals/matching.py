"""Comparing memes with signals, from their stored vectors and text. What remains to do is read from the database."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sqlalchemy import ColumnElement, Row, delete, insert, select
from sqlalchemy.orm import Session

from memeaudit.db.memes import current
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.new_vectors import NewVector, VectorReader
from memeaudit.db.tables.review import Lease
from memeaudit.db.tables.signals import Signal, SignalKind, SignalMatch
from memeaudit.db.tables.versions import Embedding, Prediction
from memeaudit.formats.errors import InputError
from memeaudit.model.language.terms import folded_for_terms, term_pattern
from memeaudit.workflows.errors import NotFound
from memeaudit.workflows.models import versions
from memeaudit.workflows.models.loading import model_input
from memeaudit.workflows.signals import catalogue
from memeaudit.workflows.similar.vector_store import as_matrix
from memeaudit.workflows.workspace import Workspace

if TYPE_CHECKING:
    from memeaudit.model.encoders.descriptions import DescriptionMatcher

MEMES_AT_ONCE = 1_000
DESCRIPTIONS_AT_ONCE = 16
TEXT_FIELDS = ("caption", "post", "printed")
_Read = Row[*tuple[Any, ...]]


def matcher(workspace: Workspace) -> DescriptionMatcher:
    """On the encoders of the workspace's embedder. This imports torch."""
    from memeaudit.model.encoders.descriptions import DescriptionMatcher

    encoders = versions.first_encoders(workspace)
    return DescriptionMatcher(encoders["picture"], encoders["caption"], workspace.features)


def step(workspace: Workspace) -> bool:
    """Do one slice of the work. False if there was none. It may run the encoders."""
    return _match(workspace) | _find_a_box(workspace)


def catch_up(workspace: Workspace) -> None:
    """Only a card shows where a match lies, so a command leaves that slow part to the worker."""
    while _match(workspace):
        pass


def _match(workspace: Workspace) -> bool:
    with workspace.read() as db:
        if db.scalar(select(Embedding.meme_key).limit(1)) is None:
            return False
    signals = catalogue.listed(workspace)
    if _encode(workspace, signals):
        return True
    return _match_new_memes(workspace, signals) | _match_changed(workspace, signals)


def match_now(workspace: Workspace, meme_key: int) -> list[Signal]:
    """The signals that one meme matches, without waiting for its turn."""
    while _encode(workspace, signals := catalogue.listed(workspace)):
        pass
    with workspace.read() as db:
        keys = {match["signal_key"] for match in _matches(_read(db, Embedding.meme_key == meme_key), signals)}
    return [signal for signal in signals if signal.key in keys]


def strengths(vectors: Sequence[bytes], directions: np.ndarray) -> np.ndarray:
    """(memes, descriptions), from the picture's half of the memes' stored vectors."""
    pictures = as_matrix(vectors)[:, : directions.shape[1]]
    pictures /= np.linalg.norm(pictures, axis=1, keepdims=True).clip(min=1e-6)
    # Not `@`: waking BLAS's threads on a busy machine takes far longer than the product.
    return np.einsum("mw,dw->md", pictures, directions)


def _encode(workspace: Workspace, signals: Sequence[Signal]) -> bool:
    waiting = [each for each in signals if each.kind == SignalKind.PICTURE and each.direction is None]
    if not (waiting := waiting[:DESCRIPTIONS_AT_ONCE]):
        return False
    directions = matcher(workspace).directions([signal.wording for signal in waiting])
    encoded = {signal.key: row.astype(np.float16).tobytes() for signal, row in zip(waiting, directions, strict=True)}
    with workspace.write() as db:
        for signal in _unchanged(db, waiting):
            signal.direction = encoded[signal.key]
    return True


def _match_new_memes(workspace: Workspace, signals: Sequence[Signal]) -> bool:
    ours = NewVector.reader == VectorReader.SIGNALS
    with workspace.read() as db:
        keys = db.scalars(select(NewVector.meme_key).where(ours).limit(MEMES_AT_ONCE)).all()
        memes = _read(db, Embedding.meme_key.in_(keys)) if keys else []
    if memes:
        found = list(_matches(memes, signals))
        with workspace.write() as db:
            done = _store(db, memes, _unchanged(db, signals), found)
            db.execute(delete(NewVector).where(ours, NewVector.meme_key.in_(done)))
    return bool(memes)


def _match_changed(workspace: Workspace, signals: Sequence[Signal]) -> bool:
    """Take the signals that are furthest behind through the next memes."""
    start = min((signal.checked_to for signal in signals if signal.checked_to is not None), default=None)
    if start is None:
        return False
    behind = [signal for signal in signals if signal.checked_to == start]
    with workspace.read() as db:
        memes = _read(db, Embedding.meme_key > start)
    found = list(_matches(memes, behind))
    with workspace.write() as db:
        still_behind = [signal for signal in _unchanged(db, behind) if signal.checked_to == start]
        _store(db, memes, still_behind, found)
        for signal in still_behind:
            signal.checked_to = memes[-1].key if len(memes) == MEMES_AT_ONCE else None
    return True


def _read(db: Session, among: ColumnElement[bool]) -> Sequence[_Read]:
    columns = (Meme.key, Meme.revision, Meme.picture_sha256, Meme.caption, Meme.post, Prediction.printed)
    query = select(*columns, Embedding.vector).select_from(Embedding).join(Meme)
    query = query.outerjoin(Prediction, current(Prediction, versions.active(db).key))
    return db.execute(query.where(among).order_by(Embedding.meme_key).limit(MEMES_AT_ONCE)).all()


def _matches(memes: Sequence[_Read], signals: Sequence[Signal]) -> Iterator[dict[str, Any]]:
    described = [signal for signal in signals if signal.direction]
    pictured = [meme for meme in memes if meme.picture_sha256]
    if described and pictured:
        directions = as_matrix([signal.direction or b"" for signal in described])
        table = strengths([meme.vector for meme in pictured], directions)
        for row, column in np.argwhere(table >= [signal.least_strength for signal in described]):
            match = {"meme_key": pictured[row].key, "signal_key": described[column].key, "field": None}
            yield match | {"strength": float(table[row, column]), "awaits_box": described[column].on_card}
    terms = {signal.key: term_pattern(signal.wording) for signal in signals if signal.kind == SignalKind.TERM}
    for meme in memes if terms else ():
        texts = {field: folded_for_terms(text) for field in TEXT_FIELDS if (text := getattr(meme, field))}
        for key, pattern in terms.items():
            if field := next((field for field, text in texts.items() if pattern.search(text)), None):
                yield {"meme_key": meme.key, "signal_key": key, "field": field, "strength": 0.0, "awaits_box": False}


def _unchanged(db: Session, signals: Sequence[Signal]) -> list[Signal]:
    """The stored rows of those that nobody has edited or removed since they were read."""
    as_read = {signal.key: catalogue.criteria(signal) for signal in signals}
    return [each for each in db.scalars(select(Signal)) if as_read.get(each.key) == catalogue.criteria(each)]


def _store(db: Session, memes: Sequence[_Read], signals: Sequence[Signal], found: list[dict[str, Any]]) -> set[int]:
    """Add the matches that are new. Returns the keys of the memes that nobody has revised or erased meanwhile."""
    revisions = {meme.key: meme.revision for meme in memes}
    present = select(Meme.key, Meme.revision).join(Embedding).where(Meme.key.in_(revisions))
    keys = {key for key, revision in db.execute(present) if revisions[key] == revision}
    known = {*db.execute(select(SignalMatch.meme_key, SignalMatch.signal_key).where(SignalMatch.meme_key.in_(keys)))}
    wanted = {signal.key for signal in signals}
    found = [each for each in found if each["meme_key"] in keys and each["signal_key"] in wanted]
    if new := [each for each in found if (each["meme_key"], each["signal_key"]) not in known]:
        db.connection().execute(insert(SignalMatch), new)
    return keys


def _find_a_box(workspace: Workspace) -> bool:
    """For all of one meme's matches: a card that somebody holds, or else the newest meme."""
    waiting = select(SignalMatch.meme_key).filter_by(awaits_box=True).order_by(SignalMatch.meme_key.desc())
    with workspace.read() as db:
        if (newest := db.scalar(waiting.limit(1))) is None:
            return False
        key = db.scalar(waiting.where(SignalMatch.meme_key.in_(select(Lease.meme_key))).limit(1)) or newest
        meme = db.get_one(Meme, key)
        signals = db.scalars(select(Signal).join(SignalMatch).filter_by(meme_key=key, awaits_box=True)).all()
    directions = as_matrix([signal.direction or b"" for signal in signals])
    try:
        found = matcher(workspace).locate(model_input(workspace, meme), directions)
        boxes = {signal.key: box for signal, box in zip(signals, found, strict=True)}
    except InputError, NotFound:  # The picture is lost or damaged. The match is shown without a place.
        boxes = {}
    with workspace.write() as db:
        if db.get_one(Meme, key).revision == meme.revision:
            for signal in _unchanged(db, signals):
                if match := db.get(SignalMatch, (key, signal.key)):
                    match.box, match.awaits_box = list(boxes.get(signal.key) or ()) or None, False
    return True
