"""Asking the worker once for each thing that a page needs, however often the page is drawn."""

import time
from collections.abc import Callable, Hashable

import streamlit as st

from pages.parts.progress import follow_job
from workflows.background import jobs
from workflows.background.jobs import Job
from workflows.errors import NotFound
from workflows.workspace import Workspace

_LOOK_EVERY_SECONDS = 0.005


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
    if job is None and jobs.get(workspace, started[need]).error:
        st.button("Try again", key=f"again-{started[need]}", on_click=started.pop, args=(need, None))
    return job
