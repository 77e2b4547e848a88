"""The rule that says what two memes have in common."""

from enum import StrEnum
from functools import lru_cache

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import CaptionOrigin, Meme, Picture
from memeaudit.db.tables.pairs import PairKind, PictureFingerprint
from memeaudit.formats.captions import CaptionMatch, compare_captions, mostly_alike
from memeaudit.formats.copies import adds_nothing
from memeaudit.formats.errors import InputError
from memeaudit.formats.fingerprints import Fingerprint, PictureMatch, compare
from memeaudit.formats.pictures import open_picture
from memeaudit.workflows.errors import NotFound
from memeaudit.workflows.storage.records import Records


class Relation(StrEnum):
    SAME_CAPTION = PairKind.SAME_CAPTION.value
    SAME_PICTURE = PairKind.SAME_PICTURE.value
    REPEAT = "repeat"
    """The same caption and the same picture. With different labels it is a conflict, never a pair."""


def take_fingerprint(workspace: Records, sha256: str) -> Fingerprint | None:
    """None if the picture's file is missing or damaged, which scoring reports."""
    try:
        return Fingerprint.of(open_picture(workspace.pictures.get(sha256)))
    except InputError, NotFound:
        return None


def is_copy(workspace: Records, sha256: str, other_sha256: str) -> bool:
    """Whether a verdict on one picture holds for the other. It opens both, so call it outside a transaction."""
    with workspace.read() as db:
        frames = db.scalars(select(Picture.frames).where(Picture.sha256.in_([sha256, other_sha256]))).all()
    if list(frames) != [1, 1]:  # One frame cannot vouch for an animation.
        return False
    try:
        return adds_nothing(*(open_picture(workspace.pictures.get(each)) for each in (sha256, other_sha256)))
    except InputError, NotFound:
        return False


class Comparer:
    """Compares memes, remembering the fingerprints that it has lately read."""

    def __init__(self, workspace: Records, db: Session) -> None:
        self._workspace, self._db = workspace, db
        self._fingerprint = lru_cache(maxsize=2048)(self._read_fingerprint)

    def relation(self, first: Meme, second: Meme) -> Relation | None:
        if CaptionOrigin.PENDING in (first.caption_origin, second.caption_origin):
            return None
        wording = compare_captions(first.caption, second.caption)
        # Under one caption a reframed picture is a repost, which must not pass for a pair.
        likeness = self._likeness(first, second, any_framing=bool(wording))
        if not likeness:
            has_picture = any(meme.picture_sha256 or meme.regions_sha256 for meme in (first, second))
            if wording and has_picture:
                return Relation.SAME_CAPTION
            return Relation.REPEAT if wording == CaptionMatch.SAME else None
        both_empty = not (first.caption + second.caption).strip()
        # One letter can flip a label, so a changed word is a misreading only if two files show the very same print.
        same_print = likeness == PictureMatch.SAME_COPY and first.picture_sha256 != second.picture_sha256
        misread = same_print and (wording or mostly_alike(first.caption, second.caption))
        return Relation.REPEAT if wording == CaptionMatch.SAME or both_empty or misread else Relation.SAME_PICTURE

    def _likeness(self, first: Meme, second: Meme, *, any_framing: bool) -> PictureMatch:
        if not (first.picture_sha256 and second.picture_sha256):
            same_regions = first.regions_sha256 and first.regions_sha256 == second.regions_sha256
            return PictureMatch.SAME_COPY if same_regions else PictureMatch.DIFFERENT
        if first.picture_sha256 == second.picture_sha256:
            return PictureMatch.SAME_COPY
        one, other = self._fingerprint(first.picture_sha256), self._fingerprint(second.picture_sha256)
        return compare(one, other, any_framing=any_framing) if one and other else PictureMatch.DIFFERENT

    def _read_fingerprint(self, sha256: str) -> Fingerprint | None:
        stored = self._db.get(PictureFingerprint, sha256)
        return Fingerprint.from_bytes(stored.data) if stored else take_fingerprint(self._workspace, sha256)
