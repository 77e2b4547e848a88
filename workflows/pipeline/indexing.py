"""The index step: memes go under the keys of their captions and pictures, so that their like can be looked up."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, insert, or_, select, update
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import Meme, Picture
from memeaudit.db.tables.pairs import CaptionKey, Conflict, Pair, PairKind, PairStatus, PictureKey, PicturePrint
from memeaudit.formats.captions import caption_keys
from memeaudit.formats.fingerprints import Fingerprint, PictureMatch, compare
from memeaudit.workflows.rules import content
from memeaudit.workflows.rules.matching import Comparer, Relation, is_copy, take_fingerprint
from memeaudit.workflows.workspace import Workspace

# These bound the work for one picture, however many share its template.
PICTURES_PER_KEY = 16
PICTURES_COMPARED = 24
PICTURES_OPENED = 4


def index_memes(workspace: Workspace, memes: Sequence[Meme]) -> None:
    pictures = dict.fromkeys(meme.picture_sha256 for meme in memes if meme.picture_sha256)
    with workspace.read() as db:
        known = set(db.scalars(select(PicturePrint.sha256).where(PicturePrint.sha256.in_(pictures))))
    for sha256 in pictures:
        if sha256 not in known and (fingerprint := take_fingerprint(workspace, sha256)):
            _index_picture(workspace, sha256, fingerprint)
    revisions = {meme.key: meme.revision for meme in memes}
    with workspace.write() as db:
        fresh = db.scalars(select(Meme).where(Meme.key.in_(revisions)))
        unchanged = [meme for meme in fresh if meme.revision == revisions[meme.key]]
        _index_captions(db, unchanged)
        _recheck_pairs(workspace, db, [meme.key for meme in unchanged if meme.revision > 1])


@dataclass(frozen=True)
class _Likeness:
    """How a new picture compares with one in the index. Each degree implies those before it."""

    same_picture: bool
    near_copy: bool
    copy: bool


def _index_picture(workspace: Workspace, sha256: str, fingerprint: Fingerprint) -> None:
    """Comparing is slow, so it is done outside the lock, and again for what others have indexed meanwhile."""
    compared: dict[str, _Likeness] = {}
    while True:
        with workspace.write() as db:
            if db.get(Picture, sha256) is None or db.get(PicturePrint, sha256) is not None:
                return  # Erased, or indexed by another process, since it was read.
            others, crowding = _likeliest(db, fingerprint)
            if not (new := [other for other in others if other.sha256 not in compared]):
                _store(db, sha256, fingerprint, [(other, compared[other.sha256]) for other in others], crowding)
                return
        for other in new:
            compared[other.sha256] = _compare(workspace, sha256, fingerprint, other, compared.values())


def _likeliest(db: Session, fingerprint: Fingerprint) -> tuple[list[PicturePrint], Counter[int]]:
    """The pictures to compare it with, and how many stand under each of its keys."""
    hits = db.execute(select(PictureKey.key, PictureKey.sha256).where(PictureKey.key.in_(fingerprint.probes()))).all()
    crowding = Counter(key for key, _ in hits)
    votes: dict[str, float] = {}
    for key, other in hits:
        votes[other] = votes.get(other, 0) + 1 / crowding[key]
    likeliest = sorted(votes, key=lambda other: (-votes[other], other))[:PICTURES_COMPARED]
    found = {each.sha256: each for each in db.scalars(select(PicturePrint).where(PicturePrint.sha256.in_(likeliest)))}
    return [found[other] for other in likeliest], crowding


def _compare(
    workspace: Workspace, sha256: str, fingerprint: Fingerprint, other: PicturePrint, so_far: Collection[_Likeness]
) -> _Likeness:
    if any(each.copy for each in so_far):
        return _Likeness(same_picture=False, near_copy=False, copy=False)
    match = compare(fingerprint, Fingerprint.from_bytes(other.data))
    near_copy = match == PictureMatch.SAME_COPY
    worth_opening = near_copy and sum(each.near_copy for each in so_far) < PICTURES_OPENED
    return _Likeness(bool(match), near_copy, worth_opening and is_copy(workspace, sha256, other.sha256))


def _store(
    db: Session,
    sha256: str,
    fingerprint: Fingerprint,
    others: Sequence[tuple[PicturePrint, _Likeness]],
    crowding: Counter[int],
) -> None:
    if original := next((other for other, likeness in others if likeness.copy), None):
        # A copy gets no keys, so later ones are measured against the first and cannot drift from it.
        db.add(PicturePrint(sha256=sha256, data=fingerprint.to_bytes(), family=original.family))
        content.mark_copy(db, sha256, of=original.sha256)
        return
    if near := next((other for other, likeness in others if likeness.near_copy), None):
        content.mark_near_copy(db, sha256, of=near.sha256)
    family, *joined = dict.fromkeys(other.family for other, likeness in others if likeness.same_picture) or [sha256]
    if joined:
        db.execute(update(PicturePrint).where(PicturePrint.family.in_(joined)).values(family=family))
    db.add(PicturePrint(sha256=sha256, data=fingerprint.to_bytes(), family=family))
    if rows := [{"key": key, "sha256": sha256} for key in fingerprint.index_keys() if crowding[key] < PICTURES_PER_KEY]:
        db.execute(insert(PictureKey), rows)


def _index_captions(db: Session, memes: Sequence[Meme]) -> None:
    keys = [meme.key for meme in memes]
    db.execute(delete(CaptionKey).where(CaptionKey.meme_key.in_(keys)))
    if rows := [{"key": key, "meme_key": meme.key} for meme in memes for key in caption_keys(meme.caption)]:
        db.execute(insert(CaptionKey), rows)
    db.execute(update(Meme).where(Meme.key.in_(keys)).values(indexed=True))


def _recheck_pairs(workspace: Workspace, db: Session, revised: Sequence[int]) -> None:
    """An edit can change what two memes share. What mining found is dropped; what people decided is kept."""
    db.execute(delete(Conflict).where(or_(Conflict.first_key.in_(revised), Conflict.second_key.in_(revised))))
    comparer = Comparer(workspace, db)
    for pair in db.scalars(select(Pair).where(or_(Pair.first_key.in_(revised), Pair.second_key.in_(revised)))).all():
        relation = comparer.relation(db.get_one(Meme, pair.first_key), db.get_one(Meme, pair.second_key))
        if relation and relation != Relation.REPEAT:
            pair.kind, pair.matching = PairKind(relation), not pair.edited
        elif pair.status == PairStatus.CANDIDATE:
            db.delete(pair)
        else:
            pair.matching = False
