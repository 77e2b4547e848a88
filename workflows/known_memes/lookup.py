"""Finding the memes that are worth comparing with one, with a bounded number of rows read for each key."""

from collections import Counter, defaultdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db.tables.known_memes import CopyKey, PictureHashes
from memeaudit.db.tables.memes import Meme
from memeaudit.formats.keypoints import PatchKeys
from memeaudit.workflows.known_memes.comparing import LEAST_SHARED_KEYS

ROWS_FOR_A_KEY = 256
MOST_CANDIDATES = 64


def _exact_keys(meme: Meme) -> set[int]:
    return {int(digest[:15], 16) for digest in (meme.picture_sha256, meme.caption_key) if digest}


def index_keys(meme: Meme, hashes: PictureHashes) -> set[int]:
    return PatchKeys.from_bytes(hashes.patch_keys).index_keys() | _exact_keys(meme)


def candidates(db: Session, meme: Meme, hashes: PictureHashes, *, known: bool) -> list[Meme]:
    """The likeliest first. A rare key counts most, so the same caption outweighs the same template."""
    exact, shared, weights = _exact_keys(meme), Counter[int](), defaultdict[int, float](float)
    for key, holders in _holders(db, PatchKeys.from_bytes(hashes.patch_keys).probes() | exact, known=known).items():
        votes = LEAST_SHARED_KEYS if key in exact else 1
        for holder in holders:
            shared[holder] += votes
            weights[holder] += votes / len(holders)
    enough = (key for key, votes in shared.items() if votes >= LEAST_SHARED_KEYS and key != meme.key)
    keys = sorted(enough, key=lambda key: (-weights[key], key))[:MOST_CANDIDATES]
    found = {other.key: other for other in db.scalars(select(Meme).where(Meme.key.in_(keys)))} if keys else {}
    return [found[key] for key in keys]


def _holders(db: Session, probes: set[int], *, known: bool) -> dict[int, list[int]]:
    """It reads in pages and skips the rest of a key that fills one, as a popular template's keys do."""
    filed = select(CopyKey.key, CopyKey.meme_key).where(CopyKey.known == known).order_by(CopyKey.key, CopyKey.meme_key)
    holders: dict[int, list[int]] = {}
    left = sorted(probes)
    while left:
        rows = db.execute(filed.where(CopyKey.key.in_(left)).limit(ROWS_FOR_A_KEY)).all()
        page = defaultdict(list)
        for key, holder in rows:
            page[key].append(holder)
        holders |= page
        if len(rows) < ROWS_FOR_A_KEY:
            break
        left = left[left.index(rows[-1].key) + (len(page) == 1) :]
    return holders
