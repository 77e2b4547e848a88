"""Finding the source that already holds a file's memes, so that a mended file does not store them all again."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import Batch, Meme
from memeaudit.formats.datasets import MemeRecord, TableOptions, open_dataset
from memeaudit.formats.errors import InputError
from memeaudit.workflows.storage.store import hash_of
from memeaudit.workflows.workspace import Workspace

SAMPLE_ROWS = 100
_IMPORTS_RECALLED = 200
_MAPPINGS_TRIED = 5


@dataclass(frozen=True)
class KnownSource:
    name: str
    is_sure: bool
    """Whether it has some of the same memes under the same ids. Otherwise only pictures or ids recur."""
    table: TableOptions = field(default_factory=TableOptions)
    split: str | None = None


def source_holding(db: Session, records: Iterable[MemeRecord]) -> KnownSource | None:
    sample = {
        record.id: (record.caption, record.picture and hash_of(record.picture))
        for record in islice(records, SAMPLE_ROWS)
    }
    pictures = {sha256 for _, sha256 in sample.values() if sha256}
    stored = select(Meme.source, Meme.id, Meme.picture_sha256, Meme.caption).where(Meme.removed.is_(None))
    same: Counter[str] = Counter()
    alike = Counter(source for source, *_ in db.execute(stored.where(Meme.picture_sha256.in_(pictures))))
    for source, meme_id, picture, caption in db.execute(stored.where(Meme.id.in_(sample))):
        text, sha256 = sample[meme_id]
        if picture == sha256 if sha256 else text and caption == text:
            same[source] += 1
        elif not (meme_id.isdecimal() and (sha256 or text)):  # Most tables have a row 1.
            alike[source] += 1
    if same:
        return KnownSource(same.most_common(1)[0][0], is_sure=True)
    return next((KnownSource(name, False) for name, count in alike.most_common(1) if 2 * count >= len(sample)), None)


def find_known_source(workspace: Workspace, path: Path, encoding: str | None) -> KnownSource | None:
    """With the mapping and the split of its last import. An encoding is not recalled, as saving a file changes it."""
    with workspace.read() as db:
        newest = select(Batch.source, Batch.report).where(Batch.withdrawn_at.is_(None)).order_by(Batch.key.desc())
        imports = [(source, report) for source, report in db.execute(newest.limit(_IMPORTS_RECALLED))]
    chosen = [(source, report["chosen"]) for source, report in imports if any(report.get("chosen", {}).values())]
    last = dict(reversed(chosen))
    mappings = {source: TableOptions(each["columns"], each["labels"], encoding) for source, each in last.items()}
    plain = TableOptions(encoding=encoding)
    # Unmapped, the file may show neither ids nor content.
    earlier = {repr(mappings[source]): mappings[source] for source, _ in chosen if mappings[source] != plain}
    found = None
    for table in (plain, *islice(earlier.values(), _MAPPINGS_TRIED)):
        found = max(filter(None, (found, _look(workspace, path, table))), key=lambda each: each.is_sure, default=None)
        if found and found.is_sure:
            break
    if found is None or found.name not in last:
        return found and KnownSource(found.name, found.is_sure, plain)
    mapped = _look(workspace, path, mappings[found.name])
    if mapped is None or mapped.name != found.name:
        return KnownSource(found.name, found.is_sure, plain, last[found.name]["split"])
    return KnownSource(found.name, found.is_sure or mapped.is_sure, mappings[found.name], last[found.name]["split"])


def _look(workspace: Workspace, path: Path, table: TableOptions) -> KnownSource | None:
    with suppress(InputError), open_dataset(path, table) as dataset, workspace.read() as db:
        if not dataset.names_its_sources:
            return source_holding(db, (row.record for row in islice(dataset.entries(), SAMPLE_ROWS) if row.record))
    return None
