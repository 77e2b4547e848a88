"""Showing the worker's progress."""

import streamlit as st

from pages.parts.session import current_user, shown_errors
from pages.parts.text import plain
from workflows.background import jobs
from workflows.background.jobs import Job, JobState
from workflows.workspace import Workspace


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


def download_button(job: Job, label: str) -> None:
    """Offer a finished job's file, which is streamed from disk."""
    st.link_button(label, f"/downloads/{job.key}", icon=":material/download:", type="primary")
