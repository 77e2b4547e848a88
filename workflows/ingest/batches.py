"""Earlier imports, and taking one back."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.base import now
from memeaudit.db.tables.imports import BatchItem
from memeaudit.db.tables.memes import Batch, CaptionOrigin, Meme, MemeSplit, Removal, Revision, Source
from memeaudit.db.tables.people import User
from memeaudit.db.tables.reports import ReportReason
from memeaudit.formats.datasets.columns import HATE
from memeaudit.workflows.datasets.meanings import has_imported_labels
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.pipeline.storing import FILLED_IN
from memeaudit.workflows.rules import content, flags, visibility
from memeaudit.workflows.rules.visibility import log_if_announced
from memeaudit.workflows.workspace import Workspace

_REVISED = (*content.MODEL_INPUTS, "imported_label")
_REPLACED = "replaced_meanings"


@dataclass(frozen=True)
class BatchSummary:
    key: int
    name: str
    source: str
    person: str
    created_at: datetime
    withdrawn: bool
    report: dict[str, Any]

    @property
    def sources(self) -> str:
        return ", ".join(self.report.get("sources") or [self.source])

    @property
    def state(self) -> str:
        return "withdrawn" if self.withdrawn else "done" if self.report.get("finished") else "unfinished"


@dataclass(frozen=True)
class Withdrawal:
    removed: int
    kept: int
    """Memes that a later import lists too."""
    restored: int


def list_batches(workspace: Workspace, user: Person, *, limit: int | None = None) -> list[BatchSummary]:
    """Newest first."""
    require(user, Permission.IMPORT)
    with workspace.read() as db:
        rows = db.execute(select(Batch, User.name).join(User).order_by(Batch.key.desc()).limit(limit))
        return [
            BatchSummary(
                batch.key, batch.name, batch.source, person, batch.created_at, bool(batch.withdrawn_at), batch.report
            )
            for batch, person in rows
        ]


def withdraw_batch(workspace: Workspace, user: Person, key: int) -> Withdrawal:
    """Hide the memes that a batch added, and undo what it gave to others. Every decision stays."""
    require(user, Permission.IMPORT)
    with workspace.write() as db:
        batch = db.get(Batch, key)
        if batch is None:
            raise NotFound(f"There is no import {key}.")
        if batch.withdrawn_at:
            raise UserError(f"Import {key} is already withdrawn.")
        batch.withdrawn_at = now()
        db.flush()

        changed = db.execute(
            select(BatchItem, Meme).join(Meme).where(BatchItem.batch_key == key, BatchItem.gave.is_not(None))
        )
        restored = sum(_take_back(db, user, item, meme) for item, meme in changed.all() if meme.batch_key != key)

        its_memes = (Meme.batch_key == key, Meme.removed.is_(None))
        heir = (
            _other_listings(Meme.key, key)
            .where(BatchItem.whole)
            .with_only_columns(func.min(BatchItem.batch_key))
            .scalar_subquery()
        )
        kept = (
            db.connection().execute(update(Meme).where(*its_memes, heir.is_not(None)).values(batch_key=heir)).rowcount
        )
        log_if_announced(db, user, "meme.withdrawn", *its_memes)
        removed = visibility.withdraw(db, *its_memes)
        _take_back_meanings(db, batch)
        log.record(db, user.key, "batch.withdrawn", batch=key, memes=removed)
    return Withdrawal(removed, kept, restored)


def _take_back_meanings(db: Session, batch: Batch) -> None:
    """What a later import has said of the labels stands, until that one is withdrawn too."""
    later = select(Batch).where(Batch.key > batch.key, Batch.withdrawn_at.is_(None)).order_by(Batch.key)
    for source, meaning in batch.report.get(_REPLACED, {}).items():
        if heir := next((each for each in db.scalars(later).all() if source in each.report.get(_REPLACED, {})), None):
            heir.report = heir.report | {_REPLACED: heir.report[_REPLACED] | {source: meaning}}
        else:
            db.get_one(Source, source).label_meaning = meaning
    for source in batch.report.get("sources") or [batch.source]:
        if not has_imported_labels(db, source):
            db.get_one(Source, source).label_meaning = HATE


def _other_listings(meme_key: Any, batch_key: int) -> Select[BatchItem]:
    standing = (BatchItem.batch_key != batch_key, Batch.withdrawn_at.is_(None))
    return select(BatchItem).join(Batch).where(BatchItem.meme_key == meme_key, *standing)


def _take_back(db: Session, user: Person, item: BatchItem, meme: Meme) -> bool:
    if meme.removed is Removal.ERASED:
        return False
    gave = item.gave or {}
    fields = gave.get("fields", [])
    its_revision = (Revision.meme_key == meme.key, Revision.batch_key == item.batch_key)
    if before := db.scalar(select(Revision).where(*its_revision).order_by(Revision.key)):
        # The next revision holds the meme as the batch left it. What has changed again since then stays.
        later = select(Revision).where(Revision.meme_key == meme.key, Revision.key > before.key).order_by(Revision.key)
        after = db.scalar(later) or meme
        changes = {
            name: getattr(before, name)
            for name in _REVISED
            if name in fields and getattr(meme, name) == getattr(after, name)
        }
        if not any(changes.get(name) for name in content.MODEL_INPUTS):  # The batch had only completed the meme.
            changes.setdefault("imported_label", meme.imported_label)
        if changes.get("picture_sha256") and meme.caption_origin is not CaptionOrigin.GIVEN:
            # What was read of the batch's picture goes with it.
            origin = CaptionOrigin.GIVEN if "caption" in fields else CaptionOrigin.PENDING
            changes |= {"caption": before.caption, "caption_origin": origin}
        if changes.get("caption") == "" and changes.get("picture_sha256", meme.picture_sha256):
            changes["caption_origin"] = CaptionOrigin.PENDING
        content.revise(db, meme, user.key, **changes)
    meme.extras = {name: value for name, value in meme.extras.items() if name not in gave.get("extras", [])}
    for name in set(FILLED_IN).intersection(fields):
        setattr(meme, name, None)
    positions = ReportReason.position.in_(map(int, gave.get("reasons", [])))
    db.execute(delete(ReportReason).where(ReportReason.meme_key == meme.key, positions))
    if "reports" in fields:
        meme.reports = 0
        flags.reflag(db, meme, versions.active(db))
    db.execute(delete(MemeSplit).where(MemeSplit.meme_key == meme.key, MemeSplit.name.in_(gave.get("splits", []))))
    return True
