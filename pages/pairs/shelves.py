"""The lists of confirmed, flagged and rejected pairs, and of conflicts."""

import streamlit as st

from pages.pairs.showing import KINDS, side_by_side
from pages.parts import layout
from pages.parts.session import rerun_with, shown_errors
from workflows.memes import Status
from workflows.pairs import records
from workflows.pairs.records import PairKind, PairStatus, PairView, Shelf
from workflows.permissions import Permission, Person
from workflows.review import referrals
from workflows.workspace import Workspace

PAGE = 12
COLUMNS = 3
ABOUT = {
    Shelf.FLAGGED: "These pairs are left out of training and evaluation until they match and their labels differ.",
    Shelf.CONFLICTS: "The same caption and the same picture with two labels: one label is wrong. They are never pairs.",
    Shelf.REJECTED: "Mining does not offer these again.",
}
WHEN_EMPTY = {
    Shelf.CONFIRMED: ("No pairs yet", "Mine candidates among the labelled memes, or start from a meme."),
    Shelf.FLAGGED: (
        "Nothing is flagged",
        "A confirmed pair shows here if its labels come to agree, or one is missing.",
    ),
    Shelf.CONFLICTS: ("No conflicts", "Mine candidates to look for repeats of one meme that carry different labels."),
    Shelf.REJECTED: ("Nothing was rejected", "Candidates that you reject show here, and can be restored."),
}


def render(workspace: Workspace, user: Person, shelf: Shelf) -> None:
    if not records.count(workspace, user, shelf):
        layout.empty(user, *WHEN_EMPTY[shelf])
        return
    kind = None
    if shelf == Shelf.CONFIRMED:
        kind = st.pills("Kind", list(PairKind), format_func=KINDS.__getitem__, label_visibility="collapsed")
    else:
        st.caption(ABOUT[shelf])
    cards = st.container()
    offset = layout.pager(records.count(workspace, user, shelf, kind=kind), PAGE, key=f"pairs-{shelf}-{kind}")
    pairs = records.list_pairs(workspace, user, shelf, kind=kind, offset=offset, limit=PAGE)
    if not pairs:
        cards.caption("There are none of this kind.")
    for start in range(0, len(pairs), COLUMNS):
        for column, pair in zip(cards.columns(COLUMNS), pairs[start : start + COLUMNS], strict=False):
            with column.container(border=True, gap="xsmall"), shown_errors():
                _card(workspace, user, shelf, pair)


def _card(workspace: Workspace, user: Person, shelf: Shelf, pair: PairView) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        notes = [f"**{KINDS[pair.kind or 'repeat']}**", pair.flag, "authored" if pair.authored else None]
        st.markdown(" · ".join(note for note in notes if note), width="stretch")
        _action(workspace, user, shelf, pair)
    side_by_side(pair.left, pair.right, size="small")


def _action(workspace: Workspace, user: Person, shelf: Shelf, pair: PairView) -> None:
    key = f"pair-{pair.left.key}-{pair.right.key}"
    if pair.key is None:
        settled = Status.SETTLED in (pair.left.status, pair.right.status)
        if settled and user.may(Permission.SEND_BACK) and st.button("Review again", key=key, type="tertiary"):
            referrals.send_back(workspace, user, [pair.left.key, pair.right.key])
            rerun_with("Sent back to review.")
    elif shelf == Shelf.REJECTED:
        if st.button("Restore", key=key, type="tertiary", icon=":material/undo:"):
            records.judge(workspace, user, pair.key, PairStatus.CANDIDATE)
            rerun_with("It is a candidate again.")
    elif st.button("Reject", key=key, type="tertiary", icon=":material/close:"):
        records.judge(workspace, user, pair.key, PairStatus.REJECTED)
        rerun_with("Moved to Rejected.")
