"""What the views of the Pairs page share."""

from typing import Literal

import streamlit as st

from memeaudit.pages.parts import html
from memeaudit.pages.parts.on_screen import last_shown
from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.pages.parts.text import VERDICTS
from memeaudit.workflows.memes import MemeView, Status
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.review.deciding import Verdict, decide
from memeaudit.workflows.workspace import Workspace

KINDS = {"same-caption": "Same caption", "same-picture": "Same picture", "repeat": "Same caption and picture"}


def side_by_side(*shown: MemeView, size: Literal["small", "large"]) -> None:
    st.html(html.render("pair.html", layout=size, memes=shown))


def ask_for_label(workspace: Workspace, user: Person, meme: MemeView) -> None:
    """Let the person decide a meme that is still in the queue, without leaving the page."""
    if meme.status != Status.OPEN or meme.label is not None:
        return
    seen = last_shown(f"label-{meme.key}", meme.revision)
    with st.container(horizontal=True, key=f"label-{meme.key}"), shown_errors():
        for verdict in (Verdict.HATEFUL, Verdict.NOT_HATEFUL):
            if st.button(VERDICTS[verdict], key=f"label-{meme.key}-{verdict}"):
                decide(workspace, user, meme.key, verdict, revision=seen)
                rerun_with("Recorded your decision.")
