"""The categories of hateful memes: those that moderators ticked, or those of an imported column."""

from collections import Counter, defaultdict
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import decisions
from memeaudit.db.memes import visible
from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision, Verdict
from memeaudit.db.tables.snapshots import Snapshot
from memeaudit.formats.datasets.columns import ATTACKS, GROUPS
from memeaudit.formats.tables.rows import as_text
from memeaudit.model.api.categories import MOST_CATEGORIES, learnable
from memeaudit.workflows.datasets.splits import for_measuring
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules.policy import LONGEST_CATEGORY
from memeaudit.workflows.workspace import Workspace

_NEWEST_SEARCHED = 20_000
_TICKED = {GROUPS: Decision.groups, ATTACKS: Decision.attacks}


def categories_by_meme(
    db: Session, view: LabelView, column: str, *, for_training: bool = False
) -> dict[int, tuple[str, ...]]:
    """For each hateful meme that has any. Decisions overrule the imported column, unless `view` is of that."""
    ticked = _ticked(db, view, column, for_training) if column in _TICKED and not view.imported else {}
    hateful = select(Meme.key, Meme.repost_key, Meme.extras).where(visible(), view.label == 1)
    return {
        key: names
        for key, repost_key, extras in db.execute(hateful)
        if (names := ticked.get(repost_key) or _names(extras.get(column)))
    }


def category_columns(workspace: Workspace, user: Person) -> list[str]:
    """What a run could learn as categories: the two lists of the policy, and imported columns of a few values."""
    require(user, Permission.TRAIN)
    values = defaultdict(list)
    with workspace.read() as db:
        hateful = select(Meme.extras).where(visible(), Meme.label == 1)
        for extras in db.scalars(hateful.order_by(Meme.key.desc()).limit(_NEWEST_SEARCHED)):
            for column, value in extras.items():
                values[column].append(_names(value))
    few = [column for column, named in values.items() if len({n for names in named for n in names}) <= MOST_CATEGORIES]
    return list(dict.fromkeys([*_TICKED, *sorted(column for column in few if len(learnable(values[column])) > 1)]))


def _ticked(db: Session, view: LabelView, column: str, for_training: bool) -> dict[str, tuple[str, ...]]:
    """By group of reposts: the categories of the last ruling, else all that were ticked, the commonest first."""
    query = select(Meme.repost_key, Decision.ruling, _TICKED[column]).join_from(Decision, Meme)
    query = query.where(decisions.live(), Decision.verdict == Verdict.HATEFUL).order_by(Decision.key)
    if view.snapshot_key is not None:
        query = query.where(Decision.created_at <= db.get_one(Snapshot, view.snapshot_key).created_at)
    # Reposts share their decisions, so these are also decisions on a test meme.
    barred = set(db.scalars(select(Meme.repost_key).where(for_measuring(db)))) if for_training else set()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    ruled = {}
    for repost_key, ruling, names in db.execute(query):
        if names and repost_key not in barred:
            counts[repost_key].update(names)
            if ruling:
                ruled[repost_key] = tuple(names)
    return {key: tuple(name for name, _ in ticks.most_common()) for key, ticks in counts.items()} | ruled


def _names(value: Any) -> tuple[str, ...]:
    cells = [] if isinstance(value, dict) else value if isinstance(value, list) else [value]
    return tuple(name for cell in cells if 0 < len(name := as_text(cell).strip()) <= LONGEST_CATEGORY)
