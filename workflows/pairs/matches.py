"""The memes that share a caption or a picture with a given one."""

from dataclasses import dataclass

from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.pairs import CaptionKey, Pair, PairStatus, PictureFingerprint
from memeaudit.formats.captions import caption_keys, compare_captions
from memeaudit.workflows import memes
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules.matching import Comparer, Relation
from memeaudit.workflows.workspace import Workspace

MOST_MATCHES = 60


@dataclass(frozen=True)
class Match:
    """`status` is that of the pair which the two already form, if they do."""

    meme: MemeView
    relation: Relation
    status: PairStatus | None


def find_matches(workspace: Workspace, user: Person, meme_key: int) -> list[Match]:
    """Up to `MOST_MATCHES` matches: those with the other label first, and repeats last."""
    with workspace.read() as db:
        meme = memes.get(db, user, meme_key)
        paired = db.scalars(select(Pair).where(or_(Pair.first_key == meme.key, Pair.second_key == meme.key)))
        statuses = {pair.first_key + pair.second_key - meme.key: pair.status for pair in paired}
        comparer = Comparer(workspace, db)
        others = _likely_matches(db, meme, list(statuses))
        relations = {other.key: relation for other in others if (relation := comparer.relation(meme, other))}
        shown, *views = memes.views(db, user, [meme, *(other for other in others if other.key in relations)])
    matches = [Match(view, relations[view.key], statuses.get(view.key)) for view in views]

    def rank(match: Match) -> tuple[bool, bool, int]:
        return match.relation == Relation.REPEAT, {match.meme.label, shown.label} != {0, 1}, match.meme.key

    return sorted(matches, key=rank)[:MOST_MATCHES]


def _likely_matches(db: Session, meme: Meme, partners: list[int]) -> list[Meme]:
    """A bounded number from each lookup. Exact matches need no index, so they are found straight after an import."""
    others = select(Meme).where(visible(), Meme.key != meme.key)
    by_picture = [others.where(Meme.key.in_(partners[:MOST_MATCHES]))]
    if meme.picture_sha256:
        by_picture.append(others.where(Meme.picture_sha256 == meme.picture_sha256))
        if own := db.get(PictureFingerprint, meme.picture_sha256):
            printed = others.join(PictureFingerprint, PictureFingerprint.sha256 == Meme.picture_sha256)
            by_picture.append(printed.where(PictureFingerprint.family == own.family))
    by_caption = [others.join(CaptionKey).where(CaptionKey.key == key) for key in caption_keys(meme.caption)]
    if meme.caption_key:
        by_caption.append(others.where(Meme.caption_key == meme.caption_key))

    def fetch(lookups: list[Select]) -> set[Meme]:
        return {other for lookup in lookups for other in db.scalars(lookup.limit(MOST_MATCHES))}

    worded_alike = {other for other in fetch(by_caption) if compare_captions(meme.caption, other.caption)}
    return list(fetch(by_picture) | worded_alike)
