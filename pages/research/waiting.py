"""Offering to score the labelled memes that a version has not scored."""

from contextlib import suppress

import streamlit as st

from pages.parts.progress import follow_job
from pages.parts.text import counted, plain
from workflows.background import jobs
from workflows.errors import NotFound
from workflows.permissions import Person
from workflows.retrain import evaluation
from workflows.workspace import Workspace


def offer_scoring(workspace: Workspace, user: Person, name: str, unscored: list[int]) -> None:
    """Say how many labelled memes the version of this name has not scored, with a button that has them scored."""
    if not unscored:
        return
    started = st.session_state.setdefault("research-scoring", {})
    with suppress(NotFound):
        if name in started and (job := follow_job(workspace, started[name])):
            for cause, number in (job.result or {})["not_scored"].items():
                st.caption(plain(f"{counted(number, 'meme')} could not be scored. {cause}"))
        elif name in started and jobs.get(workspace, started[name]).state in jobs.UNFINISHED:
            return
    with st.container(horizontal=True, vertical_alignment="center"):
        lacking = counted(len(unscored), "labelled meme")
        st.caption(plain(f"Not counted, for lack of a score from {name}: {lacking}."), width="content")
        if st.button("Score them", key=f"score-{name}"):
            started[name] = evaluation.request_scores(workspace, user, {name: unscored})
            st.rerun()
