"""The read step: a file's scenes and print are read once, and give a meme the caption that it came without."""

from dataclasses import asdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import CaptionOrigin, Meme, Picture
from memeaudit.db.tables.readings import PictureReading
from memeaudit.formats import limits
from memeaudit.formats.scenes import MediaReading, read_part
from memeaudit.workflows.rules import content
from memeaudit.workflows.workspace import Workspace

UNREAD = Meme.caption_origin == CaptionOrigin.PENDING
HALF_READ_FILES = select(PictureReading.sha256).where(~PictureReading.finished)


def run_ocr(workspace: Workspace, meme_key: int) -> Meme:
    """Read the meme's file to its end, unless that has been done, and return the meme as it then is."""
    while (meme := read_a_part(workspace, meme_key)) is None:
        pass
    return meme


def read_a_part(workspace: Workspace, meme_key: int) -> Meme | None:
    """As `run_ocr`, but it returns None while a long file has parts left."""
    with workspace.read() as db:
        meme = db.get_one(Meme, meme_key)
        if not (sha256 := meme.picture_sha256):
            return meme
        before = _stored(db, sha256)
    if not before or before.bookmark:
        reading = read_part(workspace.pictures.get(sha256), before)
    elif meme.caption_origin is CaptionOrigin.PENDING:
        reading = before
    else:
        return meme
    with workspace.write() as db:
        meme, picture = db.get_one(Meme, meme_key), db.get(Picture, sha256)
        if not picture or meme.picture_sha256 != sha256 or _stored(db, sha256) != before:
            return None  # The meme has changed, or another process has read on.
        db.merge(PictureReading(sha256=sha256, content=asdict(reading), finished=not reading.bookmark))
        picture.text_boxes = [list(box) for box in reading.text_boxes]
        if reading.bookmark:
            return None
        if meme.caption_origin is CaptionOrigin.PENDING:
            caption = reading.text[: limits.CAPTION_CHARACTERS]
            content.revise(db, meme, None, caption=caption, caption_origin=CaptionOrigin.OCR)
        return meme


def _stored(db: Session, sha256: str) -> MediaReading | None:
    looked_at = select(PictureReading.content).join(Picture).where(Picture.text_boxes.is_not(None))
    stored = db.scalar(looked_at.where(Picture.sha256 == sha256))
    return MediaReading.from_dict(stored) if stored else None
