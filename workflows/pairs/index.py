"""Filing memes under the keys of their captions and pictures, so that their like can be looked up."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import delete, func, insert, or_, select, update
from sqlalchemy.orm import Session

from db.tables.memes import Meme, Picture
from db.tables.pairs import CaptionKey, Conflict, Pair, PairKind, PairStatus, PictureKey, PicturePrint
from formats.captions import caption_keys
from formats.fingerprints import Fingerprint, compare, is_copy
from workflows import content
from workflows.pairs.relations import Comparer, Relation, take_fingerprint
from workflows.progress import OnProgress, silent
from workflows.workspace import Workspace

# These two bound the work for one picture, however many share its template.
PICTURES_PER_KEY = 16
PICTURES_COMPARED = 24
UNINDEXED = select(Meme).where(~Meme.indexed).order_by(Meme.key)


def index_pictures(workspace: Workspace, *, limit: int) -> int:
    """Index the pictures and captions of up to `limit` new or changed memes. Returns how many were dealt with."""
    with workspace.read() as db:
        memes = db.scalars(UNINDEXED.limit(limit)).all()
    if memes:
        index_memes(workspace, memes)
    return len(memes)


def index_memes(workspace: Workspace, memes: Sequence[Meme]) -> None:
    pictures = dict.fromkeys(meme.picture_sha256 for meme in memes if meme.picture_sha256)
    with workspace.read() as db:
        known = set(db.scalars(select(PicturePrint.sha256).where(PicturePrint.sha256.in_(pictures))))
    for sha256 in pictures:
        if sha256 not in known and (fingerprint := take_fingerprint(workspace, sha256)):
            with workspace.write() as db:
                _file_picture(db, sha256, fingerprint)
    revisions = {meme.key: meme.revision for meme in memes}
    with workspace.write() as db:
        fresh = db.scalars(select(Meme).where(Meme.key.in_(revisions)))
        unchanged = [meme for meme in fresh if meme.revision == revisions[meme.key]]
        _file_captions(db, unchanged)
        _recheck_pairs(workspace, db, [meme.key for meme in unchanged if meme.revision > 1])


def index_all(workspace: Workspace, *, on_progress: OnProgress = silent) -> None:
    total, done = waiting(workspace), 0
    while count := index_pictures(workspace, limit=100):
        done += count
        on_progress("Comparing pictures and captions", done, max(done, total))


def waiting(workspace: Workspace) -> int:
    """How many memes are not yet indexed."""
    with workspace.read() as db:
        return db.scalar(select(func.count()).where(~Meme.indexed)) or 0


def _file_picture(db: Session, sha256: str, fingerprint: Fingerprint) -> None:
    picture = db.get(Picture, sha256)
    if picture is None or db.get(PicturePrint, sha256) is not None:
        return  # Erased, or filed by another process, since it was read.
    hits = db.execute(select(PictureKey.key, PictureKey.sha256).where(PictureKey.key.in_(fingerprint.probes()))).all()
    crowding = Counter(key for key, _ in hits)
    votes: dict[str, float] = {}
    for key, other in hits:
        votes[other] = votes.get(other, 0) + 1 / crowding[key]
    likeliest = sorted(votes, key=lambda other: (-votes[other], other))[:PICTURES_COMPARED]
    found = {each.sha256: each for each in db.scalars(select(PicturePrint).where(PicturePrint.sha256.in_(likeliest)))}

    families: list[str] = []
    for other_print in (found[other] for other in likeliest):
        other_fingerprint = Fingerprint.from_bytes(other_print.data)
        if is_copy(fingerprint, other_fingerprint) and _both_still(db, picture, other_print.sha256):
            # A copy gets no keys, so later ones are measured against the first and cannot drift from it.
            db.add(PicturePrint(sha256=sha256, data=fingerprint.to_bytes(), family=other_print.family))
            content.mark_copy(db, sha256, of=other_print.sha256)
            return
        if other_print.family not in families and compare(fingerprint, other_fingerprint):
            families.append(other_print.family)

    family = families[0] if families else sha256
    if joined := families[1:]:
        db.execute(update(PicturePrint).where(PicturePrint.family.in_(joined)).values(family=family))
    db.add(PicturePrint(sha256=sha256, data=fingerprint.to_bytes(), family=family))
    if rows := [
        {"key": key, "sha256": sha256} for key in fingerprint.filing_keys() if crowding[key] < PICTURES_PER_KEY
    ]:
        db.execute(insert(PictureKey), rows)


def _both_still(db: Session, picture: Picture, other_sha256: str) -> bool:
    """A fingerprint sees one frame, so it cannot vouch for an animation."""
    return picture.frames == 1 and db.get_one(Picture, other_sha256).frames == 1


def _file_captions(db: Session, memes: Sequence[Meme]) -> None:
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
            pair.kind, pair.matching = PairKind(relation), True
        elif pair.status == PairStatus.CANDIDATE:
            db.delete(pair)
        else:
            pair.matching = False
