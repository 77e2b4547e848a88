"""The read step: a file's scenes and print are read once, and give a meme the caption that it came without."""

from dataclasses import asdict

from sqlalchemy import bindparam, select, text, update
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import CaptionOrigin, Meme, Picture
from memeaudit.db.tables.readings import PictureReading
from memeaudit.formats import limits
from memeaudit.formats.scenes import MediaReading, read_part
from memeaudit.workflows.rules import content
from memeaudit.workflows.workspace import Workspace

UNREAD = Meme.caption_origin == CaptionOrigin.PENDING
HALF_READ_FILES = select(PictureReading.sha256).where(~PictureReading.finished)
# These run under the write lock for each new picture, and building one takes longer than running it.
_WITH_READING = (
    select(Meme, PictureReading.content)
    .outerjoin(Picture, (Picture.sha256 == Meme.picture_sha256) & Picture.text_boxes.is_not(None))
    .outerjoin(PictureReading, PictureReading.sha256 == Picture.sha256)
    .where(Meme.key == bindparam("key"))
)
_STORE_READING = text(
    "INSERT INTO picture_readings (sha256, content, finished) VALUES (:sha256, :content, :finished) "
    "ON CONFLICT (sha256) DO UPDATE SET content = excluded.content, finished = excluded.finished"
).bindparams(bindparam("content", type_=PictureReading.content.type))
_SET_BOXES = update(Picture).where(Picture.sha256 == bindparam("file"))


def run_ocr(workspace: Workspace, meme_key: int) -> Meme:
    """Read the meme's file to its end, unless that has been done, and return the meme as it then is."""
    while (meme := read_a_part(workspace, meme_key)) is None:
        pass
    return meme


def read_a_part(workspace: Workspace, meme_key: int) -> Meme | None:
    """As `run_ocr`, but it returns None while a long file has parts left."""
    with workspace.read() as db:
        meme, before = _stored(db, meme_key)
    if not (sha256 := meme.picture_sha256):
        return meme
    if not before or before.bookmark:
        reading = read_part(workspace.pictures.get(sha256), before)
    elif meme.caption_origin is CaptionOrigin.PENDING:
        reading = before
    else:
        return meme
    with workspace.write() as db:
        meme, stored = _stored(db, meme_key)
        if meme.picture_sha256 != sha256 or stored != before:
            return None  # The meme has changed, or another process has read on.
        row = {"sha256": sha256, "content": asdict(reading), "finished": not reading.bookmark}
        db.connection().execute(_STORE_READING, row)
        db.connection().execute(_SET_BOXES, {"file": sha256, "text_boxes": [list(box) for box in reading.text_boxes]})
        if reading.bookmark:
            return None
        if meme.caption_origin is CaptionOrigin.PENDING:
            content.fill_captions(db, sha256, reading.text[: limits.CAPTION_CHARACTERS])
        return meme


def _stored(db: Session, meme_key: int) -> tuple[Meme, MediaReading | None]:
    meme, stored = db.execute(_WITH_READING, {"key": meme_key}).one()
    return meme, MediaReading.from_dict(stored) if stored else None
