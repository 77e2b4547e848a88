"""Named snapshots, which freeze labels and pairs for training, evaluation and export."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, insert, literal, select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.memes import visible
from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.snapshots import Snapshot, SnapshotLabel, SnapshotPair
from memeaudit.formats.tables.rows import is_text
from memeaudit.workflows.datasets.label_columns import label_columns, labels_in
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.workspace import Workspace

CURRENT, IMPORTED = "current", "imported"
_LONGEST_NAME = 100


@dataclass(frozen=True)
class SnapshotSummary:
    name: str
    created_at: datetime
    memes: int
    labelled: int
    pairs: int


def label_view(db: Session, labels: str = CURRENT, snapshot: str | None = None) -> LabelView:
    """The labels that a person asked for: `current`, `imported`, the name of an imported column, or a snapshot's."""
    if snapshot is None:
        if labels == CURRENT:
            return LabelView()
        return LabelView(imported=Meme.imported_label.expression if labels == IMPORTED else labels_in(db, labels))
    if labels != CURRENT:
        raise UserError(
            f"A snapshot holds the labels that were current. Choose either a snapshot or the {labels} labels."
        )
    key = db.scalar(select(Snapshot.key).where(Snapshot.name == snapshot))
    if key is None:
        names = ", ".join(db.scalars(select(Snapshot.name))) or "none yet"
        raise NotFound(f"There is no snapshot {snapshot!r}. The snapshots are: {names}.")
    return LabelView(snapshot_key=key)


def list_label_columns(workspace: Workspace, user: Person) -> list[str]:
    require(user, Permission.VIEW)
    with workspace.read() as db:
        return [name for name in label_columns(db) if name not in (CURRENT, IMPORTED)]


def create_snapshot(workspace: Workspace, user: Person, name: str) -> SnapshotSummary:
    require(user, Permission.EXPORT)
    name = name.strip()
    if not 0 < len(name) <= _LONGEST_NAME or not is_text(name):
        raise UserError(f"Give the snapshot a name of 1 to {_LONGEST_NAME} characters.")
    with workspace.write() as db:
        if db.scalar(select(Snapshot).where(Snapshot.name == name)):
            raise UserError(f"There is already a snapshot {name!r}, and a snapshot never changes. Choose another name.")
        db.add(snapshot := Snapshot(name=name, user_key=user.key))
        db.flush()
        labels = select(Meme.key, Meme.label, Meme.label_origin, literal(snapshot.key)).where(visible())
        db.execute(insert(SnapshotLabel).from_select(["meme_key", "label", "label_origin", "snapshot_key"], labels))
        pairs = LabelView().confirmed_pairs().add_columns(literal(snapshot.key))
        db.execute(insert(SnapshotPair).from_select(["first_key", "second_key", "kind", "snapshot_key"], pairs))
        log.record(db, user.key, "snapshot.created", snapshot=snapshot.key)
        return _summary(db, snapshot)


def list_snapshots(workspace: Workspace, user: Person) -> list[SnapshotSummary]:
    require(user, Permission.VIEW)
    with workspace.read() as db:
        return [_summary(db, snapshot) for snapshot in db.scalars(select(Snapshot).order_by(Snapshot.key.desc()))]


def _summary(db: Session, snapshot: Snapshot) -> SnapshotSummary:
    counts = select(func.count(), func.count(SnapshotLabel.label)).where(SnapshotLabel.snapshot_key == snapshot.key)
    memes, labelled = db.execute(counts).one()
    pairs = db.scalars(select(func.count()).where(SnapshotPair.snapshot_key == snapshot.key)).one()
    return SnapshotSummary(snapshot.name, snapshot.created_at, memes, labelled, pairs)
