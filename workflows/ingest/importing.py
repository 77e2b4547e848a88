"""Importing a manifest, a data set's folder, a folder of pictures or a zip as one recorded batch."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.bulk import widen_cache
from memeaudit.db.tables.memes import Batch, Meme, Source
from memeaudit.formats.datasets import Dataset, DatasetRow, IdKind, TableOptions, open_dataset
from memeaudit.formats.datasets.columns import parse_meaning, parse_splits
from memeaudit.formats.datasets.refused_rows import RefusedRows, RowOrigin
from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import is_picture_name
from memeaudit.formats.limits import MEGABYTE
from memeaudit.formats.regions import RegionFolder
from memeaudit.formats.tables.rows import printable
from memeaudit.formats.tables.writing import check_table_name
from memeaudit.workflows.datasets.meanings import has_imported_labels
from memeaudit.workflows.ingest.kept_files import find_files, keep_files
from memeaudit.workflows.ingest.known_sources import source_holding
from memeaudit.workflows.ingest.pairs import store_pair
from memeaudit.workflows.ingest.picture_matching import match_by_picture
from memeaudit.workflows.ingest.report import PROBLEMS_KEPT, ImportReport, Problem
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.pipeline import runner
from memeaudit.workflows.pipeline.storing import ImportOutcome, IncomingMeme, MemeWriter, add_source, save_new_files
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.rules.identity import source_name
from memeaudit.workflows.workspace import Workspace

# Each chunk is one transaction, which holds the write lock for a fraction of a second.
_CHUNK_ROWS = 5_000
_CHUNK_BYTES = 32 * MEGABYTE

Chunk = list[tuple[DatasetRow, IncomingMeme | None]]


def import_path(
    workspace: Workspace,
    user: Person,
    path: Path,
    *,
    source: str | None = None,
    split: str | None = None,
    features: Path | None = None,
    table: TableOptions | None = None,
    update: bool = False,
    measure_only: bool = False,
    label_meaning: str | None = None,
    loose: bool = False,
    dry_run: bool = False,
    read_captions: bool = True,
    title: str | None = None,
    rejected_file: Path | None = None,
    on_problem: Callable[[Problem], None] | None = None,
    on_progress: OnProgress | None = None,
) -> ImportReport:
    """Store the good rows and report the others. Running it again adds nothing, and finishes a run that was stopped.

    `split` replaces the splits that the files give. `update` stores conflicts as revisions. Without `read_captions`,
    missing captions are left to the worker. `label_meaning` overrules the layout's. `loose` says
    that the pictures were picked one by one, so that a name tells nothing. `title` names the batch.
    """
    require(user, Permission.IMPORT)
    if rejected_file:
        check_table_name(rejected_file)
    on_progress = on_progress or silent
    on_progress("Looking at the files", 0, 0)
    table = table or TableOptions()
    opening = open_dataset(path, table, find_files=partial(find_files, workspace, user))
    with opening as dataset, closing(RefusedRows()) as refused_rows:
        name = source_name(printable(dataset.name) if source is None else source)
        report = ImportReport(
            name, dataset.layout, dataset.roles, dry_run, notices=list(map(printable, dataset.notices))
        )
        report.chosen = {"columns": dict(table.columns), "labels": dict(table.labels), "split": split}
        run = _Run(
            workspace,
            user,
            report,
            refused_rows,
            title=printable(title or path.resolve().name),
            keeps_sources=source is None,
            split=split,
            loose=not update and (loose or (path.is_file() and is_picture_name(path.name))),
            regions=RegionFolder(features) if features else None,
            update=update,
            measure_only=measure_only,
            label_meaning=parse_meaning(label_meaning),
            on_problem=on_problem,
        )
        sources = run.store_memes(dataset, on_progress)
        if read_captions and not dry_run:
            report.captions_read = runner.read_captions(workspace, Meme.source.in_(sources), on_progress)
        run.store_pairs(dataset)
        report.notices += map(printable, dataset.closing_notices())
        run.finish()
        if rejected_file:
            refused_rows.save(rejected_file)
            if report.problems:
                keep_files(workspace, user, run.token, path)
                if features:
                    keep_files(workspace, user, run.features_token, features)
    return report


@dataclass
class _Run:
    workspace: Workspace
    user: Person
    report: ImportReport
    refused_rows: RefusedRows
    title: str
    keeps_sources: bool
    split: str | None
    loose: bool
    regions: RegionFolder | None
    update: bool
    measure_only: bool
    label_meaning: str | None
    on_problem: Callable[[Problem], None] | None
    without_picture: int = 0
    without_regions: int = 0
    renamed: int = 0
    outranked: int = 0
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    features_token: str = field(default_factory=lambda: uuid.uuid4().hex)
    _earlier_regions: dict[str, RegionFolder] = field(default_factory=dict)

    def store_memes(self, dataset: Dataset, on_progress: OnProgress) -> set[str]:
        """Returns the sources that the memes went to."""
        stage, total = "Checking memes" if self.report.dry_run else "Importing memes", dataset.count()
        sources: set[str] = set()
        chunk: Chunk = []
        size = 0
        for done, entry in enumerate(dataset.entries()):
            if done % 20 == 0:
                on_progress(stage, done, total)
            arrival = self._arrival(entry)
            chunk.append((entry, arrival))
            size += len(arrival.record.picture or b"") + len(arrival.regions or b"") if arrival else 0
            if len(chunk) == _CHUNK_ROWS or size > _CHUNK_BYTES:
                sources |= self._store(chunk)
                chunk, size = [], 0
        sources |= self._store(chunk)
        on_progress(stage, total, total)
        return sources

    def store_pairs(self, dataset: Dataset) -> None:
        if self.report.dry_run and self.report.new:
            return  # Their memes are not there to check them against.
        for entry in dataset.pairs():
            source = entry.origin.source if self.keeps_sources else self.report.source
            try:
                if entry.problem:
                    raise InputError(entry.problem)
                with self.workspace.write() as db:
                    self.report.pairs += store_pair(
                        self.workspace, db, self.user, entry.cells, source, default=self.report.source
                    )
                    if self.report.dry_run:
                        db.rollback()
            except InputError as error:
                self.report.rejected += 1
                self._tell(entry, str(error))

    def finish(self) -> None:
        counts = {
            "Memes with no picture, as it did not come with the file: {:,}. "
            "They gain it when the pictures are imported into the same source.": self.without_picture,
            "Memes with no file among the region features: {:,}.": self.without_regions,
            "New memes whose id another picture had, and which got a longer one: {:,}.": self.renamed,
            "Imported labels that do not count, as people here have decided otherwise: {:,}. "
            "To change such a label, review the meme again.": self.outranked,
        }
        self.report.notices += [words.format(count) for words, count in counts.items() if count]
        if self.report.batch:
            with self.workspace.write() as db:
                db.get_one(Batch, self.report.batch).report = self.report.counts() | {"finished": True}

    def _arrival(self, entry: DatasetRow) -> IncomingMeme | None:
        if (record := entry.record) is None:
            return None
        origin = entry.origin
        if split := self.split or origin.split:
            record.splits = parse_splits(split) or record.splits
        record.measure_only |= self.measure_only or origin.measure_only
        try:
            own_source = origin.source or record.source if self.keeps_sources else None
            record.label_meaning = parse_meaning(origin.label_meaning) if origin.label_meaning else record.label_meaning
            arrival = IncomingMeme.of(source_name(own_source) if own_source else self.report.source, record)
            arrival.only_describes, arrival.label_meaning = entry.only_describes, self.label_meaning
            folder = self._regions_for(origin)
            if folder and (regions := folder.find(record.id, record.picture_name)):
                arrival.regions = regions.to_safetensors()
            # The authors' checkpoints need only the regions.
            if entry.missing_picture and entry.needs_its_picture and not arrival.regions:
                entry.problem = entry.missing_picture
                return None
        except InputError as error:
            names_picture = entry.file and record.picture_name and record.picture is not None
            entry.problem = f"{error} ({record.picture_name})" if names_picture else str(error)
            return None
        self.without_regions += folder is not None and arrival.regions is None
        return arrival

    def _store(self, chunk: Chunk) -> set[str]:
        arrivals = [arrival for _, arrival in chunk if arrival]
        report = self.report
        if not report.dry_run:
            save_new_files(self.workspace, arrivals)
        with self.workspace.write() as db:
            widen_cache(db)
            if arrivals and not report.sources:
                report.source = arrivals[0].source
                self._look_for_doubles(db, chunk)
            kinds = [(self._id_kind(entry), arrival) for entry, arrival in chunk if arrival]
            self.renamed += match_by_picture(db, kinds, report.batch)
            if arrivals and report.batch is None and not report.dry_run:
                add_source(db, report.source)
                db.add(batch := Batch(source=report.source, name=self.title, user_key=self.user.key))
                db.flush()
                report.batch = batch.key
                log.record(db, self.user.key, "batch.imported", batch=batch.key)
            self._write(db, chunk)
            if unfound := [arrival.key for entry, arrival in chunk if arrival and entry.missing_picture]:
                bare = select(func.count()).where(Meme.key.in_(unfound), Meme.picture_sha256.is_(None))
                self.without_picture += db.scalars(bare).one()
            for name in {arrival.source for arrival in arrivals if arrival.key}:
                report.label_meanings[name] = db.get_one(Source, name).label_meaning
            refused = list(self._count(chunk))
            if report.dry_run:
                db.rollback()
            elif report.batch:
                db.get_one(Batch, report.batch).report = report.counts()
        for entry, cause, rejected in refused:
            self._tell(entry, cause, rejected=rejected)
        return {arrival.source for arrival in arrivals}

    def _write(self, db: Session, chunk: Chunk) -> None:
        report = self.report
        by_update: dict[bool, list[IncomingMeme]] = {}
        for entry, arrival in chunk:
            if arrival and arrival.outcome is not ImportOutcome.REJECTED:
                by_update.setdefault(self.update or entry.origin.update, []).append(arrival)
        if self.label_meaning:
            for name in {each.source for some in by_update.values() for each in some} - report.label_meanings.keys():
                if has_imported_labels(db, name):
                    report.replaced_meanings.setdefault(name, db.get_one(Source, name).label_meaning)
        for update, arrivals in by_update.items():
            MemeWriter(self.workspace, db, self.user, report.batch, update, not report.dry_run).store(arrivals)

    def _regions_for(self, origin: RowOrigin) -> RegionFolder | None:
        if self.regions or not origin.features:
            return self.regions
        if origin.features not in self._earlier_regions:
            if not (folder := find_files(self.workspace, self.user, origin.features)):
                raise InputError(
                    "The region features that the row first came with are no longer at hand. Name them with --features."
                )
            self._earlier_regions[origin.features] = RegionFolder(folder)
        return self._earlier_regions[origin.features]

    def _id_kind(self, entry: DatasetRow) -> IdKind:
        return IdKind.ARBITRARY if self.loose and not entry.file else entry.id_kind

    def _look_for_doubles(self, db: Session, chunk: Chunk) -> None:
        """A mended file under a new name would store its memes again, with nobody having chosen that."""
        if self.keeps_sources and db.get(Source, self.report.source) is None:
            rows = (
                entry for entry, arrival in chunk if arrival and not (entry.names_its_source or entry.origin.source)
            )
            known = source_holding(db, (entry.record for entry in rows if entry.record))
            if known and known.is_sure:
                self.report.notices.append(
                    f"The source {known.name} already holds some of these memes under the same ids. If this is a newer "
                    f"form of the same files, withdraw this import and choose {known.name} as the source."
                )

    def _count(self, chunk: Chunk) -> Iterator[tuple[DatasetRow, str, bool]]:
        """Count the rows, and give those to tell of, with the cause and whether they were rejected."""
        report = self.report
        for entry, arrival in chunk:
            if arrival is None or (arrival.outcome is ImportOutcome.REJECTED and not entry.repeats):
                report.rejected += 1
                yield entry, arrival.cause if arrival else entry.problem or "", True
                continue
            for name in arrival.record.splits:
                report.splits[name] = report.splits.get(name, 0) + 1
            if entry.repeats:
                report.repeated += 1
                continue
            report.count(arrival.outcome)
            report.sources[arrival.source] = report.sources.get(arrival.source, 0) + 1
            self.outranked += arrival.outranked
            report.hateful += arrival.record.label == 1
            report.not_hateful += arrival.record.label == 0
            report.unlabelled += arrival.record.label is None
            if arrival.outcome is ImportOutcome.CONFLICT:
                yield entry, arrival.cause, False

    def _tell(self, entry: DatasetRow, cause: str, *, rejected: bool = True) -> None:
        problem = Problem(printable(entry.file), printable(entry.place), printable(cause), rejected)
        self.refused_rows.add(
            entry.given, self._origin(entry), file=problem.file, place=problem.place, cause=problem.cause
        )
        if len(self.report.problems) < PROBLEMS_KEPT:
            self.report.problems.append(problem)
        if self.on_problem:
            self.on_problem(problem)

    def _origin(self, entry: DatasetRow) -> RowOrigin:
        """How the row was being imported, for when it is handed back."""
        first, table = entry.origin, entry.table
        own_source = first.source or (None if entry.names_its_source else self.report.source)
        origin = replace(
            first,
            source=own_source if self.keeps_sources else self.report.source,
            split=self.split or first.split,
            label_meaning=self.label_meaning or first.label_meaning,
            measure_only=self.measure_only or first.measure_only,
            update=self.update or first.update,
            files=(self.token, *first.files),
            features=self.features_token if self.regions else first.features,
        )
        if table is None:
            return origin
        return replace(
            origin,
            file=printable(table.first_name),
            columns=dict(table.options.columns),
            labels=dict(table.options.labels),
            pictures_named_by_id=table.pictures_named_by_id,
            ids_are_paths=table.ids_are_paths,
        )
