"""The Models page: training, comparing and switching versions."""

import streamlit as st

from memeaudit.pages.models import (
    comparison,
    ranking,
    results,
    run_progress,
    servers,
    threshold,
    training,
    version_list,
)
from memeaudit.pages.parts.layout import destructive_button, heading
from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.pages.parts.text import plain
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

_SECTIONS = {
    "Train": training,
    "Compare": comparison,
    "Ranking": ranking,
    "Results": results,
    "Threshold": threshold,
    "Versions": version_list,
    "Servers": servers,
}


def render(workspace: Workspace, user: Person) -> None:
    title, state = st.columns([3, 2], vertical_alignment="bottom")
    with title:
        heading("Models", "Train on your team's labels, see whether the new version is better, and switch to it.")
    with state:
        _active_version(workspace, user)
    with st.container():
        if made := run_progress.show(workspace):
            st.session_state["tab"], st.session_state["candidate"] = "Compare", made
            st.session_state.pop("reference", None)
    tabs = st.tabs(list(_SECTIONS), key="tab", bind="query-params")
    for tab, section in zip(tabs, _SECTIONS.values(), strict=True):
        if tab.open:
            with tab, shown_errors():
                section.render(workspace, user)


def _active_version(workspace: Workspace, user: Person) -> None:
    earlier = versions.way_back(workspace)
    with st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"):
        st.badge(plain(f"Active: {versions.find(workspace).name}"), icon=":material/bolt:", color="violet")
        going_back = earlier and destructive_button(
            plain(f"Roll back to {earlier.name}"), action="roll-back", target=earlier.name, icon=":material/undo:"
        )
    if going_back:
        with shown_errors():
            rerun_with(f"{versions.roll_back(workspace, user).name} is active again.")
