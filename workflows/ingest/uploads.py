"""Files that a person uploads: kept aside, looked at, and then imported by the worker."""

import posixpath
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any

from formats.datasets import Entry, TableOptions, open_dataset
from formats.datasets.columns import label_word, parse_label
from formats.datasets.dataset import UnrecognisedColumnsError
from formats.errors import InputError
from formats.folders import is_picture_name, stem_of, suffix_of
from formats.pictures import data_uri, preview
from formats.tables.rows import printable
from workflows.background import jobs
from workflows.errors import NotFound, Refusal
from workflows.ingest.importing import import_path
from workflows.ingest.storing import source_name
from workflows.permissions import Permission, Person, require
from workflows.workspace import Workspace

REJECTED_FILE = "rejected-rows.csv"
PREVIEW_ROWS = 20
_LOOSE_PICTURES = "uploads"
_ROWS_FOR_LABELS = 5_000
_LABEL_VALUES = 12


@dataclass(frozen=True)
class Upload:
    token: str
    title: str
    entry: str
    """What is imported, as a path inside the upload."""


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


@dataclass
class Preview:
    columns: list[str]
    source: str = ""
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


def keep_upload(workspace: Workspace, user: Person, files: Iterable[tuple[str, IO[bytes]]]) -> Upload:
    """Save files under the names that the browser gave, which hold their folders if a folder was chosen."""
    require(user, Permission.IMPORT)
    forget_uploads(workspace, older_than_seconds=jobs.KEPT_FOR.total_seconds())
    named = [(_safe_name(name), file) for name, file in files]
    names = [name for name, _ in named]
    for name, count in Counter(names).items():
        if count > 1:
            raise Refusal(f"Two of the files are named {name}. Upload their folder, or a zip of it.")
    zips = [name for name in names if suffix_of(name) == ".zip" and "/" not in name]
    if zips and len(names) > 1:
        raise Refusal("Upload a zip on its own, with the table and the pictures inside it.")

    tops = {name.partition("/")[0] for name in names}
    tables = [name for name in names if not is_picture_name(name)]
    is_folder = len(tops) == 1 and "/" in names[0]
    # The folder's name becomes the source.
    folder = "" if is_folder else stem_of(tables[0]) if len(tables) == 1 else _LOOSE_PICTURES
    entry = tops.pop() if is_folder else posixpath.join(folder, names[0]) if len(names) == 1 else folder
    title = entry if is_folder else names[0] if len(names) == 1 else f"{len(names):,} files"
    upload = Upload(uuid.uuid4().hex, title, entry)
    try:
        for name, file in named:
            path = _folder(workspace, user, upload) / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            file.seek(0)
            with path.open("wb") as target:
                shutil.copyfileobj(file, target)
    except OSError as error:
        discard_upload(workspace, user, upload)
        raise Refusal(f"The upload cannot be saved: {error.strerror}.") from error
    return upload


def path_of(workspace: Workspace, user: Person, upload: Upload) -> Path:
    path = _folder(workspace, user, upload) / upload.entry
    if not path.exists():
        raise NotFound("The upload is no longer there. Choose the files again.")
    return path


def discard_upload(workspace: Workspace, user: Person, upload: Upload) -> None:
    shutil.rmtree(_folder(workspace, user, upload), ignore_errors=True)


def forget_uploads(workspace: Workspace, *, older_than_seconds: float = 0) -> None:
    """Drop uploads that nobody went on to import."""
    for folder in workspace.jobs.glob("upload-*"):
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime >= older_than_seconds:
                shutil.rmtree(folder, ignore_errors=True)


def preview_upload(workspace: Workspace, user: Person, upload: Upload, table: TableOptions) -> Preview:
    """How the first rows would be read. Nothing is stored."""
    require(user, Permission.IMPORT)
    try:
        with open_dataset(path_of(workspace, user, upload), table) as dataset:
            seen = Preview(
                list(map(printable, dataset.columns)),
                printable(dataset.name),
                dataset.layout,
                dataset.count(),
                dataset.roles,
            )
            seen.notices = list(map(printable, dataset.notices))
            seen.has_table = any(each.name for each in dataset.tables)
            seen.rows = [_preview_row(entry) for entry in islice(dataset.entries(), PREVIEW_ROWS)]
            entries = islice(dataset.entries(with_pictures=False), _ROWS_FOR_LABELS)
            values = Counter(
                printable(label_word(entry.cells.get(dataset.roles.get("label", "")))) for entry in entries
            )
            for value in islice(filter(None, dict(values.most_common())), _LABEL_VALUES):
                try:
                    seen.labels[value] = parse_label(
                        value, table.labels, *(each.layout.labels for each in dataset.tables)
                    )
                except InputError:
                    seen.unknown_labels.append(value)
            return seen
    except UnrecognisedColumnsError as error:
        return Preview(list(map(printable, error.columns)), roles=error.roles, is_ready=False)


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


def run_import(job: jobs.JobContext, upload: dict[str, str], table: dict[str, Any], **options: Any) -> dict[str, Any]:
    kept = Upload(**upload)
    report = import_path(
        job.workspace,
        job.user,
        path_of(job.workspace, job.user, kept),
        table=TableOptions(**table),
        title=kept.title,
        rejected_file=job.folder / REJECTED_FILE,
        on_progress=job.progress,
        **options,
    )
    if not report.dry_run:
        discard_upload(job.workspace, job.user, kept)
    return {"report": asdict(report), "file": REJECTED_FILE}


def _folder(workspace: Workspace, user: Person, upload: Upload) -> Path:
    return workspace.jobs / f"upload-{user.key}-{uuid.UUID(upload.token).hex}"


def _safe_name(name: str) -> str:
    parts = [part for part in printable(name).replace("\\", "/").split("/") if part.strip(".")]
    return "/".join(part.replace(":", "-") for part in parts) or "file"


def _preview_row(entry: Entry) -> PreviewRow:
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
    return PreviewRow(place, thumbnail, record.id, caption, record.label, record.splits, entry.problem)
