"""The store step."""

from memeaudit.db import log
from memeaudit.db.tables.memes import (
    Meme,
)
from memeaudit.formats.datasets import MemeRecord
from memeaudit.formats.errors import InputError
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.pipeline.storing.incoming import ImportOutcome, IncomingMeme, save_new_files
from memeaudit.workflows.pipeline.storing.sources import add_source
from memeaudit.workflows.pipeline.storing.writer import FILLED_IN, MemeWriter
from memeaudit.workflows.rules.identity import source_name
from memeaudit.workflows.workspace import Workspace


def store_meme(
    workspace: Workspace, user: Person, source: str, record: MemeRecord, *, update: bool = False
) -> IncomingMeme:
    """Store one meme, for a caller that has checked the person's right to. A missing caption is left to the worker.

    Raises InputError where the meme is refused. A conflict is the result's outcome, with its cause.
    """
    record.check()
    arrival = IncomingMeme.of(source_name(source), record)
    arrival.only_describes = record.picture is None and not f"{record.caption or ''}{record.post}".strip()
    save_new_files(workspace, [arrival])
    with workspace.write() as db:
        MemeWriter(workspace, db, user, update=update).store([arrival])
        if arrival.only_describes and not (arrival.key and _has_content(db.get_one(Meme, arrival.key))):
            raise InputError("A meme needs a picture or some text.")
        if arrival.outcome is ImportOutcome.REJECTED:
            raise InputError(arrival.cause)
        if arrival.outcome is ImportOutcome.NEW:
            log.record(db, user.key, "meme.added", meme_key=arrival.key)
    return arrival


def _has_content(meme: Meme) -> bool:
    return bool(meme.picture_sha256 or meme.regions_sha256 or f"{meme.caption}{meme.post}".strip())
