"""What a person asked to export, and the one consistent view from which it is read."""

import hashlib
import hmac
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, and_, exists, func, select, true
from sqlalchemy.orm import InstrumentedAttribute, Session

from memeaudit.db import decisions, settings
from memeaudit.db.memes import MemeFilter, visible
from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.people import User
from memeaudit.db.tables.review import Decision
from memeaudit.db.tables.versions import Version
from memeaudit.workflows.datasets.snapshots import CURRENT, label_view
from memeaudit.workflows.errors import NotFound
from memeaudit.workflows.models import versions
from memeaudit.workflows.progress import OnProgress
from memeaudit.workflows.workspace import Workspace

_ROWS_AT_ONCE = 500
_PSEUDONYMS = "pseudonyms"


@dataclass(frozen=True)
class ExportOptions:
    """An empty field lets everything through. Dates are days in UTC, and both ends count."""

    sources: Sequence[str] = ()
    splits: Sequence[str] = ()
    since: date | None = None
    until: date | None = None
    person: str | None = None
    labels: str = CURRENT
    snapshot: str | None = None
    version: str | None = None
    real_names: bool = False
    with_undone: bool = False
    meanings: Sequence[str] = ()

    @property
    def filter(self) -> MemeFilter:
        return MemeFilter(sources=tuple(self.sources), splits=tuple(self.splits))


def pseudonym_secret(workspace: Workspace) -> bytes:
    """It stays in the workspace, so a pseudonym is the same in every export and cannot be worked out from a name."""
    with workspace.write() as db:
        if not (stored := settings.get(db, _PSEUDONYMS)):
            settings.put(db, _PSEUDONYMS, stored := {"secret": secrets.token_hex(16)})
    return bytes.fromhex(stored["secret"])


def timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")


@dataclass
class ExportScope:
    workspace: Workspace
    db: Session
    selection: ExportOptions
    secret: bytes
    on_progress: OnProgress
    notices: list[str] = field(default_factory=list)

    @cached_property
    def view(self) -> LabelView:
        return label_view(self.db, self.selection.labels, self.selection.snapshot)

    @cached_property
    def version(self) -> Version:
        return versions.named(self.db, self.selection.version)

    @property
    def labels_in_words(self) -> str:
        snapshot = self.selection.snapshot
        return f"the labels of the snapshot {snapshot}" if snapshot else f"the {self.selection.labels} labels"

    @cached_property
    def about_memes(self) -> ColumnElement[bool]:
        """The memes that the export may speak of."""
        return and_(visible(), self.sources_and_splits, self.view.includes)

    @property
    def sources_and_splits(self) -> ColumnElement[bool]:
        return self.selection.filter.condition()

    @cached_property
    def memes(self) -> ColumnElement[bool]:
        """For an export with one row a meme: those that came within the dates, and that the person decided."""
        decided = exists().where(Decision.meme_key == Meme.key, self.by(Decision.user_key), decisions.live())
        return and_(self.about_memes, self.within(Meme.created_at), decided if self.selection.person else true())

    def within(self, moment: InstrumentedAttribute[datetime]) -> ColumnElement[bool]:
        since, until = self.selection.since or date.min, self.selection.until or date.max
        return moment.between(datetime.combine(since, time.min, UTC), datetime.combine(until, time.max, UTC))

    def by(self, user_key: InstrumentedAttribute[Any]) -> ColumnElement[bool]:
        if not self.selection.person:
            return true()
        for key, name in self._names.items():
            if name.casefold() == self.selection.person.casefold():
                return user_key == key
        raise NotFound(f"There is no account named {self.selection.person!r}.")

    def person(self, user_key: int | None) -> str | None:
        if user_key is None:
            return None
        if self.selection.real_names:
            return self._names[user_key]
        return "person-" + hmac.new(self.secret, str(user_key).encode(), hashlib.sha256).hexdigest()[:8]

    def author(self, source: str, name: str) -> str:
        """The same name in another source is another author."""
        if self.selection.real_names:
            return name
        return "author-" + hmac.new(self.secret, f"author\0{source}\0{name}".encode(), hashlib.sha256).hexdigest()[:16]

    def count(self, query: Select[*tuple[Any, ...]]) -> int:
        return self.db.scalars(select(func.count()).select_from(query.order_by(None).subquery())).one()

    def chunks(
        self, query: Select[*tuple[Any, ...]], stage: str = "Exporting"
    ) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
        """Stream a query's rows, showing progress."""
        done, total = 0, self.count(query)
        for chunk in self.db.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)).partitions():
            self.on_progress(stage, done, total)
            yield chunk
            done += len(chunk)
        self.on_progress(stage, done, total)

    def rows(self, query: Select[*tuple[Any, ...]]) -> Iterator[Row[*tuple[Any, ...]]]:
        return (row for chunk in self.chunks(query) for row in chunk)

    @cached_property
    def _names(self) -> dict[int, str]:
        return {user.key: user.name for user in self.db.scalars(select(User))}
