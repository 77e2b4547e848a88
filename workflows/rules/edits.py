"""The rule for an edit: what people said stays with the content that they saw, and returns if that content does."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import CaptionOrigin, Meme, Revision
from memeaudit.db.tables.pairs import Pair, PairStatus
from memeaudit.db.tables.review import Appeal, Decision
from memeaudit.workflows.errors import UserError

# For each thing that people say of a meme: the column that names the meme, and the one for the content that it lost.
_SAID = (
    (Decision.meme_key, Decision.earlier_content),
    (Appeal.meme_key, Appeal.earlier_content),
    (Pair.first_key, Pair.first_earlier_content),
    (Pair.second_key, Pair.second_earlier_content),
)
_BESIDE_THE_CAPTION = ("picture_sha256", "regions_sha256", "post")


def is_reading(meme: Meme, changes: Mapping[str, Any]) -> bool:
    """Whether the changes only read the same meme anew: OCR fills its caption or is to, or a person fixes it."""
    if any(changes.get(name, getattr(meme, name)) != getattr(meme, name) for name in _BESIDE_THE_CAPTION):
        return False
    origin = changes.get("caption_origin")
    if origin == CaptionOrigin.PENDING:
        return meme.caption_origin in (CaptionOrigin.OCR, CaptionOrigin.PENDING)
    return origin in (CaptionOrigin.OCR, CaptionOrigin.EDITED)


def require_seen(meme: Meme, revision: int | None) -> None:
    """Refuse what a person says of `revision`, if the meme has been edited since. None stands for the present one."""
    if revision is not None and not meme.edited_revision <= revision <= meme.revision:
        raise UserError("The meme has been given another picture or text since you saw it, so it needs a new look.")


def leave_behind(db: Session, meme: Meme) -> None:
    """Part an edited meme, which still has its old repost key, from all that was said of it."""
    for meme_key, earlier in _SAID:
        said = update(earlier.class_).where(meme_key == meme.key, earlier.is_(None))
        if earlier.class_ is Pair:
            said = said.where(Pair.status == PairStatus.CONFIRMED).values(matching=False)
        db.execute(said.values({earlier: meme.repost_key}))
    # Rounds belong to the content too, so joining a group that is settled does not reopen it.
    meme.round, meme.verdicts, meme.wanted = 0, 0, None
    meme.edited_revision, meme.quarantine_kept = meme.revision, False


def take_up_again(db: Session, meme: Meme) -> None:
    """Give a meme back what was said of its present content before an edit. Indexing then checks its pairs."""
    for meme_key, earlier in _SAID:
        db.execute(
            update(earlier.class_).where(meme_key == meme.key, earlier == meme.repost_key).values({earlier: None})
        )


def rename_content(db: Session, old: str, new: str) -> None:
    """The same content has another repost key, because its caption was read or its picture is a copy."""
    for table in (Decision, Appeal):
        db.execute(update(table).where(table.earlier_content == old).values(earlier_content=new))


def imported_label_after(db: Session, meme: Meme) -> int | None:
    """The imported label of a meme that has just been edited: the one that its content came with."""
    compared = [*_BESIDE_THE_CAPTION, *([] if meme.caption_origin == CaptionOrigin.PENDING else ["caption"])]
    same = [getattr(Revision, name) == getattr(meme, name) for name in compared]
    last = select(Revision.imported_label).where(Revision.meme_key == meme.key, *same).order_by(Revision.key.desc())
    return db.scalar(last.limit(1))
