"""What labels mean. A data set may label offence or harm, while a team's decisions are about hate."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from memeaudit.db.tables.memes import Meme, Source
from memeaudit.formats.datasets.columns import HATE
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.workspace import Workspace


@dataclass(frozen=True)
class MeaningChoice:
    """`available` counts the labels that could serve each meaning, and `used` names those that count."""

    available: Mapping[str, int]
    used: tuple[str, ...]
    is_needed: bool
    """Whether no one meaning covers all the labels."""

    @property
    def question(self) -> str | None:
        """What a person has yet to say."""
        if self.used or not self.is_needed:
            return None
        counts = ", ".join(f"{meaning} ({count:,})" for meaning, count in self.available.items())
        return (
            f"These labels mean different things: {counts}. Choose one meaning, or several to mix them "
            "(in a terminal, with --meaning)."
        )


@cache  # Many memes then share one tuple.
def meanings_of(source_meaning: str, *, decided: bool, has_imported_label: bool) -> tuple[str, ...]:
    """A decision means hate. On a data set's labelled meme it also corrects that data set, and so serves both."""
    if not decided:
        return (source_meaning,)
    return (source_meaning, HATE) if has_imported_label and source_meaning != HATE else (HATE,)


def choose_meanings(labels: Iterable[tuple[str, ...]], asked: Collection[str]) -> MeaningChoice:
    """`labels` holds the result of `meanings_of` for each label."""
    kinds = Counter(labels)
    names = sorted({meaning for kind in kinds for meaning in kind}, key=lambda meaning: (meaning != HATE, meaning))
    available = {name: sum(count for kind, count in kinds.items() if name in kind) for name in names}
    shared = [name for name in names if available[name] == kinds.total()]
    return MeaningChoice(available, tuple(dict.fromkeys(asked)) or tuple(shared[:1]), bool(names) and not shared)


def meanings_by_source(db: Session) -> dict[str, str]:
    return dict(db.execute(select(Source.name, Source.label_meaning)).all())


def known_meanings(db: Session) -> list[str]:
    return sorted({HATE, *db.scalars(select(Source.label_meaning))})


def list_meanings(workspace: Workspace) -> list[str]:
    with workspace.read() as db:
        return known_meanings(db)


def checked_meanings(db: Session, asked: Collection[str]) -> list[str]:
    known = known_meanings(db)
    names = [name.strip().lower() for name in asked]
    if unknown := next((name for name in names if name not in known), None):
        raise UserError(f'No labels here mean "{unknown}". The meanings are: {", ".join(known)}.')
    return names


def has_imported_labels(db: Session, source: str) -> bool:
    labelled = exists().where(Meme.source == source, Meme.imported_label.is_not(None), Meme.removed.is_(None))
    return bool(db.scalar(select(labelled)))
