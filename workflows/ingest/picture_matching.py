"""A row whose id is only a file's name, or says nothing at all, is matched to a stored meme by its picture."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import CaptionOrigin, Meme
from memeaudit.formats import limits
from memeaudit.formats.captions import folded
from memeaudit.formats.datasets import IdKind, MemeRecord
from memeaudit.workflows.pipeline.storing import IncomingMeme


def match_by_picture(db: Session, rows: Sequence[tuple[IdKind, IncomingMeme]], batch_key: int | None) -> int:
    """Give each row the id under which it belongs. Returns how many new memes got an id that was not taken."""
    pictured = [(kind, each, each.picture.sha256) for kind, each in rows if each.picture and kind is not IdKind.GIVEN]
    if not pictured:
        return 0
    in_sources = select(Meme).where(Meme.source.in_({each.source for _, each, _ in pictured}))
    named = in_sources.where(Meme.id.in_({each.record.id for _, each, _ in pictured}))
    by_id = {(meme.source, meme.id): meme.picture_sha256 for meme in db.scalars(named)}
    by_picture = defaultdict(list)
    pictures = {sha256 for *_, sha256 in pictured}
    for meme in db.scalars(
        in_sources.where(Meme.picture_sha256.in_(pictures), Meme.removed.is_(None)).order_by(Meme.key)
    ):
        if batch_key is None or meme.batch_key != batch_key:
            by_picture[meme.source, meme.picture_sha256].append(meme)
    # One stored meme answers to one id of the file.
    claimed = {
        (each.source, each.record.id): each.record.id
        for _, each, sha256 in pictured
        if by_id.get((each.source, each.record.id)) == sha256
    }
    renamed = 0
    for kind, arrival, sha256 in pictured:
        record, source = arrival.record, arrival.source
        is_taken = (source, record.id) in by_id
        if is_taken and (by_id[source, record.id] in (None, sha256) or kind is IdKind.FILE_NAME):
            continue
        free = [meme for meme in by_picture[source, sha256] if claimed.get((source, meme.id), record.id) == record.id]
        fitting = [meme for meme in free if _has_its_text(meme, record)]
        same_name = [meme for meme in fitting if _file_name(meme.picture_name) == _file_name(record.picture_name)]
        fitting = same_name if same_name or kind is IdKind.FILE_NAME else fitting
        if len(fitting) > 1 and kind is IdKind.ARBITRARY and record.label is not None:
            arrival.reject(f"Its picture is that of {fitting[0].id} and of {fitting[1].id}. Give the row a meme_id.")
        elif len(fitting) == 1 or (fitting and kind is IdKind.ARBITRARY):
            claimed[source, fitting[0].id] = record.id
            record.id = fitting[0].id
        elif is_taken:
            record.id = f"{record.id[: limits.ID_CHARACTERS - 9]}#{sha256[:8]}"
            renamed += 1
    return renamed


def _has_its_text(meme: Meme, record: MemeRecord) -> bool:
    """Confounders share a picture, so a caption that was given must agree."""
    same_caption = not record.caption or meme.caption_origin is not CaptionOrigin.GIVEN
    return (same_caption or folded(meme.caption) == folded(record.caption or "")) and record.post in ("", meme.post)


def _file_name(path: str | None) -> str:
    return posixpath.basename(path or "")
