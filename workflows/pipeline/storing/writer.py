"""A new meme is added, a known one gains what it lacked, and the rest is a conflict."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC
from itertools import chain
from typing import Any

from sqlalchemy import Row, bindparam, delete, exists, insert, select
from sqlalchemy.orm import Session

from memeaudit.db.memes import splits_of
from memeaudit.db.tables.imports import BatchItem
from memeaudit.db.tables.memes import (
    AlbumPart,
    Batch,
    CaptionOrigin,
    Meme,
    MemeSplit,
    Picture,
    Removal,
    Revision,
)
from memeaudit.db.tables.reports import ReportReason
from memeaudit.formats import limits
from memeaudit.formats.datasets import MemeRecord
from memeaudit.formats.datasets.columns import names_an_author
from memeaudit.formats.datasets.context import reason_kind
from memeaudit.formats.folders import stem_of
from memeaudit.formats.pictures import COMMON_FORMATS, PictureInfo
from memeaudit.formats.tables.rows import as_text
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.pipeline.storing.incoming import ImportOutcome, IncomingMeme, save_files
from memeaudit.workflows.pipeline.storing.sources import add_source, keep_label_meaning
from memeaudit.workflows.rules import content, flags, visibility
from memeaudit.workflows.workspace import Workspace

_IN_WORDS = {"picture_sha256": "picture", "regions_sha256": "region features", "imported_label": "label"}
# A known meme gains these where it lacks them, and only an update replaces them.
FILLED_IN = ("link", "author", "posted_at")
# A submission runs these under the write lock, and building one takes longer than running it.
_PICTURES = select(Picture.sha256, Picture.mime, Picture.copy_of).where(Picture.sha256.in_(bindparam("hashes")))
_PICTURE_NAMES = select(Meme.id, Meme.picture_name).where(
    Meme.source == bindparam("source"), Meme.id.in_(bindparam("ids"))
)
_NEW_PICTURES, _NEW_MEMES = insert(Picture), insert(Meme).returning(Meme.id, Meme.key)


@dataclass
class MemeWriter:
    """Stores memes within the caller's transaction."""

    workspace: Workspace
    db: Session
    user: Person
    batch_key: int | None = None
    update: bool = False
    keep_files: bool = True
    _known: dict[str, Row[str, str, str | None]] = field(default_factory=dict, init=False)
    _added: set[str] = field(default_factory=set, init=False)
    _kept: list[IncomingMeme] = field(default_factory=list, init=False)

    def store(self, arrivals: Sequence[IncomingMeme]) -> None:
        hashes = {each.picture.sha256 for each in arrivals if each.picture}
        hashes |= {part.sha256 for each in arrivals for part in each.parts}
        hashes |= {each.record.picture_sha256 for each in arrivals if each.record.picture_sha256}
        self.db.flush()
        self._known = {each.sha256: each for each in self.db.connection().execute(_PICTURES, {"hashes": list(hashes)})}
        for source in dict.fromkeys(arrival.source for arrival in arrivals):
            self._store_from(source, [arrival for arrival in arrivals if arrival.source == source])
        if self.keep_files:
            save_files(self.workspace, self._kept)

    def _store_from(self, source: str, arrivals: list[IncomingMeme]) -> None:
        measure_only = any(arrival.record.measure_only for arrival in arrivals)
        keep_label_meaning(self.db, add_source(self.db, source, measure_only=measure_only), arrivals)
        spellings = [arrival.record.id_spellings() for arrival in arrivals]
        stored = self.db.connection().execute(_PICTURE_NAMES, {"source": source, "ids": [*chain(*spellings)]})
        names = {meme_id: stem_of(name or "") for meme_id, name in stored}
        taken = set(names)
        new, known = [], []
        for arrival, (given, *others) in zip(arrivals, spellings, strict=True):
            if others and given not in taken:
                arrival.record.id = next((other for other in others if names.get(other) == given.zfill(5)), given)
            if arrival.record.id in taken:
                known.append(arrival)
            elif arrival.only_describes:
                arrival.reject(
                    f"The row has no picture or text, so it can only label a stored meme, and the source {source} "
                    f"has no meme {arrival.record.id}. Choose the source that has it, or say in the column mapping "
                    "which column is the picture or the text."
                )
            else:
                new.append(arrival)
                taken.add(arrival.record.id)
        if new:
            self._add(source, new)
        if known:
            memes = {meme.id: meme for meme in self.db.scalars(select(Meme).where(*_among(source, known)))}
            keys = [meme.key for meme in memes.values()]
            splits = splits_of(self.db, keys)
            listed = select(BatchItem).where(BatchItem.batch_key == self.batch_key, BatchItem.meme_key.in_(keys))
            items = {item.meme_key: item for item in self.db.scalars(listed)}
            for arrival in known:
                meme = memes[arrival.record.id]
                arrival.key = meme.key
                if meme.removed:
                    self._bring_back(arrival, meme)
                else:
                    self._note(arrival, meme, items, self._merge(arrival, meme, splits.setdefault(meme.key, [])))
                    label = arrival.record.label
                    arrival.outranked = label is not None and meme.imported_label == label != meme.label

    def _add(self, source: str, arrivals: list[IncomingMeme]) -> None:
        self._keep_files(arrivals)
        rows = []
        for arrival in arrivals:
            columns = self._content(arrival) | _context(arrival.record)
            known = self._known.get(columns["picture_sha256"])
            first_copy = known.copy_of if known else None
            unread = columns["caption_origin"] is CaptionOrigin.PENDING
            if known and unread and (caption := content.caption_read(self.db, known.sha256)) is not None:
                columns |= {"caption": caption, "caption_origin": CaptionOrigin.OCR}
            rows.append(
                content.new_meme(
                    first_copy=first_copy, source=source, id=arrival.record.id, batch_key=self.batch_key, **columns
                )
            )
        # On the connection, as the ORM would split the rows into many statements by which cells are empty.
        keys = dict(self.db.connection().execute(_NEW_MEMES, rows).all())
        for arrival in arrivals:
            arrival.key = keys[arrival.record.id]
        if splits := [{"meme_key": each.key, "name": name} for each in arrivals for name in each.record.splits]:
            self.db.connection().execute(insert(MemeSplit), splits)
        if reasons := [row for each in arrivals for row in _reason_rows(each.key, each.record.report_reasons)]:
            self.db.connection().execute(insert(ReportReason), reasons)
        content.inherit(self.db, list(keys.values()))

    def _content(self, arrival: IncomingMeme) -> dict[str, Any]:
        record, picture = arrival.record, self._picture_of(arrival)
        return {
            "picture_sha256": picture,
            "regions_sha256": hashlib.sha256(arrival.regions).hexdigest() if arrival.regions else None,
            "caption": record.caption or "",
            "caption_origin": CaptionOrigin.PENDING if record.caption is None and picture else CaptionOrigin.GIVEN,
            "post": record.post,
            "imported_label": record.label,
        }

    def _picture_of(self, arrival: IncomingMeme) -> str | None:
        """An export names its picture by hash, so the workspace's own copy serves where it is absent or converted."""
        named = self._known.get(arrival.record.picture_sha256 or "")
        if named and (arrival.picture is None or named.mime not in COMMON_FORMATS):
            return named.sha256
        return arrival.picture.sha256 if arrival.picture else None

    def _keep_files(self, arrivals: Sequence[IncomingMeme]) -> None:
        pictures: list[dict[str, Any]] = []
        parts: list[dict[str, Any]] = []
        for arrival in arrivals:
            if (info := arrival.picture) and self._picture_of(arrival) != info.sha256:
                arrival.record.picture = None
            elif info and self._is_new(info):
                pictures += map(vars, [info, *filter(self._is_new, arrival.parts)])
                parts += (
                    {"album_sha256": info.sha256, "position": position, "picture_sha256": part.sha256}
                    for position, part in enumerate(arrival.parts)
                )
        self._kept += arrivals
        if pictures:
            self.db.connection().execute(_NEW_PICTURES, pictures)
        if parts:
            self.db.connection().execute(insert(AlbumPart), parts)

    def _is_new(self, picture: PictureInfo) -> bool:
        """True only once for each."""
        is_new = picture.sha256 not in self._known and picture.sha256 not in self._added
        self._added.add(picture.sha256)
        return is_new

    def _merge(self, arrival: IncomingMeme, meme: Meme, splits: list[str]) -> dict[str, list[str]]:
        """Apply what the row adds, and return the names of it."""
        record = arrival.record
        offered = self._content(arrival)
        origin = offered.pop("caption_origin")
        differing = {name: value for name, value in offered.items() if value not in (None, "", getattr(meme, name))}
        if "caption" in differing and meme.caption_origin is CaptionOrigin.EDITED and self._was_caption(meme, record):
            del differing["caption"]  # A person has since corrected this very caption.
        if self.update and record.has_no_post and meme.post:
            differing["post"] = ""
        conflicts = [name for name in differing if not _lacks(meme, name)]
        extras = {name: value for name, value in record.extras.items() if name not in meme.extras}
        if conflicts and not self.update:
            what = " and ".join(_IN_WORDS.get(name, name) for name in conflicts)
            arrival.outcome, arrival.cause = ImportOutcome.CONFLICT, f"The stored meme {meme.id} has another {what}."
            return {}
        # A caption is the print of its picture, and goes with it. One that was only read is read anew.
        replaced = "picture_sha256" in conflicts
        if (
            replaced
            and offered["caption"] != meme.caption
            and (origin is CaptionOrigin.GIVEN or not _lacks(meme, "caption"))
        ):
            differing["caption"] = offered["caption"]

        gave = {
            "fields": list(differing),
            "extras": list(extras),
            "splits": [name for name in record.splits if name not in splits],
        }
        if differing.keys() & {"picture_sha256", "regions_sha256"} or offered["picture_sha256"] == meme.picture_sha256:
            self._keep_files([arrival])  # The same picture again also mends a lost file.
        to_be_read = "picture_sha256" in differing and origin is CaptionOrigin.PENDING and _lacks(meme, "caption")
        if "caption" in differing or replaced or to_be_read:
            differing["caption_origin"] = origin
        if "picture_sha256" in differing:
            meme.picture_name = record.picture_name
        if differing:
            content.revise(self.db, meme, self.user.key, batch_key=self.batch_key, **differing)

        if self.update:
            extras |= {
                name: value
                for name, value in record.extras.items()
                if as_text(value) != as_text(meme.extras.get(name)) and not _may_be_a_pseudonym(record, name)
            }
        if extras:
            meme.extras = meme.extras | extras
        context = _context(record)
        for name in FILLED_IN:
            stored = getattr(meme, name)
            may_replace = self.update and not _may_be_a_pseudonym(record, name)
            if context[name] not in (None, stored) and (may_replace or stored is None):
                gave["fields"].append(name if stored is None else f"other {name}")
                setattr(meme, name, context[name])
        gave["reasons"], reasons_in_all = self._add_reasons(meme, record)
        if (reports := max(record.reports, reasons_in_all)) > meme.reports:
            gave["fields"].append("reports" if meme.reports == 0 else "more reports")
            meme.reports = reports
            flags.reflag(self.db, meme, versions.active(self.db))
        self.db.add_all(MemeSplit(meme_key=meme.key, name=name) for name in gave["splits"])
        splits += gave["splits"]
        arrival.outcome = ImportOutcome.CHANGED if extras or any(gave.values()) else ImportOutcome.UNCHANGED
        return {part: names for part, names in gave.items() if names}

    def _add_reasons(self, meme: Meme, record: MemeRecord) -> tuple[list[str], int]:
        """The new ones by their positions, as a batch's record holds no content, and how many there are in all."""
        if not record.report_reasons:
            return [], 0
        its_own = select(ReportReason.reason, ReportReason.position).where(ReportReason.meme_key == meme.key)
        stored = dict(self.db.execute(its_own).all())
        new = [reason for reason in record.report_reasons if reason not in stored]
        if rows := _reason_rows(meme.key, new, first=max(stored.values(), default=-1) + 1):
            self.db.connection().execute(insert(ReportReason), rows)
        return [str(row["position"]) for row in rows], len(stored) + len(new)

    def _was_caption(self, meme: Meme, record: MemeRecord) -> bool:
        return bool(
            self.db.scalar(select(exists().where(Revision.meme_key == meme.key, Revision.caption == record.caption)))
        )

    def _note(self, arrival: IncomingMeme, meme: Meme, items: dict[int, BatchItem], gave: dict[str, list[str]]) -> None:
        if self.batch_key in (None, meme.batch_key):
            return
        if meme.key not in items:
            items[meme.key] = BatchItem(batch_key=self.batch_key, meme_key=meme.key, whole=not arrival.only_describes)
            self.db.add(items[meme.key])
        earlier = items[meme.key].gave or {}
        items[meme.key].gave = earlier | {part: earlier.get(part, []) + names for part, names in gave.items()} or None

    def _bring_back(self, arrival: IncomingMeme, meme: Meme) -> None:
        """A withdrawn batch's meme returns as the new row describes it, with its decisions."""
        batch = self.db.get(Batch, meme.batch_key) if meme.batch_key else None
        if meme.removed is Removal.ERASED or not (batch and batch.withdrawn_at) or arrival.only_describes:
            arrival.reject(f"The meme {meme.id} was {meme.removed}, and is not stored again.")
            return
        self._keep_files([arrival])
        meme.batch_key = self.batch_key
        visibility.bring_back(self.db, self.user, meme)
        for name, value in _context(arrival.record).items():
            setattr(meme, name, value)
        self.db.execute(delete(ReportReason).where(ReportReason.meme_key == meme.key))
        self._add_reasons(meme, arrival.record)
        flags.reflag(self.db, meme, versions.active(self.db))
        offered = self._content(arrival)
        if meme.caption_origin is CaptionOrigin.EDITED and (
            arrival.record.caption is None or self._was_caption(meme, arrival.record)
        ):
            del offered["caption"], offered["caption_origin"]
        content.revise(self.db, meme, self.user.key, batch_key=self.batch_key, **offered)
        self.db.execute(delete(MemeSplit).where(MemeSplit.meme_key == meme.key))
        self.db.add_all(MemeSplit(meme_key=meme.key, name=name) for name in arrival.record.splits)
        self.db.flush()


def _among(source: str, arrivals: Sequence[IncomingMeme]) -> tuple[Any, ...]:
    return Meme.source == source, Meme.id.in_([arrival.record.id for arrival in arrivals])


def _may_be_a_pseudonym(record: MemeRecord, column: str) -> bool:
    """Importing one of our own exports must not replace an author's name."""
    return record.source is not None and names_an_author(column, record.extras.get(column), record.author)


def _reason_rows(meme_key: int | None, reasons: Sequence[str], *, first: int = 0) -> list[dict[str, Any]]:
    return [
        {"meme_key": meme_key, "position": position, "reason": reason, "kind": reason_kind(reason)}
        for position, reason in zip(range(first, limits.REPORT_REASONS), reasons, strict=False)
    ]


def _context(record: MemeRecord) -> dict[str, Any]:
    time = record.posted_at
    return {
        "picture_name": record.picture_name,
        "link": record.link,
        "author": record.author.strip() or None,
        "posted_at": time and time.replace(tzinfo=time.tzinfo or UTC),
        "reports": record.reports,
        "extras": record.extras,
    }


def _lacks(meme: Meme, name: str) -> bool:
    if name == "caption" and meme.caption_origin is not CaptionOrigin.GIVEN:
        return meme.caption_origin is not CaptionOrigin.EDITED  # One that was only read from the picture gives way.
    return getattr(meme, name) in (None, "")
