"""Which memes are there to be measured on, and so may never be learnt from."""

from sqlalchemy import ColumnElement, exists, or_
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.tables.memes import Meme, MemeSplit, Source
from memeaudit.formats.datasets.columns import is_test_split


def for_measuring(db: Session) -> ColumnElement[bool]:
    """In a test split or a measure-only source."""
    test_splits = list(filter(is_test_split, finding.distinct(db, MemeSplit.name)))
    return or_(
        exists().where(MemeSplit.meme_key == Meme.key, MemeSplit.name.in_(test_splits)),
        exists().where(Source.name == Meme.source, Source.measure_only).correlate(Meme),
    )


def kept_from_training(db: Session) -> ColumnElement[bool]:
    """For measuring, or held out for good. `selection` also leaves out what matches these."""
    return for_measuring(db) | Meme.held_out.is_(True)
