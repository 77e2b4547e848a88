"""Telling the demo's workspace from a team's own, without loading the importer that fills it."""

from memeaudit.db import settings
from memeaudit.workflows.storage.records import Records


def is_demo(workspace: Records) -> bool:
    with workspace.read() as db:
        return bool(settings.get(db, "demo"))


def mark_as_demo(workspace: Records) -> None:
    with workspace.write() as db:
        settings.put(db, "demo", {"filled": True})
