"""Which labels and pairs count: the current ones, the imported ones, an imported column's, or a snapshot's."""

from typing import Any

from sqlalchemy import ColumnElement, Select, case, exists, literal, select, true

from memeaudit.db.tables.memes import LabelOrigin, Meme, Revision
from memeaudit.db.tables.pairs import Pair, PairKind, PairStatus
from memeaudit.db.tables.snapshots import Snapshot, SnapshotLabel, SnapshotPair


class LabelView:
    """Columns and conditions to use in a query on `Meme`, in place of `Meme.label`."""

    def __init__(self, *, imported: ColumnElement[int | None] | None = None, snapshot_key: int | None = None) -> None:
        """`imported` gives labels that came with the data, and that no decision changes."""
        self.imported, self.snapshot_key = imported is not None, snapshot_key
        self.label: ColumnElement[int | None] = Meme.label.expression
        self.origin: ColumnElement[Any] = Meme.label_origin.expression
        self.includes: ColumnElement[bool] = true()
        if snapshot_key is not None:
            # A frozen label is about the content of that moment, so a meme that was edited since drops out.
            taken_at = select(Snapshot.created_at).where(Snapshot.key == snapshot_key).scalar_subquery()
            before_edit = (Revision.meme_key == Meme.key, Revision.revision == Meme.edited_revision - 1)
            edited = exists().where(*before_edit, Revision.replaced_at > taken_at).correlate(Meme)
            frozen = (SnapshotLabel.snapshot_key == snapshot_key, SnapshotLabel.meme_key == Meme.key, ~edited)
            self.label = select(SnapshotLabel.label).where(*frozen).scalar_subquery()
            self.origin = select(SnapshotLabel.label_origin).where(*frozen).scalar_subquery()
            self.includes = exists().where(*frozen)
        elif imported is not None:
            self.label = imported
            self.origin = case((imported.is_not(None), literal(LabelOrigin.IMPORTED.value)))

    def confirmed_pairs(self) -> Select[int, int, PairKind]:
        """`first_key`, `second_key` and `kind` of each confirmed pair."""
        if self.snapshot_key is None:
            return select(Pair.first_key, Pair.second_key, Pair.kind).where(
                Pair.status == PairStatus.CONFIRMED, Pair.matching
            )
        columns = (SnapshotPair.first_key, SnapshotPair.second_key, SnapshotPair.kind)
        return select(*columns).where(SnapshotPair.snapshot_key == self.snapshot_key)
