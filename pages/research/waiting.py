"""Asking the worker once for each thing that a page needs, however often the page is drawn."""

import time
from collections.abc import Callable, Hashable
from contextlib import suppress

import streamlit as st

from pages.parts.progress import follow_job
from pages.parts.text import counted, plain
from workflows.background import jobs
from workflows.background.jobs import Job
from workflows.errors import NotFound
from workflows.permissions import Person
from workflows.retrain import evaluation
from workflows.workspace import Workspace

_LOOK_EVERY_SECONDS = 0.01


def job_for(workspace: Workspace, need: Hashable, request: Callable[[], int], *, patience: float = 0) -> Job | None:
    """The finished job for `need`, or None while its progress or failure shows. `request` starts it.

    A quick job is awaited for up to `patience` seconds, which saves drawing the page twice.
    """
    started = st.session_state.setdefault("research-jobs", {})
    if need not in started:
        started[need] = request()
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline and jobs.get(workspace, started[need]).state in jobs.UNFINISHED:
            time.sleep(_LOOK_EVERY_SECONDS)
    try:
        job = follow_job(workspace, started[need], cancellable=False, every=0.3)
    except NotFound:
        del started[need]
        return job_for(workspace, need, request, patience=patience)
    if job is None and jobs.get(workspace, started[need]).state not in jobs.UNFINISHED:
        st.button("Try again", key=f"again-{started[need]}", on_click=started.pop, args=(need, None))
    return job


def was_asked(need: Hashable) -> bool:
    return need in st.session_state.get("research-jobs", {})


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
