"""The lists of confirmed, flagged and rejected pairs, and of conflicts."""

import streamlit as st

from memeaudit.pages.pairs.widgets import KINDS, side_by_side
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.on_screen import last_shown
from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.workflows.memes import Status
from memeaudit.workflows.pairs import records
from memeaudit.workflows.pairs.records import PairKind, PairList, PairStatus, PairView
from memeaudit.workflows.permissions import Permission, Person
from memeaudit.workflows.review import referrals
from memeaudit.workflows.workspace import Workspace

PAGE = 12
COLUMNS = 3
ABOUT = {
    PairList.FLAGGED: "These pairs are left out of training and evaluation until they match and their labels differ. "
    "One with an edited meme must be confirmed again.",
    PairList.CONFLICTS: "The same caption and picture with two labels: one label is wrong. They are never pairs.",
    PairList.REJECTED: "Mining does not offer these again.",
}
WHEN_EMPTY = {
    PairList.CONFIRMED: ("No pairs yet", "Mine candidates and confirm the true ones, or start from a meme."),
    PairList.FLAGGED: (
        "No pair is broken",
        "A confirmed pair shows here if its labels come to agree, or one is missing.",
    ),
    PairList.CONFLICTS: (
        "No conflicts",
        "Mine candidates to look for repeats of one meme that carry different labels.",
    ),
    PairList.REJECTED: ("Nothing was rejected", "Candidates that you reject show here, and can be restored."),
}


def render(workspace: Workspace, user: Person, pair_list: PairList) -> None:
    if not records.count(workspace, user, pair_list):
        layout.empty(user, *WHEN_EMPTY[pair_list])
        return
    kind = None
    if pair_list == PairList.CONFIRMED:
        kind = st.pills("Kind", list(PairKind), format_func=KINDS.__getitem__, label_visibility="collapsed")
    else:
        st.caption(ABOUT[pair_list])
    count = records.count(workspace, user, pair_list, kind=kind)
    with layout.paged(lambda: count, PAGE, key=f"pairs-{pair_list}-{kind}") as offset:
        pairs = records.list_pairs(workspace, user, pair_list, kind=kind, offset=offset, limit=PAGE)
        if not pairs:
            st.caption("There are none of this kind.")
        for cell, pair in layout.grid(pairs, COLUMNS):
            with cell.container(border=True, gap="xsmall"), shown_errors():
                _card(workspace, user, pair_list, pair)


def _card(workspace: Workspace, user: Person, pair_list: PairList, pair: PairView) -> None:
    with layout.row():
        notes = [f"**{KINDS[pair.kind or 'repeat']}**", pair.flag, "authored" if pair.authored else None]
        st.markdown(" · ".join(note for note in notes if note), width="stretch")
        _action(workspace, user, pair_list, pair)
    side_by_side(pair.left, pair.right, size="small")


def _action(workspace: Workspace, user: Person, pair_list: PairList, pair: PairView) -> None:
    key = f"pair-{pair.left.key}-{pair.right.key}"
    if pair.key is None:
        settled = Status.SETTLED in (pair.left.status, pair.right.status)
        if settled and user.may(Permission.SEND_BACK) and st.button("Review again", key=key, type="tertiary"):
            referrals.send_back(workspace, user, [pair.left.key, pair.right.key])
            rerun_with("Sent back to review.")
        return
    shown = last_shown(f"{key}-{pair_list}", pair)
    if pair.edited and st.button("Confirm again", key=f"{key}-again", type="tertiary", icon=":material/check:"):
        records.record_pair(workspace, user, pair.left.key, pair.right.key, shown=(shown.left, shown.right))
        rerun_with("Confirmed again.")
    if pair_list == PairList.REJECTED:
        if st.button("Restore", key=key, type="tertiary", icon=":material/undo:"):
            records.judge(workspace, user, pair.key, PairStatus.CANDIDATE, shown=shown)
            rerun_with("It is a candidate again.")
    elif st.button("Reject", key=key, type="tertiary", icon=":material/close:"):
        records.judge(workspace, user, pair.key, PairStatus.REJECTED, shown=shown)
        rerun_with("Moved to Rejected.")
