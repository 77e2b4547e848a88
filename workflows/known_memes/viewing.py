"""What a card says of a meme that is a copy of a known one, or is on a hash list."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import finding
from memeaudit.db.tables.known_memes import HashList
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision
from memeaudit.workflows import memes
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules.known_memes import KNOWN


@dataclass(frozen=True)
class EarlierVerdict:
    meme: MemeView | None
    """None if it is in quarantine or withdrawn."""
    at: datetime
    ruling: bool
    categories: list[str]


@dataclass(frozen=True)
class KnownMatch:
    earlier: EarlierVerdict | None
    hash_list: str | None


def for_cards(db: Session, user: Person, leased: Sequence[Meme]) -> dict[int, KnownMatch]:
    """By the key of each meme that has a match. The worker may be a moment behind an undo, so it is checked here."""
    if not (matched := [meme for meme in leased if meme.known_meme_key or meme.hash_list_key]):
        return {}
    with_verdicts = select(Meme, Decision).join(Decision, Decision.key == Meme.label_decision_key)
    wanted = Meme.key.in_([meme.known_meme_key for meme in matched if meme.known_meme_key])
    originals = db.execute(with_verdicts.where(wanted, finding.tested(KNOWN))).all()
    shown = [meme for meme, _ in originals if not (meme.removed or meme.quarantined)]
    views = {view.key: view for view in memes.views(db, user, shown)}
    verdicts: dict[int | None, EarlierVerdict] = {
        meme.key: EarlierVerdict(views.get(meme.key), made.created_at, made.ruling, [*made.groups, *made.attacks])
        for meme, made in originals
    }
    names: dict[int | None, str] = dict(db.execute(select(HashList.key, HashList.name)).all())
    found = {meme.key: KnownMatch(verdicts.get(meme.known_meme_key), names.get(meme.hash_list_key)) for meme in matched}
    return {key: match for key, match in found.items() if match.earlier or match.hash_list}
