"""Memes that one split shares with another, which make a test easier than it looks."""

from collections import defaultdict
from typing import NamedTuple

import pandas as pd
from sqlalchemy import select

from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme, MemeSplit, Picture
from memeaudit.formats.datasets.columns import is_test_split
from memeaudit.workflows.audit.study import Question, Study
from memeaudit.workflows.datasets.snapshots import label_view
from memeaudit.workflows.rules.identity import PICTURE_KEY

SHARED = ("Caption and picture", "Picture", "Caption")


class _Member(NamedTuple):
    key: int
    name: str
    source: str
    language: str | None
    label: int | None
    caption: str | None
    picture: str | None


def find(study: Study) -> pd.DataFrame:
    """One row for each meme and each earlier split in which another meme has its caption or its very picture."""
    question, by_split = study.question, defaultdict(list)
    with study.cases.workspace.read() as db:
        label = label_view(db, question.labels).label
        qualified_id = Meme.source + ":" + Meme.id
        columns = (Meme.key, qualified_id, Meme.source, Meme.language, label, Meme.caption_key, PICTURE_KEY)
        query = select(MemeSplit.name, *columns).join_from(MemeSplit, Meme).outerjoin(Picture)
        query = query.where(visible(), Meme.key >= study.cases.evaluated.chosen.from_key)
        for split, *values in db.execute(query.order_by(Meme.key)):
            by_split[split].append(_Member._make(values))

    order, rows = sorted(by_split, key=lambda name: (is_test_split(name), not name.startswith("train"), name)), []
    for at, earlier in enumerate(order):
        in_earlier = {member.key for member in by_split[earlier]}
        holder = {mark: member for member in reversed(by_split[earlier]) for mark in _marks(member).values()}
        for split in (name for name in order[at + 1 :] if name in (question.splits or order)):
            for member in by_split[split]:
                shared = next(((what, holder[mark]) for what, mark in _marks(member).items() if mark in holder), None)
                if shared and member.key not in in_earlier and _is_chosen(member, question):
                    what, twin = shared
                    differ = {member.label, twin.label} == {0, 1}
                    rows.append((split, earlier, what, member.name, twin.name, differ, member.key, twin.key))
    return pd.DataFrame(rows, columns=["Split", "Also in", "Same", "Meme", "Twin", "Labels differ", "key", "twin_key"])


def _is_chosen(member: _Member, question: Question) -> bool:
    in_source = not question.sources or member.source in question.sources
    return in_source and (not question.languages or member.language in question.languages)


def summary(repeats: pd.DataFrame) -> pd.DataFrame:
    groups = repeats.groupby(["Split", "Also in", "Same"], as_index=False)
    return groups.agg(**{"Memes": ("Meme", "size"), "Labels differ": ("Labels differ", "sum")})


def _marks(member: _Member) -> dict[str, tuple[str | None, str | None]]:
    """What it could share, the closest match first."""
    marks = ((member.caption, member.picture), (None, member.picture), (member.caption, None))
    present = (member.caption and member.picture, member.picture, member.caption)
    return {what: mark for what, mark, has in zip(SHARED, marks, present, strict=True) if has}
