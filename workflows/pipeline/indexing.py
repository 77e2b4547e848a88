"""The index step: memes go under the keys of their captions and pictures, so that their like can be looked up."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import case, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session

from memeaudit.db import albums, bulk
from memeaudit.db.tables.memes import CopyCheck, Meme, Picture, Status
from memeaudit.db.tables.pairs import CaptionKey, Conflict, Pair, PairKind, PairStatus, PictureFingerprint, PictureKey
from memeaudit.formats.captions import caption_keys
from memeaudit.formats.fingerprints import Fingerprint, PictureMatch, compare
from memeaudit.workflows.rules import content, known_memes
from memeaudit.workflows.rules.matching import Comparer, Relation, is_copy, take_fingerprint
from memeaudit.workflows.workspace import Workspace

# These bound the work for one picture, however many share its template.
PICTURES_PER_KEY = 16
PICTURES_COMPARED = 24
PICTURES_OPENED = 4
_LAST_ROUND = select(func.coalesce(func.max(PictureFingerprint.round), 0))
# A data set's labelled memes have no part in the search for copies, so they cost it nothing.
_MAY_HAVE_COPIES = (Meme.status != Status.SETTLED) | known_memes.KNOWN
_COPY_CHECK = case(
    (Meme.copy_check == CopyCheck.URGENT, CopyCheck.URGENT),
    (_MAY_HAVE_COPIES, CopyCheck.IN_TURN),
    else_=Meme.copy_check,
)


@dataclass(frozen=True)
class _Likeness:
    """How a new picture compares with one in the index. Each degree implies those before it."""

    same_picture: bool
    near_copy: bool
    copy: bool


@dataclass
class _NewPicture:
    sha256: str
    fingerprint: Fingerprint
    others: list[PictureFingerprint] = field(default_factory=list)
    crowding: Counter[int] = field(default_factory=Counter)
    compared: dict[str, _Likeness] = field(default_factory=dict)

    def could_meet(self, keys: set[int]) -> bool:
        return bool(keys) and not keys.isdisjoint(self.fingerprint.probes())

    def matches(self) -> dict[str, _Likeness]:
        likenesses = ((other.sha256, self.compared[other.sha256]) for other in self.others)
        return {sha256: likeness for sha256, likeness in likenesses if likeness.same_picture}


def index_memes(workspace: Workspace, memes: Sequence[Meme]) -> None:
    pictures = dict.fromkeys(meme.picture_sha256 for meme in memes if meme.picture_sha256)
    with workspace.read() as db:
        pictures |= dict.fromkeys(db.scalars(albums.pictures_in(pictures)))  # A quarantine holds for their copies too.
        unindexed = _unindexed(db, pictures)
    fingerprints = ((sha256, take_fingerprint(workspace, sha256)) for sha256 in pictures if sha256 in unindexed)
    waiting = [_NewPicture(sha256, fingerprint) for sha256, fingerprint in fingerprints if fingerprint]
    while waiting:
        done = _index_pictures(workspace, waiting)
        waiting = [picture for picture in waiting if picture.sha256 not in done]
    keys_of = {(meme.key, meme.revision): caption_keys(meme.caption) for meme in memes}
    with workspace.write() as db:
        fresh = db.execute(select(Meme.key, Meme.revision).where(Meme.key.in_([meme.key for meme in memes])))
        unchanged = [(key, revision) for key, revision in fresh if (key, revision) in keys_of]
        _index_captions(db, {key: keys_of[key, revision] for key, revision in unchanged})
        if revised := [key for key, revision in unchanged if revision > 1]:
            _recheck_pairs(workspace, db, revised)
            known_memes.check_again(db, Meme.known_meme_key.in_(revised))


def _unindexed(db: Session, pictures: Collection[str]) -> set[str]:
    indexed = exists().where(PictureFingerprint.sha256 == Picture.sha256)
    return set(db.scalars(select(Picture.sha256).where(Picture.sha256.in_(pictures), ~indexed)))


def _index_pictures(workspace: Workspace, waiting: Sequence[_NewPicture]) -> set[str]:
    """One round, which returns the pictures that it has dealt with.

    Looking up and comparing are slow, so they are done outside the lock. A picture that could meet one ahead of it,
    in this round or in another worker's, is left for the next.
    """
    ready, ahead = [], set[int]()
    with workspace.read() as db:
        round_seen = db.scalars(_LAST_ROUND).one()
        for picture in waiting:
            if not picture.could_meet(ahead):
                picture.others, picture.crowding = _likeliest(db, picture.fingerprint)
                ready.append(picture)
            ahead.update(picture.fingerprint.index_keys())
    for picture in ready:
        for other in picture.others:
            if other.sha256 not in picture.compared:
                picture.compared[other.sha256] = _compare(workspace, picture, other)
    with workspace.write() as db:
        last_round, meanwhile = db.scalars(_LAST_ROUND).one(), set[int]()
        if last_round > round_seen:
            newer = db.scalars(select(PictureFingerprint.sha256).where(PictureFingerprint.round > round_seen)).all()
            meanwhile.update(db.scalars(select(PictureKey.key).where(PictureKey.sha256.in_(newer))))
        done = {picture.sha256: picture for picture in ready if not picture.could_meet(meanwhile)}
        unindexed = _unindexed(db, done)  # The others were erased, or indexed by another process, since they were read.
        new = [picture for sha256, picture in done.items() if sha256 in unindexed]
        keys = [(key, picture.sha256) for picture in new for key in _store(db, picture, last_round + 1)]
        bulk.insert_rows(db, (PictureKey.key, PictureKey.sha256), keys)
    return set(done)


def _likeliest(db: Session, fingerprint: Fingerprint) -> tuple[list[PictureFingerprint], Counter[int]]:
    """The pictures to compare it with, and how many stand under each of its keys."""
    hits = db.execute(select(PictureKey.key, PictureKey.sha256).where(PictureKey.key.in_(fingerprint.probes()))).all()
    crowding = Counter(key for key, _ in hits)
    votes: dict[str, float] = {}
    for key, other in hits:
        votes[other] = votes.get(other, 0) + 1 / crowding[key]
    likeliest = sorted(votes, key=lambda other: (-votes[other], other))[:PICTURES_COMPARED]
    found = {
        each.sha256: each
        for each in db.scalars(select(PictureFingerprint).where(PictureFingerprint.sha256.in_(likeliest)))
    }
    return [found[other] for other in likeliest], crowding


def _compare(workspace: Workspace, picture: _NewPicture, other: PictureFingerprint) -> _Likeness:
    so_far = picture.compared.values()
    if any(each.copy for each in so_far):
        return _Likeness(same_picture=False, near_copy=False, copy=False)
    match = compare(picture.fingerprint, Fingerprint.from_bytes(other.data))
    near_copy = match == PictureMatch.SAME_COPY
    worth_opening = near_copy and sum(each.near_copy for each in so_far) < PICTURES_OPENED
    return _Likeness(bool(match), near_copy, worth_opening and is_copy(workspace, picture.sha256, other.sha256))


def _store(db: Session, picture: _NewPicture, round: int) -> list[int]:
    """Returns the keys to file it under."""
    sha256, families = picture.sha256, {}
    if matches := picture.matches():  # They may have been erased, or have joined another family.
        present = select(PictureFingerprint.sha256, PictureFingerprint.family).where(
            PictureFingerprint.sha256.in_(matches)
        )
        families = dict(db.execute(present).all())
    matches = {other: likeness for other, likeness in matches.items() if other in families}
    own = partial(PictureFingerprint, sha256=sha256, data=picture.fingerprint.to_bytes(), round=round)
    if original := next((other for other, likeness in matches.items() if likeness.copy), None):
        db.add(own(family=families[original]))
        content.mark_copy(db, sha256, of=original)
        return []  # So later copies are measured against the first, and cannot drift from it.
    if near := next((other for other, likeness in matches.items() if likeness.near_copy), None):
        content.mark_near_copy(db, sha256, of=near)
    family, *joined = dict.fromkeys(families[other] for other in matches) or [sha256]
    if joined:
        db.execute(update(PictureFingerprint).where(PictureFingerprint.family.in_(joined)).values(family=family))
    db.add(own(family=family))
    return [key for key in picture.fingerprint.index_keys() if picture.crowding[key] < PICTURES_PER_KEY]


def _index_captions(db: Session, keys_of: dict[int, set[int]]) -> None:
    db.connection().execute(delete(CaptionKey).where(CaptionKey.meme_key.in_(keys_of)))
    rows = [(key, meme_key) for meme_key, keys in keys_of.items() for key in keys]
    bulk.insert_rows(db, (CaptionKey.key, CaptionKey.meme_key), rows)
    db.connection().execute(update(Meme).where(Meme.key.in_(keys_of)).values(indexed=True, copy_check=_COPY_CHECK))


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
