"""The Memes page: all memes as a gallery."""

from dataclasses import replace
from functools import cache

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.filters import by_label, choose_memes
from memeaudit.pages.parts.memes import show_gallery
from memeaudit.pages.parts.session import rerun_with
from memeaudit.pages.parts.text import STATUSES, counted
from memeaudit.workflows import memes
from memeaudit.workflows.memes import MemeFilter
from memeaudit.workflows.permissions import Permission, Person
from memeaudit.workflows.review import referrals
from memeaudit.workflows.rules import settings
from memeaudit.workflows.workspace import Workspace

PAGE = 24


def render(workspace: Workspace, user: Person) -> None:
    layout.heading("Memes", "Open one to see its explanation and decisions, fix its caption or find its pairs.")
    if not memes.any_exist(workspace):
        layout.no_memes(user)
        return
    if user.may(Permission.LEAD):
        _show_new_quarantines(workspace, user)
    controls = layout.row()
    with controls:
        chosen = _choose(workspace, user)
    count = cache(lambda: memes.count(workspace, user, chosen))
    with layout.paged(count, PAGE, key=f"page-{hash(chosen)}") as offset:
        if found := memes.browse(workspace, user, chosen, offset=offset, limit=PAGE):
            show_gallery(found)
        else:
            layout.empty(user, "No meme matches", "Try other words, or take a filter away.")
    with controls:
        st.space("stretch")
        st.text(counted(count(), "meme"))
        if count() and user.may(Permission.SEND_BACK):
            _send_back(workspace, user, chosen)


def _show_new_quarantines(workspace: Workspace, user: Person) -> None:
    if not (waiting := referrals.count_new_quarantines(workspace, user)):
        return
    title = f"New in quarantine: {counted(waiting, 'meme')}"
    panel = st.expander(title, icon=":material/lock:", key="new-quarantines", on_change="rerun")
    if panel.open:
        with panel:
            st.caption("Only leads see these. Open one to keep it in quarantine or to end the quarantine.")
            show_gallery(referrals.new_quarantines(workspace, user, limit=PAGE))


def _choose(workspace: Workspace, user: Person) -> MemeFilter:
    sees_scores = not settings.read(workspace).hides_scores_from(user)

    def more(chosen: MemeFilter) -> MemeFilter:
        if sees_scores:
            chosen = by_label(chosen)
            states = st.pills("State", STATUSES.values(), selection_mode="multi", key="state", bind="query-params")
            chosen = replace(chosen, statuses=tuple(status for status, name in STATUSES.items() if name in states))
        if user.may(Permission.LEAD) and st.toggle("Only those in quarantine", key="quarantine", bind="query-params"):
            chosen = replace(chosen, only_quarantined=True)
        return chosen

    return choose_memes(workspace, with_score=sees_scores, more=more)


def _send_back(workspace: Workspace, user: Person, chosen: MemeFilter) -> None:
    with st.popover("Send back to review", icon=":material/replay:"):
        st.write(
            "The settled memes in this set go into the queue again. Each keeps its label until it is decided anew."
        )
        if st.button("Send them back", type="primary"):
            rerun_with(f"Sent {counted(referrals.send_back(workspace, user, chosen), 'meme')} back to review.")
