"""Fixing a meme's caption."""

from memeaudit.db.tables.memes import CaptionOrigin
from memeaudit.formats import limits
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.memes.lookup import get
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import content, edits
from memeaudit.workflows.workspace import Workspace


def fix_caption(workspace: Workspace, user: Person, key: int, caption: str, *, revision: int | None = None) -> None:
    """Store a corrected caption as a revision. Its decisions stay, and the worker scores the meme again."""
    require(user, Permission.REVIEW)
    if len(caption) > limits.CAPTION_CHARACTERS:
        raise UserError(f"A caption can have at most {limits.CAPTION_CHARACTERS:,} characters.")
    with workspace.write() as db:
        meme = get(db, user, key)
        edits.require_seen(meme, revision)
        if not (caption.strip() or meme.post or meme.picture_sha256 or meme.regions_sha256):
            raise UserError("A meme without a picture needs a caption.")
        if caption != meme.caption:
            content.revise(db, meme, user.key, caption=caption, caption_origin=CaptionOrigin.EDITED)
