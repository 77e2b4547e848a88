"""When two memes are the same meme, reposts of each other, or a strict match."""

import hashlib
import json
import uuid

from sqlalchemy import func

from memeaudit.db.tables.memes import Meme, Picture
from memeaudit.formats import limits
from memeaudit.formats.captions import folded
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.rows import is_text

# Both need an outer join to `Picture`.
PICTURE_KEY = func.coalesce(Picture.near_copy_of, Picture.sha256, Meme.regions_sha256)
STRICT_MATCH = (Meme.repost_key, Meme.caption_key, PICTURE_KEY, Meme.regions_sha256)
"""Memes match strictly if they share any of these. Only such matches may be chained into groups."""


def source_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= limits.SOURCE_CHARACTERS or not is_text(name):
        raise InputError(f"A source's name must be text of 1 to {limits.SOURCE_CHARACTERS} characters.")
    return name.replace(":", "-")  # Commands take a meme as source:id.


def repost_key(picture: str | None, caption: str, post: str, *, unread: str | None = None) -> str:
    """Equal for reposts: copies of one picture, with the same text. Punctuation counts, as it can carry a meaning.

    While the caption is yet to be read, `unread` is the hash of the file. Only that very file is sure to read the same.
    """
    if not (picture or caption or post):
        return uuid.uuid4().hex
    shown = (["unread", unread] if unread else picture, folded(caption), folded(post))
    return hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:32]
