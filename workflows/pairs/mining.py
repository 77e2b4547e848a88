"""Finding candidate pairs: memes that share a caption or a picture, and whose labels differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import batched
from typing import Any

from sqlalchemy import Select, delete, func, select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.memes import visible
from memeaudit.db.pairs import sound, with_memes
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.pairs import CaptionKey, Conflict, Pair, PairKind, PairStatus, PictureFingerprint
from memeaudit.formats.captions import compare_captions
from memeaudit.workflows.background import jobs
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.rules.matching import Comparer, Relation
from memeaudit.workflows.workspace import Workspace

# A template with thousands of memes would otherwise give millions of candidates.
PARTNERS = 20
BATCH = 200

Couple = tuple[int, int]


@dataclass(frozen=True)
class Mined:
    """What one run found that was not known before."""

    same_caption: int
    same_picture: int
    conflicts: int


def mine(workspace: Workspace, user: Person, *, on_progress: OnProgress = silent) -> Mined:
    """Store new candidates and conflicts. What people have confirmed or rejected stays as it is."""
    require(user, Permission.PAIR)
    backlog.index_all(workspace, on_progress=on_progress)
    with workspace.write() as db:
        outdated = with_memes(Pair, Pair.key).where(Pair.status == PairStatus.CANDIDATE, ~sound())
        db.execute(delete(Pair).where(Pair.key.in_(outdated.correlate(None))))

    by_caption = select(CaptionKey.key).join(Meme, Meme.key == CaptionKey.meme_key)
    by_picture = select(PictureFingerprint.family).join(Meme, Meme.picture_sha256 == PictureFingerprint.sha256)
    by_regions = select(Meme.regions_sha256).where(Meme.regions_sha256.is_not(None), Meme.picture_sha256.is_(None))
    found: Counter[Relation] = Counter()
    for shared, groups in (("captions", by_caption), ("pictures", by_picture), ("region features", by_regions)):
        couples = _couples(workspace, groups, f"Matching {shared}", on_progress)
        for batch in batched(couples, BATCH, strict=False):
            found += _examine(workspace, sorted(set(batch)), by_caption=groups is by_caption)

    mined = Mined(found[Relation.SAME_CAPTION], found[Relation.SAME_PICTURE], found[Relation.REPEAT])
    with workspace.write() as db:
        log.record(db, user.key, "pairs.mined", **asdict(mined))
    return mined


def mine_job(context: jobs.JobContext) -> dict[str, Any]:
    return asdict(mine(context.workspace, context.user, on_progress=context.progress))


def running(workspace: Workspace) -> int | None:
    """The key of the mining job that has not finished, if there is one."""
    return next((job.key for job in jobs.recent(workspace, mine_job) if job.state in jobs.UNFINISHED), None)


def request(workspace: Workspace, user: Person) -> int:
    """Have the worker mine, unless it is doing so already. Returns the job's key."""
    require(user, Permission.PAIR)
    return running(workspace) or jobs.submit(workspace, user, mine_job, title="Mining pairs", own_process=True)


def _couples(workspace: Workspace, groups: Select, stage: str, on_progress: OnProgress) -> Iterator[Couple]:
    """Hateful and benign memes that share the value which `groups` selects. One meme stands for its reposts."""
    shared = groups.selected_columns[0]
    labelled = groups.where(visible(), Meme.label.is_not(None))
    with workspace.read() as db:
        mixed = db.scalars(labelled.group_by(shared).having(func.min(Meme.label) < func.max(Meme.label))).all()
    members = labelled.with_only_columns(func.min(Meme.key), Meme.label, maintain_column_froms=True)
    for done, value in enumerate(mixed, 1):
        with workspace.read() as db:
            rows = sorted(db.execute(members.where(shared == value).group_by(Meme.repost_key, Meme.label)))
        fewer, more = sorted(([key for key, label in rows if label == side] for side in (0, 1)), key=len)
        for place, key in enumerate(more):
            for step in range(min(PARTNERS, len(fewer))):
                partner = fewer[(place + step) % len(fewer)]
                yield min(key, partner), max(key, partner)
        on_progress(stage, done, len(mixed))


def _examine(workspace: Workspace, couples: Sequence[Couple], *, by_caption: bool) -> Counter[Relation]:
    with workspace.read() as db:
        couples = _unknown(db, couples)
        keys = {key for couple in couples for key in couple}
        memes = {meme.key: meme for meme in db.scalars(select(Meme).where(Meme.key.in_(keys)))}
        comparer = Comparer(workspace, db)
        related = {
            (first, second): relation
            for first, second in couples
            # Many captions share only a phrase, and comparing pictures is the slow part.
            if not by_caption or compare_captions(memes[first].caption, memes[second].caption)
            if (relation := comparer.relation(memes[first], memes[second]))
        }
    if not related:
        return Counter()
    with workspace.write() as db:
        new = {couple: related[couple] for couple in _unknown(db, list(related))}
        db.add_all(
            Conflict(first_key=first, second_key=second)
            if relation == Relation.REPEAT
            else Pair(first_key=first, second_key=second, kind=PairKind(relation), status=PairStatus.CANDIDATE)
            for (first, second), relation in new.items()
        )
    return Counter(new.values())


def _unknown(db: Session, couples: Sequence[Couple]) -> list[Couple]:
    firsts, seconds = {first for first, _ in couples}, {second for _, second in couples}
    known: set[Couple] = set()
    for table in (Pair, Conflict):
        stored = select(table.first_key, table.second_key).where(
            table.first_key.in_(firsts), table.second_key.in_(seconds)
        )
        known.update((first, second) for first, second in db.execute(stored))
    return [couple for couple in couples if couple not in known]
