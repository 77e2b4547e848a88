"""The History page: a person's own decisions."""

from functools import partial

import streamlit as st

from memeaudit.pages.parts import html, layout
from memeaudit.pages.parts.session import rerun_with
from memeaudit.pages.parts.text import VERDICTS, when
from memeaudit.workflows import memes
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.review import deciding, history
from memeaudit.workflows.review.deciding import Verdict
from memeaudit.workflows.workspace import Workspace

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
    with layout.paged(count, PAGE, key=f"page-{sorted(names)}") as offset:
        entries = history.own(workspace, user, verdicts, offset=offset, limit=PAGE)
        views = {view.key: view for view in memes.view_many(workspace, user, [entry.meme_key for entry in entries])}
        rows = st.container(gap="xsmall")
        if not entries:
            rows.caption("You have given no such verdict.")
        for entry in entries:
            with rows, layout.row(wrap=False):
                st.html(html.part("row", views[entry.meme_key], entry, when(entry.at)))
                if st.button("Take back", key=entry.uuid, disabled=not entry.live):
                    deciding.undo(workspace, user, entry.uuid)
                    rerun_with("Taken back.")
