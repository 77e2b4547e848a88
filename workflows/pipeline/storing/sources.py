"""The sources that memes are stored under."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import (
    Source,
)
from memeaudit.formats.datasets.columns import HATE
from memeaudit.formats.errors import InputError
from memeaudit.workflows.datasets.meanings import has_imported_labels
from memeaudit.workflows.pipeline.storing.incoming import IncomingMeme

_SOURCE = select(Source).where(Source.name == bindparam("name"))


def add_source(db: Session, name: str, *, measure_only: bool = False) -> Source:
    """Once a source is for measuring only, it stays so."""
    source = db.scalar(_SOURCE, {"name": name}) or Source(name=name, measure_only=False)
    if measure_only:
        source.measure_only = True
    db.add(source)
    db.flush()
    return source


def keep_label_meaning(db: Session, source: Source, arrivals: Sequence[IncomingMeme]) -> None:
    """A source has one meaning. A person may change it, while a file cannot change that of labels already there."""
    if chosen := next((each.label_meaning for each in arrivals if each.label_meaning), None):
        source.label_meaning = chosen
        return
    for meaning in dict.fromkeys(each.record.label_meaning for each in arrivals if each.record.label is not None):
        if meaning and meaning != source.label_meaning:
            if source.label_meaning != HATE or has_imported_labels(db, source.name):
                raise InputError(
                    f"These labels mean {meaning}, and those of the source {source.name} mean {source.label_meaning}. "
                    "Choose another source, or say what all its labels mean."
                )
            source.label_meaning = meaning
