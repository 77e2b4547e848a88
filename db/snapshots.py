"""Which labels and pairs count: the current ones, the imported ones, or those of a snapshot."""

from typing import Any

from sqlalchemy import ColumnElement, Select, case, exists, literal, select, true

from db.tables.memes import LabelOrigin, Meme
from db.tables.pairs import Pair, PairKind, PairStatus
from db.tables.snapshots import SnapshotLabel, SnapshotPair


class LabelView:
    """Columns and conditions to use in a query on `Meme`, in place of `Meme.label`."""

    def __init__(self, *, imported: bool = False, snapshot_key: int | None = None) -> None:
        self.imported, self.snapshot_key = imported, snapshot_key
        self.label: ColumnElement[int | None] = Meme.label.expression
        self.origin: ColumnElement[Any] = Meme.label_origin.expression
        self.includes: ColumnElement[bool] = true()
        if snapshot_key is not None:
            frozen = (SnapshotLabel.snapshot_key == snapshot_key, SnapshotLabel.meme_key == Meme.key)
            self.label = select(SnapshotLabel.label).where(*frozen).scalar_subquery()
            self.origin = select(SnapshotLabel.label_origin).where(*frozen).scalar_subquery()
            self.includes = exists().where(*frozen)
        elif imported:
            self.label = Meme.imported_label.expression
            self.origin = case((Meme.imported_label.is_not(None), literal(LabelOrigin.IMPORTED.value)))

    def confirmed_pairs(self) -> Select[int, int, PairKind]:
        """`first_key`, `second_key` and `kind` of each confirmed pair."""
        if self.snapshot_key is None:
            return select(Pair.first_key, Pair.second_key, Pair.kind).where(
                Pair.status == PairStatus.CONFIRMED, Pair.matching
            )
        columns = (SnapshotPair.first_key, SnapshotPair.second_key, SnapshotPair.kind)
        return select(*columns).where(SnapshotPair.snapshot_key == self.snapshot_key)
