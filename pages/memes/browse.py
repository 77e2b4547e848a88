"""The Memes page: all memes as a gallery."""

from dataclasses import replace

import streamlit as st

from pages.parts import layout
from pages.parts.filters import choose_memes
from pages.parts.memes import show_gallery
from pages.parts.session import rerun_with
from pages.parts.text import LABELS, STATUSES, counted
from workflows import memes
from workflows.memes import MemeFilter
from workflows.permissions import Permission, Person
from workflows.review import referrals, settings
from workflows.workspace import Workspace

PAGE = 24


def render(workspace: Workspace, user: Person) -> None:
    layout.heading("Memes", "Open one to see its explanation and decisions, fix its caption or find its pairs.")
    if not memes.any_exist(workspace):
        layout.no_memes(user)
        return
    controls = st.container(horizontal=True, vertical_alignment="center")
    with controls:
        chosen = _choose(workspace, user)

    def show(offset: int) -> None:
        if found := memes.browse(workspace, user, chosen, offset=offset, limit=PAGE):
            show_gallery(found)
        else:
            layout.empty(user, "No meme matches", "Try other words, or take a filter away.")

    total = layout.paged(show, lambda: memes.count(workspace, user, chosen), PAGE, key=f"page-{hash(chosen)}")
    with controls:
        st.space("stretch")
        st.text(counted(total, "meme"))
        if total and user.may(Permission.SEND_BACK):
            _send_back(workspace, user, chosen)


def _choose(workspace: Workspace, user: Person) -> MemeFilter:
    sees_scores = not settings.read(workspace).hides_scores_from(user)

    def more(chosen: MemeFilter) -> MemeFilter:
        if sees_scores:
            labels = st.pills("Label", LABELS.values(), selection_mode="multi", key="label", bind="query-params")
            states = st.pills("State", STATUSES.values(), selection_mode="multi", key="state", bind="query-params")
            chosen = replace(
                chosen,
                labels=tuple(label for label, name in LABELS.items() if name in labels),
                statuses=tuple(status for status, name in STATUSES.items() if name in states),
            )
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
