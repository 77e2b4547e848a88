"""Bringing memes, labels and other models' predictions into a workspace."""

from memeaudit.formats.datasets import MemeRecord, TableOptions
from memeaudit.workflows.ingest.importing import import_path
from memeaudit.workflows.ingest.report import ImportReport
from memeaudit.workflows.pipeline.storing import ImportOutcome, IncomingMeme, store_meme

__all__ = ["ImportOutcome", "ImportReport", "IncomingMeme", "MemeRecord", "TableOptions", "import_path", "store_meme"]
