"""A meme on its way in, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import select

from memeaudit.db.tables.memes import (
    Meme,
)
from memeaudit.formats.datasets import MemeRecord
from memeaudit.formats.pictures import PictureInfo, albums, inspect_parts, inspect_picture
from memeaudit.workflows.workspace import Workspace


class ImportOutcome(StrEnum):
    NEW = "new"
    UNCHANGED = "unchanged"
    CHANGED = "changed"
    CONFLICT = "conflict"
    REJECTED = "rejected"


@dataclass
class IncomingMeme:
    """A meme on its way in and, once stored, what became of it."""

    source: str
    record: MemeRecord
    picture: PictureInfo | None = None
    regions: bytes | None = None
    only_describes: bool = False
    label_meaning: str | None = None
    """What a person has said that the source's labels mean."""

    parts: Sequence[PictureInfo] = ()
    """Where `picture` is an album, the pictures in it."""

    key: int | None = None
    outcome: ImportOutcome = ImportOutcome.NEW
    cause: str = ""
    files_saved: bool = False
    outranked: bool = False
    """The row's label is stored, but people have decided otherwise."""

    @classmethod
    def of(cls, source: str, record: MemeRecord) -> IncomingMeme:
        """Decodes the picture, so call it outside a transaction. Raises InputError for a bad one."""
        record.pack_pictures()
        record.report_reasons = tuple(dict.fromkeys(filter(None, map(str.strip, record.report_reasons))))
        record.reports = max(record.reports, len(record.report_reasons))
        if record.picture is None:
            return cls(source, record)
        return cls(source, record, inspect_picture(record.picture), parts=inspect_parts(record.picture))

    def files(self) -> list[bytes]:
        picture = self.record.picture
        return [picture, *(albums.unpack(picture) if self.parts else ())] if picture else []

    def reject(self, cause: str) -> None:
        self.outcome, self.cause = ImportOutcome.REJECTED, cause


def save_files(workspace: Workspace, arrivals: Sequence[IncomingMeme]) -> None:
    unsaved = [arrival for arrival in arrivals if not arrival.files_saved]
    workspace.pictures.put_all(file for each in unsaved for file in each.files())
    workspace.regions.put_all(each.regions for each in unsaved if each.regions)
    for arrival in unsaved:
        arrival.files_saved = True


def save_new_files(workspace: Workspace, arrivals: Sequence[IncomingMeme]) -> None:
    """Write the files that are sure to be kept, ahead of the transaction, which then stays short."""
    plain = [arrival for arrival in arrivals if not arrival.record.picture_sha256]
    ids = [meme_id for arrival in plain for meme_id in arrival.record.id_spellings()]
    stored = select(Meme.source, Meme.id, Meme.picture_sha256).where(Meme.id.in_(ids))
    with workspace.read() as db:
        taken = {(source, meme_id): sha256 for source, meme_id, sha256 in db.execute(stored)}

    def is_sure(arrival: IncomingMeme) -> bool:
        names = [(arrival.source, meme_id) for meme_id in arrival.record.id_spellings()]
        same_picture = arrival.picture and not arrival.regions and taken.get(names[0]) == arrival.picture.sha256
        return bool(same_picture) or taken.keys().isdisjoint(names)

    save_files(workspace, list(filter(is_sure, plain)))
