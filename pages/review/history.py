"""The History page: a person's own decisions."""

from functools import partial

import streamlit as st

from pages.parts import html, layout
from pages.parts.session import rerun_with
from pages.parts.text import VERDICTS, when
from workflows import memes
from workflows.permissions import Person
from workflows.review import deciding, history
from workflows.review.deciding import Verdict
from workflows.workspace import Workspace

PAGE = 20


def render(workspace: Workspace, user: Person) -> None:
    layout.heading("History", "Your decisions, newest first. Take one back, and its meme returns to the queue.")
    if not history.own(workspace, user, limit=1):
        layout.empty(user, "No decisions yet", "What you decide in Review is listed here.", go_to="review")
        return
    names = st.pills(
        "Verdict", VERDICTS, format_func=VERDICTS.__getitem__, selection_mode="multi", label_visibility="collapsed"
    )
    verdicts = [Verdict(name) for name in names]
    count = partial(history.count_own, workspace, user, verdicts)
    layout.paged(partial(_show_page, workspace, user, verdicts), count, PAGE, key=f"page-{sorted(names)}")


def _show_page(workspace: Workspace, user: Person, verdicts: list[Verdict], offset: int) -> None:
    rows = st.container(gap="xsmall")
    entries = history.own(workspace, user, verdicts, offset=offset, limit=PAGE)
    views = {view.key: view for view in memes.view_many(workspace, user, [entry.meme_key for entry in entries])}
    if not entries:
        rows.caption("You have given no such verdict.")
    for entry in entries:
        with rows.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.html(html.part("row", views[entry.meme_key], entry, when(entry.at)))
            if st.button("Take back", key=entry.uuid, disabled=not entry.live):
                deciding.undo(workspace, user, entry.uuid)
                rerun_with("Taken back.")
