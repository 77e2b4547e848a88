"""Asking the worker for something, and showing its progress."""

import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import streamlit as st

from memeaudit.model.api.explanation import DEFAULT_METHOD
from memeaudit.pages.parts.memes import key_in_url
from memeaudit.pages.parts.session import current_user, shown_errors
from memeaudit.pages.parts.text import plain
from memeaudit.workflows.background import jobs
from memeaudit.workflows.background.jobs import Job, JobState
from memeaudit.workflows.errors import NotFound
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.pipeline import on_demand
from memeaudit.workflows.workspace import Workspace

_LOOK_EVERY_SECONDS = 0.01


def follow_job(workspace: Workspace, key: int, *, cancellable: bool = True, every: float = 0.5) -> Job | None:
    """Show a job's progress, and draw the page anew when it ends. Returns the job once it has succeeded."""
    job = jobs.get(workspace, key)
    if job.state in jobs.UNFINISHED:
        st.fragment(_show_progress, run_every=every)(workspace, key, cancellable)
    elif job.state == JobState.FAILED:
        st.error(plain(f"{job.title} failed. {job.error}"), icon=":material/error:")
    elif job.state == JobState.CANCELLED:
        st.info(plain(f"{job.title} was cancelled."))
    return job if job.state == JobState.DONE else None


def _show_progress(workspace: Workspace, key: int, cancellable: bool) -> None:
    user, job = current_user(), jobs.get(workspace, key)
    if job.state not in jobs.UNFINISHED:
        st.rerun()
    steps = f": {job.done:,} of {job.total:,}" if job.total else "…"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(min(job.done / job.total, 1.0) if job.total else 0.0, plain((job.stage or job.title) + steps))
        if cancellable and st.button("Cancel", key=f"cancel-job-{key}"):
            with shown_errors():
                jobs.cancel(workspace, user, key)


def job_for(workspace: Workspace, need: Hashable, request: Callable[[], int], *, patience: float = 0) -> Job | None:
    """The finished job for `need`, or None while its progress or failure shows. `request` starts it.

    A quick job is awaited for up to `patience` seconds, which saves drawing the page twice.
    """
    started = st.session_state.setdefault("asked-jobs", {})
    if need not in started:
        started[need] = request()
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline and jobs.is_unfinished(workspace, started[need]):
            time.sleep(_LOOK_EVERY_SECONDS)
    try:
        job = follow_job(workspace, started[need], cancellable=False, every=0.3)
    except NotFound:
        del started[need]
        return job_for(workspace, need, request, patience=patience)
    if job is None and not jobs.is_unfinished(workspace, started[need]):
        st.button("Try again", key=f"again-{started[need]}", on_click=started.pop, args=(need, None))
    return job


def job_in_url(workspace: Workspace, user: Person, name: str, meme_key: int) -> Job | None:
    """This person's job on this meme, if the URL names one that is still kept. Its arguments outlast a reload."""
    with suppress(NotFound):
        job = jobs.get(workspace, key_in_url(name) or 0)
        if (job.user_key, job.arguments.get("meme_key")) == (user.key, meme_key):
            return job
    return None


def was_asked(need: Hashable) -> bool:
    return need in st.session_state.get("asked-jobs", {})


def explanation_of(
    workspace: Workspace, user: Person, meme: MemeView, method: str = DEFAULT_METHOD
) -> dict[str, Any] | None:
    """None while the worker's progress shows."""
    job = job_for(
        workspace,
        ("explanation", meme.key, meme.revision, meme.version.key, method),
        lambda: on_demand.request(workspace, user, meme.key, version_name=meme.version.name, method=method),
    )
    return job.result if job else None


def download_button(job: Job, label: str) -> None:
    """Offer a finished job's file, which is streamed from disk."""
    st.link_button(label, f"/downloads/{job.key}", icon=":material/download:", type="primary")
