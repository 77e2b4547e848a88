"""Data sets as they are downloaded or saved: one table reader, with each layout a short description on top."""

from formats.datasets.columns import TableOptions
from formats.datasets.dataset import Dataset, Entry, open_dataset
from formats.datasets.records import MemeRecord

__all__ = ["Dataset", "Entry", "MemeRecord", "TableOptions", "open_dataset"]
