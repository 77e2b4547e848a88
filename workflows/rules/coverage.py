"""How much of a meme must be read, and what it means when some of it was not."""

from collections.abc import Iterable

from sqlalchemy.orm import Session

from memeaudit.db import settings
from memeaudit.db.tables.memes import AlbumPart, CaptionOrigin, Meme

UNREAD = {
    "language": "text in a language that this model is not known to read",
    "script": "print in a script that cannot be recognised",
    "sound": "the video's sound",
    "rest": "the rest of a very long meme",
}
SETTINGS = "unread"


def needs_its_print_read(db: Session, meme: Meme) -> bool:
    """A labelled data set's caption is trusted, for one picture. Any other may leave out what a picture says."""
    trusted = meme.imported_label is not None and meme.caption_origin is CaptionOrigin.GIVEN
    return meme.picture_sha256 is not None and not (trusted and db.get(AlbumPart, (meme.picture_sha256, 0)) is None)


def in_words(kinds: Iterable[str] | None) -> str | None:
    """A model may also name something of its own."""
    return "; ".join(UNREAD.get(kind, kind) for kind in kinds or ()) or None


def ignored(db: Session) -> list[str]:
    """The kinds for which the team wants no meme flagged."""
    return settings.get(db, SETTINGS).get("ignored", [])


def needs_a_person(db: Session, kinds: Iterable[str] | None) -> bool:
    return bool(kinds and set(kinds).difference(ignored(db)))
