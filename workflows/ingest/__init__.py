"""Bringing memes, labels and other models' predictions into a workspace."""

from formats.datasets import MemeRecord, TableOptions
from workflows.ingest.importing import import_path
from workflows.ingest.report import ImportReport
from workflows.ingest.storing import Arrival, Outcome, store_meme

__all__ = ["Arrival", "ImportReport", "MemeRecord", "Outcome", "TableOptions", "import_path", "store_meme"]
