"""The Models page: training, comparing and switching versions."""

import streamlit as st

from pages.models import comparing, object_tags, ranking, running, shelf, threshold, training
from pages.parts.layout import heading
from pages.parts.session import rerun_with, shown_errors
from pages.parts.text import plain
from workflows import versions
from workflows.permissions import Person
from workflows.workspace import Workspace

_SECTIONS = {
    "Train": training,
    "Compare": comparing,
    "Ranking": ranking,
    "Threshold": threshold,
    "Versions": shelf,
    "Object tags": object_tags,
}


def render(workspace: Workspace, user: Person) -> None:
    title, state = st.columns([3, 2], vertical_alignment="bottom")
    with title:
        heading("Models", "Train on your team's labels, see whether the new version is better, and switch to it.")
    with state:
        _active_version(workspace, user)
    with st.container():
        if made := running.show(workspace):
            st.session_state["section"], st.session_state["candidate"] = "Compare", made
            st.session_state.pop("reference", None)
    tabs = st.tabs(list(_SECTIONS), key="section", on_change="rerun")
    for tab, section in zip(tabs, _SECTIONS.values(), strict=True):
        if tab.open:
            with tab, shown_errors():
                section.render(workspace, user)


def _active_version(workspace: Workspace, user: Person) -> None:
    earlier = versions.way_back(workspace)
    with st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"):
        st.badge(plain(f"Active: {versions.find(workspace).name}"), icon=":material/bolt:", color="violet")
        going_back = earlier and st.button(plain(f"Roll back to {earlier.name}"), icon=":material/undo:")
    if going_back:
        with shown_errors():
            rerun_with(f"{versions.roll_back(workspace, user).name} is active again.")
