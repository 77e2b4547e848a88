"""Files that a person uploads: kept aside, looked at, and then imported by the worker."""

import itertools
import posixpath
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from memeaudit.formats.datasets import DatasetRow, TableOptions, open_dataset
from memeaudit.formats.datasets.columns import label_word, parse_label
from memeaudit.formats.datasets.dataset import UnrecognisedColumnsError
from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import is_picture_name, stem_of, suffix_of
from memeaudit.formats.pictures import data_uri, preview
from memeaudit.formats.tables.rows import printable
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.ingest import kept_files
from memeaudit.workflows.ingest.importing import import_path
from memeaudit.workflows.ingest.known_sources import KnownSource, find_known_source
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules.identity import source_name
from memeaudit.workflows.workspace import Workspace

REJECTED_FILE = "rejected-rows.csv"
PREVIEW_ROWS = 20
_LOOSE_PICTURES = "uploads"
_ROWS_FOR_LABELS = 5_000
_LABEL_VALUES = 12
_JOBS_SEARCHED = 200


@dataclass(frozen=True)
class Upload:
    token: str
    title: str
    entry: str
    """What is imported, as a path inside the upload."""
    is_loose: bool = False
    """Pictures with neither a table nor a folder."""


@dataclass(frozen=True)
class PreviewRow:
    place: str
    thumbnail: str | None = None
    """As a data URI."""
    id: str = ""
    caption: str | None = ""
    label: int | None = None
    splits: tuple[str, ...] = ()
    problem: str | None = None
    only_describes: bool = False
    post: str = ""
    author: str = ""
    posted_at: datetime | None = None
    report_reasons: tuple[str, ...] = ()


@dataclass
class Preview:
    columns: list[str]
    source: str | None = None
    """Where the memes go unless a person says otherwise. None if the rows name their own sources."""
    layout: str = ""
    total: int = 0
    roles: dict[str, str] = field(default_factory=dict)
    labels: dict[str, int | None] = field(default_factory=dict)
    """What the commonest values of the label column are taken to mean."""
    unknown_labels: list[str] = field(default_factory=list)
    rows: list[PreviewRow] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    is_ready: bool = True
    has_table: bool = True
    label_meaning: str | None = None


def keep_upload(workspace: Workspace, user: Person, files: Iterable[tuple[str, IO[bytes]]]) -> Upload:
    """Save files under the names that the browser gave, which hold their folders if a folder was chosen."""
    require(user, Permission.IMPORT)
    forget_uploads(workspace, older_than_seconds=jobs.KEPT_FOR.total_seconds())
    named = [(_safe_name(name), file) for name, file in files]
    is_loose = all(is_picture_name(name) and "/" not in name for name, _ in named)
    named = _numbered(named) if is_loose else named
    names = [name for name, _ in named]
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f"Two of the files are named {name}. Upload their folder, or a zip of it.")
    zips = [name for name in names if suffix_of(name) == ".zip" and "/" not in name]
    if zips and len(names) > 1:
        raise UserError("Upload a zip on its own, with the table and the pictures inside it.")

    tops = {name.partition("/")[0] for name in names}
    tables = [name for name in names if not is_picture_name(name)]
    is_folder = len(tops) == 1 and "/" in names[0]
    # The folder's name becomes the source.
    folder = "" if is_folder else stem_of(tables[0]) if len(tables) == 1 else _LOOSE_PICTURES
    entry = tops.pop() if is_folder else posixpath.join(folder, names[0]) if len(names) == 1 else folder
    title = entry if is_folder else names[0] if len(names) == 1 else f"{len(names):,} files"
    upload = Upload(uuid.uuid4().hex, title, entry, is_loose)
    try:
        for name, file in named:
            path = _folder(workspace, user, upload) / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            file.seek(0)
            with path.open("wb") as target:
                shutil.copyfileobj(file, target)
    except OSError as error:
        discard_upload(workspace, user, upload)
        raise UserError(f"The upload cannot be saved: {error.strerror}.") from error
    return upload


def path_of(workspace: Workspace, user: Person, upload: Upload) -> Path:
    path = _folder(workspace, user, upload) / upload.entry
    if not path.exists():
        raise NotFound("The upload is no longer there. Choose the files again.")
    return path


def discard_upload(workspace: Workspace, user: Person, upload: Upload) -> None:
    """Unless rows of it were refused, which may yet come back for their pictures."""
    if not kept_files.is_kept(folder := _folder(workspace, user, upload)):
        shutil.rmtree(folder, ignore_errors=True)


def forget_uploads(workspace: Workspace, *, older_than_seconds: float = 0) -> None:
    """Drop old uploads, of memes or of checkpoints. Those with refused rows get longer, unless all are to go."""
    for folder in (*workspace.jobs.glob("upload-*"), *workspace.ensembles.glob("upload-*")):
        with suppress(FileNotFoundError):
            gets_longer = older_than_seconds and kept_files.is_kept(folder)
            limit = kept_files.KEPT_FOR.total_seconds() if gets_longer else older_than_seconds
            if time.time() - folder.stat().st_mtime >= limit:
                shutil.rmtree(folder, ignore_errors=True)


def known_source(workspace: Workspace, user: Person, upload: Upload, encoding: str | None) -> KnownSource | None:
    require(user, Permission.IMPORT)
    return find_known_source(workspace, path_of(workspace, user, upload), encoding)


def preview_upload(workspace: Workspace, user: Person, upload: Upload, table: TableOptions) -> Preview:
    """How the first rows would be read. Nothing is stored."""
    require(user, Permission.IMPORT)
    try:
        find_files = partial(kept_files.find_files, workspace, user)
        with open_dataset(path_of(workspace, user, upload), table, find_files=find_files) as dataset:
            seen = Preview(
                list(map(printable, dataset.columns)),
                None if dataset.names_its_sources else printable(dataset.name),
                dataset.layout,
                dataset.count(),
                dataset.roles,
            )
            seen.notices = list(map(printable, dataset.notices))
            seen.label_meaning = next(filter(None, (each.layout.label_meaning for each in dataset.tables)), None)
            seen.has_table = bool(dataset.columns)
            seen.rows = [_preview_row(entry) for entry in islice(dataset.entries(), PREVIEW_ROWS)]
            entries = islice(dataset.entries(with_pictures=False), _ROWS_FOR_LABELS)
            values = Counter(
                printable(label_word(entry.cells.get(dataset.roles.get("label", "")))) for entry in entries
            )
            for value in islice(filter(None, dict(values.most_common())), _LABEL_VALUES):
                try:
                    seen.labels[value] = parse_label(
                        value,
                        *(labels for each in dataset.tables for labels in (each.options.labels, each.layout.labels)),
                    )
                except InputError:
                    seen.unknown_labels.append(value)
            return seen
    except UnrecognisedColumnsError as error:
        return Preview(
            list(map(printable, error.columns)), roles=error.roles, notices=[printable(str(error))], is_ready=False
        )


def start_import(
    workspace: Workspace, user: Person, upload: Upload, table: TableOptions, *, source: str | None, **options: Any
) -> int:
    """Hand the upload to the worker, with `import_path`'s options. Returns the job's key."""
    require(user, Permission.IMPORT)
    title = f"{'Checking' if options.get('dry_run') else 'Importing'} {upload.title}"
    source = None if source is None else source_name(source)
    return jobs.submit(
        workspace,
        user,
        run_import,
        title=title,
        own_process=True,
        upload=asdict(upload),
        table=asdict(table),
        source=source,
        **options,
    )


def run_import(job: jobs.JobContext, upload: dict[str, Any], table: dict[str, Any], **options: Any) -> dict[str, Any]:
    kept = Upload(**upload)
    report = import_path(
        job.workspace,
        job.user,
        path_of(job.workspace, job.user, kept),
        table=TableOptions(**table),
        title=kept.title,
        loose=kept.is_loose,
        rejected_file=job.folder / REJECTED_FILE,
        on_progress=job.progress,
        **options,
    )
    if not report.dry_run:
        discard_upload(job.workspace, job.user, kept)
    return {"report": asdict(report), "file": REJECTED_FILE}


def job_of_batch(workspace: Workspace, user: Person, batch_key: int) -> jobs.Job | None:
    """The person's own job that made the batch, while it is kept."""
    recent = jobs.recent(workspace, run_import, of=user, limit=_JOBS_SEARCHED)
    return next((job for job in recent if job.result and job.result["report"]["batch"] == batch_key), None)


def _folder(workspace: Workspace, user: Person, upload: Upload) -> Path:
    return workspace.jobs / f"upload-{user.key}-{uuid.UUID(upload.token).hex}"


def _numbered(named: list[tuple[str, IO[bytes]]]) -> list[tuple[str, IO[bytes]]]:
    """Pasted and saved pictures are all called image.png. Names are compared as Windows and macOS would."""
    taken, numbered = set(), []
    for name, file in named:
        stem, suffix = posixpath.splitext(name)
        forms = chain([name], (f"{stem} ({number}){suffix}" for number in itertools.count(2)))
        free = next(form for form in forms if form.casefold() not in taken)
        taken.add(free.casefold())
        numbered.append((free, file))
    return numbered


def _safe_name(name: str) -> str:
    parts = [part for part in printable(name).replace("\\", "/").split("/") if part.strip(".")]
    return "/".join(part.replace(":", "-") for part in parts) or "file"


def _preview_row(entry: DatasetRow) -> PreviewRow:
    place = printable(entry.place or entry.file)
    if (record := entry.record) is None:
        return PreviewRow(place, problem=printable(entry.problem))
    thumbnail, entry.problem = None, entry.missing_picture if entry.needs_its_picture else None
    if record.picture is not None:
        try:
            thumbnail = data_uri(*preview(record.picture, longest=128))
        except InputError as error:
            entry.problem = str(error)
    caption = record.caption if record.picture else record.caption or ""
    return PreviewRow(
        place,
        thumbnail,
        record.id,
        caption,
        record.label,
        record.splits,
        entry.problem,
        entry.only_describes,
        post=record.post,
        author=record.author,
        posted_at=record.posted_at,
        report_reasons=record.report_reasons,
    )
