"""Importing a manifest, a data set's folder, a folder of pictures or a zip as one recorded batch."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import func, select

from db import log
from db.bulk import widen_cache
from db.tables.memes import Batch, Meme
from formats.datasets import Dataset, Entry, TableOptions, open_dataset
from formats.datasets.columns import parse_splits
from formats.errors import InputError
from formats.limits import MEGABYTE
from formats.regions import RegionFolder
from formats.tables.rows import printable
from formats.tables.writing import check_table_name
from workflows.ingest.captions import read_missing_captions
from workflows.ingest.pairs import store_pair
from workflows.ingest.report import PROBLEMS_KEPT, ImportReport, Problem, ProblemRows
from workflows.ingest.storing import Arrival, Outcome, Storer, add_source, save_new_files, source_name
from workflows.permissions import Permission, Person, require
from workflows.progress import OnProgress, silent
from workflows.workspace import Workspace

# Each chunk is one transaction, which holds the write lock for a fraction of a second.
_CHUNK_ROWS = 5_000
_CHUNK_BYTES = 32 * MEGABYTE

Chunk = list[tuple[Entry, Arrival | None]]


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
    dry_run: bool = False,
    read_captions: bool = True,
    title: str | None = None,
    rejected_file: Path | None = None,
    on_problem: Callable[[Problem], None] | None = None,
    on_progress: OnProgress | None = None,
) -> ImportReport:
    """Store the good rows and report the others. Running it again adds nothing, and finishes a run that was stopped.

    `split` replaces the splits that the files give. `update` stores conflicts as revisions. Without `read_captions`,
    missing captions are left to the worker. `title` names the batch.
    """
    require(user, Permission.IMPORT)
    if rejected_file:
        check_table_name(rejected_file)
    on_progress = on_progress or silent
    on_progress("Looking at the files", 0, 0)
    with open_dataset(path, table) as dataset, closing(ProblemRows()) as problem_rows:
        name = source_name(printable(dataset.name) if source is None else source)
        report = ImportReport(
            name, dataset.layout, dataset.roles, dry_run, notices=list(map(printable, dataset.notices))
        )
        run = _Run(
            workspace,
            user,
            report,
            problem_rows,
            title=printable(title or path.resolve().name),
            keeps_sources=source is None,
            splits=parse_splits(split),
            regions=RegionFolder(features) if features else None,
            update=update,
            measure_only=measure_only,
            on_problem=on_problem,
        )
        sources = run.store_memes(dataset, on_progress)
        if read_captions and not dry_run:
            report.captions_read = read_missing_captions(workspace, sources, on_progress)
        run.store_pairs(dataset)
        run.finish()
        if rejected_file:
            problem_rows.save(rejected_file)
    return report


@dataclass
class _Run:
    workspace: Workspace
    user: Person
    report: ImportReport
    problem_rows: ProblemRows
    title: str
    keeps_sources: bool
    splits: tuple[str, ...]
    regions: RegionFolder | None
    update: bool
    measure_only: bool
    on_problem: Callable[[Problem], None] | None
    without_picture: int = 0
    without_regions: int = 0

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
        source = None if self.keeps_sources else self.report.source
        for entry in dataset.pairs():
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
        if self.without_picture:
            self.report.notices.append(
                f"Memes with no picture, as it did not come with the file: {self.without_picture:,}. "
                "They gain it when the pictures are imported into the same source."
            )
        if self.without_regions:
            self.report.notices.append(f"Memes with no file among the region features: {self.without_regions:,}.")
        if self.report.batch:
            with self.workspace.write() as db:
                db.get_one(Batch, self.report.batch).report = self.report.counts() | {"finished": True}

    def _arrival(self, entry: Entry) -> Arrival | None:
        if (record := entry.record) is None:
            return None
        record.splits = self.splits or record.splits
        record.measure_only |= self.measure_only
        try:
            source = source_name(record.source) if self.keeps_sources and record.source else self.report.source
            arrival = Arrival.of(source, record)
            arrival.only_describes = entry.only_describes
            if self.regions and (regions := self.regions.find(record.id, record.picture_name)):
                arrival.regions = regions.to_safetensors()
            # The authors' checkpoints need only the regions.
            if entry.missing_picture and entry.needs_its_picture and not arrival.regions:
                entry.problem = entry.missing_picture
                return None
        except InputError as error:
            names_picture = entry.file and record.picture_name and record.picture is not None
            entry.problem = f"{error} ({record.picture_name})" if names_picture else str(error)
            return None
        self.without_regions += self.regions is not None and arrival.regions is None
        return arrival

    def _store(self, chunk: Chunk) -> set[str]:
        arrivals = [arrival for _, arrival in chunk if arrival]
        report = self.report
        if not report.dry_run:
            save_new_files(self.workspace, arrivals)
        with self.workspace.write() as db:
            widen_cache(db)
            if arrivals and report.batch is None:
                report.source = arrivals[0].source
            if arrivals and report.batch is None and not report.dry_run:
                add_source(db, report.source)
                db.add(batch := Batch(source=report.source, name=self.title, user_key=self.user.key))
                db.flush()
                report.batch = batch.key
                log.record(db, self.user.key, "batch.imported", batch=batch.key)
            Storer(self.workspace, db, self.user, report.batch, self.update, keep_files=not report.dry_run).store(
                arrivals
            )
            if unfound := [arrival.key for entry, arrival in chunk if arrival and entry.missing_picture]:
                bare = select(func.count()).where(Meme.key.in_(unfound), Meme.picture_sha256.is_(None))
                self.without_picture += db.scalars(bare).one()
            refused = list(self._count(chunk))
            if report.dry_run:
                db.rollback()
            elif report.batch:
                db.get_one(Batch, report.batch).report = report.counts()
        for entry, cause, rejected in refused:
            self._tell(entry, cause, rejected=rejected)
        return {arrival.source for arrival in arrivals}

    def _count(self, chunk: Chunk) -> Iterator[tuple[Entry, str, bool]]:
        """Count the rows, and give those to tell of, with the cause and whether they were rejected."""
        report = self.report
        for entry, arrival in chunk:
            if arrival is None or (arrival.outcome is Outcome.REJECTED and not entry.repeats):
                report.rejected += 1
                yield entry, arrival.cause if arrival else entry.problem or "", True
                continue
            for name in arrival.record.splits:
                report.splits[name] = report.splits.get(name, 0) + 1
            if entry.repeats:
                report.repeated += 1
                continue
            report.count(arrival.outcome)
            report.hateful += arrival.record.label == 1
            report.not_hateful += arrival.record.label == 0
            report.unlabelled += arrival.record.label is None
            if arrival.outcome is Outcome.CONFLICT:
                yield entry, arrival.cause, False

    def _tell(self, entry: Entry, cause: str, *, rejected: bool = True) -> None:
        problem = Problem(printable(entry.file), printable(entry.place), printable(cause), rejected)
        self.problem_rows.add(entry, problem)
        if len(self.report.problems) < PROBLEMS_KEPT:
            self.report.problems.append(problem)
        if self.on_problem:
            self.on_problem(problem)
