"""Data sets as they are downloaded or saved: one table reader, with each layout a short description on top."""

from memeaudit.formats.datasets.columns import TableOptions
from memeaudit.formats.datasets.dataset import Dataset, DatasetRow, IdKind, open_dataset
from memeaudit.formats.datasets.records import MemeRecord

__all__ = ["Dataset", "DatasetRow", "IdKind", "MemeRecord", "TableOptions", "open_dataset"]
