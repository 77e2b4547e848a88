"""Another model's predictions as a version that can be audited, compared and used to order the queue."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import insert, select

from memeaudit.db.tables.memes import CaptionOrigin, Meme
from memeaudit.db.tables.versions import Prediction, VersionKind
from memeaudit.formats.datasets.columns import as_whole_number
from memeaudit.formats.folders import is_picture_name, stem_of
from memeaudit.formats.predictions import Name, read_predictions
from memeaudit.formats.tables.rows import printable
from memeaudit.formats.tables.writing import unescape_formula
from memeaudit.model.api.contract import Ability
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.workspace import Workspace

_IDS_NAMED = 20


@dataclass(frozen=True)
class PredictionsReport:
    version: str
    threshold: float
    matched: int
    unmatched: list[str]
    ambiguous: list[str]
    problems: list[str]
    without_id: int
    """Rows with the id -1, which the authors' code gives to its early-stopping sets."""

    def summary(self) -> str:
        return f"Version {self.version} scores {self.matched:,} memes, with the threshold {self.threshold:.3f}."

    def warnings(self) -> list[str]:
        causes = (("match no meme", self.unmatched), ("fit several memes, so name their source", self.ambiguous))
        warnings = [
            f"Ids that {cause} ({len(ids):,}): {', '.join(ids[:_IDS_NAMED])}{', …' * (len(ids) > _IDS_NAMED)}"
            for cause, ids in causes
            if ids
        ]
        if self.without_id:
            warnings.append(
                f"{self.without_id:,} rows have the id -1, as early-stopping sets do, and were passed over."
            )
        return warnings + self.problems


def import_predictions(
    workspace: Workspace,
    user: Person,
    path: Path,
    *,
    name: str | None = None,
    source: str | None = None,
    threshold: float | None = None,
) -> PredictionsReport:
    """Join the rows to memes by id, never by position. The default threshold is the one that their labels imply."""
    require(user, Permission.TRAIN)
    versions.check_threshold(threshold)
    read = read_predictions(path)
    threshold = read.threshold if threshold is None else threshold
    stored = select(Meme.source, Meme.id, Meme.key, Meme.revision).where(Meme.removed.is_(None))
    with workspace.read() as db:
        # Reading a caption makes a new revision, to which the predictions would not belong.
        unread = db.scalars(select(Meme.key).where(Meme.caption_origin == CaptionOrigin.PENDING)).all()
        rows = db.execute(stored.where(Meme.source == source) if source else stored).yield_per(5000)
        index = _Index(rows, wanted={_loose(meme_id) for _, meme_id in read.probas}, any_source=source is not None)

    claims: dict[_Stored, list[Name]] = defaultdict(list)
    unmatched: list[str] = []
    ambiguous: list[str] = []
    for row_name in read.probas:
        found = index.find(row_name)
        if len(found) == 1:
            claims[found[0]].append(row_name)
        else:
            (ambiguous if found else unmatched).append(row_name[1])
    matched = {}
    for meme, names in claims.items():
        # Where 1235 and 01235 both claim one meme, only the exact id is sure.
        sure = names if len(names) == 1 else [each for each in names if each[1] == meme.id]
        if len(sure) == 1:
            matched[meme] = sure[0]
        ambiguous += [each[1] for each in names if each != matched.get(meme)]
    if not matched:
        if ambiguous:
            raise UserError(f"The ids, such as {ambiguous[0]}, fit several memes. Name the source that they belong to.")
        raise UserError(
            f"No id in {path.name}, such as {unmatched[0]}, is that of a stored meme. Import the memes first."
        )

    if not {meme.key for meme in matched}.isdisjoint(unread):
        raise UserError("The captions of some of these memes are still being read. Try again once they are scored.")

    with workspace.write() as db:
        about = {"file": printable(path.name), "memes": len(matched)}
        abilities = [Ability.SCORES, *([Ability.MEMBERS] if read.members else [])]
        version = versions.add(
            db,
            user,
            VersionKind.PREDICTIONS,
            folder=None,
            threshold=threshold,
            abilities=abilities,
            name=name,
            about=about,
        )
        predictions = [
            {
                "meme_key": meme.key,
                "revision": meme.revision,
                "version_key": version.key,
                "proba": read.probas[row_name],
                "members": read.members.get(row_name, []),
            }
            for meme, row_name in matched.items()
        ]
        db.connection().execute(insert(Prediction), predictions)
    return PredictionsReport(
        version.name, threshold, len(matched), unmatched, ambiguous, read.problems, read.without_id
    )


@dataclass(frozen=True)
class _Stored:
    source: str
    id: str
    key: int
    revision: int


class _Index:
    def __init__(self, memes: Iterable[tuple[str, str, int, int]], *, wanted: set[str], any_source: bool) -> None:
        self._by_loose_id = defaultdict(list)
        self._sources = set()
        for meme in (_Stored(*row) for row in memes):
            if not any_source:
                self._sources.add(meme.source)
            if (loose := _loose(meme.id)) in wanted:
                self._by_loose_id[loose].append(meme)

    def find(self, name: Name) -> list[_Stored]:
        source, meme_id = name
        found = self._by_loose_id.get(_loose(meme_id), [])
        if source in self._sources:
            found = [meme for meme in found if meme.source == source]
        return [meme for meme in found if meme.id in (meme_id, unescape_formula(meme_id))] or found


def _loose(meme_id: str) -> str:
    """An id without what other programs drop or add: leading zeros, ".0", and a picture's folder and ending."""
    meme_id = as_whole_number(unescape_formula(meme_id))
    meme_id = stem_of(meme_id) if is_picture_name(meme_id) else meme_id
    return meme_id.lstrip("0") or "0" if meme_id.isdecimal() else meme_id
