"""Between albums, which are the files of posts with several pictures, and the pictures in them."""

from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import AlbumPart, Meme, Picture

Hashes = Iterable[str] | Select[str] | Select[str | None]


def parts_of(db: Session, pictures: Iterable[Picture | None]) -> dict[str, list[Picture]]:
    """By the hash of each album among these, its pictures in order."""
    parts: dict[str, list[Picture]] = {}
    if albums := [each.sha256 for each in pictures if each and each.frames > 1]:
        held = select(AlbumPart.album_sha256, Picture).join(Picture, Picture.sha256 == AlbumPart.picture_sha256)
        for album, part in db.execute(held.where(AlbumPart.album_sha256.in_(albums)).order_by(AlbumPart.position)):
            parts.setdefault(album, []).append(part)
    return parts


def pictures_in(albums: Hashes) -> Select[str]:
    return select(AlbumPart.picture_sha256).where(AlbumPart.album_sha256.in_(albums)).correlate(None)


def holding(pictures: Hashes) -> Select[str]:
    return select(AlbumPart.album_sha256).where(AlbumPart.picture_sha256.in_(pictures)).correlate(None)


def showing(db: Session, pictures: Collection[str]) -> ColumnElement[bool]:
    """The memes that have one of these pictures, alone or among several."""
    return Meme.picture_sha256.in_({*pictures, *db.scalars(holding(pictures))})
