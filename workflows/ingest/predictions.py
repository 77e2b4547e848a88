"""Another model's predictions as a version that can be audited, compared and used to order the queue."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.memes import CaptionOrigin, Meme
from memeaudit.db.tables.versions import Prediction, Version, VersionKind
from memeaudit.formats.datasets.columns import as_whole_number
from memeaudit.formats.folders import is_picture_name, stem_of
from memeaudit.formats.predictions import Name, Predictions, read_predictions
from memeaudit.formats.tables.rows import printable
from memeaudit.formats.tables.writing import unescape_formula
from memeaudit.model.api.contract import Ability
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import flags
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
    added: bool = False

    def summary(self) -> str:
        more = " more" * self.added
        return f"Version {self.version} scores {self.matched:,} memes{more}, with the threshold {self.threshold:.3f}."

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
    add: bool = False,
) -> PredictionsReport:
    """Join the rows to memes by id, never by position. The default threshold is the one that their labels imply.

    With `add`, they join the version `name`, whose scores stay as they are.
    """
    require(user, Permission.TRAIN)
    versions.check_threshold(threshold)
    read = read_predictions(path)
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
        if add:
            version = _to_add_to(db, name)
        else:
            about = {"file": printable(path.name)}
            kind, cut = VersionKind.PREDICTIONS, read.threshold
            version = versions.add(db, user, kind, folder=None, threshold=cut, abilities=[], name=name, about=about)
        version.threshold = version.threshold if threshold is None else threshold
        stored_count = _store(db, version, read, matched)
        if add:
            log.record(db, user.key, "version.extended", version=version.name, memes=stored_count)
            if versions.active(db).key == version.key:
                flags.place_again(db)
    return PredictionsReport(
        version.name, version.threshold, stored_count, unmatched, ambiguous, read.problems, read.without_id, add
    )


def _to_add_to(db: Session, name: str | None) -> Version:
    if name is None:
        raise UserError("Name the version to add these predictions to.")
    if (version := versions.named(db, name)).kind != VersionKind.PREDICTIONS:
        raise UserError(f"Version {name} makes its own scores. Only imported predictions can be added to.")
    return version


def _store(db: Session, version: Version, read: Predictions, matched: dict[_Stored, Name]) -> int:
    """Returns how many are new. One that contradicts a stored score joins `read.problems`."""
    theirs = select(Prediction.meme_key, Prediction.revision, Prediction.proba).filter_by(version_key=version.key)
    earlier = {(key, revision): proba for key, revision, proba in db.execute(theirs)}
    new, columns = [], dict.fromkeys(version.about.get("columns", ()))
    for meme, row_name in matched.items():
        proba, extras = read.probas[row_name], read.extras.get(row_name, {})
        if (old := earlier.get((meme.key, meme.revision))) is None:
            about = {"meme_key": meme.key, "revision": meme.revision, "version_key": version.key}
            said = {"proba": proba, "members": read.members.get(row_name, []), "reason": read.reasons.get(row_name)}
            new.append(about | said | {"extras": extras or None})
            columns |= dict.fromkeys(extras)
        elif abs(old - proba) > 1e-4:
            read.problems.append(f"{meme.id} keeps its score {old:g}. Import changed scores as a new version.")
    if new:
        db.connection().execute(insert(Prediction), new)
    gained = {Ability.SCORES: True, Ability.MEMBERS: read.members, Ability.REASON: read.reasons}
    version.abilities = sorted({*version.abilities, *(ability for ability, has in gained.items() if has)})
    version.about = version.about | {"memes": version.about.get("memes", 0) + len(new), "columns": list(columns)}
    return len(new)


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
