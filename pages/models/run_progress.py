"""The run that is under way, with its live curves."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st

from memeaudit.pages.parts.progress import follow_job
from memeaudit.pages.parts.session import current_user
from memeaudit.workflows.background import jobs
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.retrain import runs
from memeaudit.workflows.workspace import Workspace

_WATCHED = "watched-run"
_CURVES = {"loss": "Training loss, by member", "validation_auroc": "Validation AUROC, by member"}


def start(workspace: Workspace, user: Person, request: runs.TrainingRequest) -> None:
    st.session_state[_WATCHED] = runs.request(workspace, user, request)
    st.rerun()


def under_way(workspace: Workspace) -> bool:
    job = runs.latest_job(workspace)
    return job is not None and job.state in jobs.UNFINISHED


def show(workspace: Workspace) -> str | None:
    """Returns the new version's name, once, when a run that this person has watched ends well."""
    job = runs.latest_job(workspace)
    if job is None:
        return None
    if job.state in jobs.UNFINISHED:
        st.session_state[_WATCHED] = job.key
        with st.container(border=True):
            follow_job(workspace, job.key)
            st.fragment(_live_curves, run_every=1)(workspace, job.key)
            st.caption("You can leave this page. The run goes on, and resumes if the server is restarted.")
        return None
    watched = st.session_state.pop(_WATCHED, None) == job.key
    # A failure stays until the next run, since nobody may have been looking.
    if (watched or job.state == jobs.JobState.FAILED) and follow_job(workspace, job.key) and job.result:
        return str(job.result["version"])
    return None


def _live_curves(workspace: Workspace, key: int) -> None:
    require(current_user(), Permission.TRAIN)
    if epochs := jobs.get(workspace, key).detail.get("epochs"):
        show_curves(epochs)


def show_curves(epochs: Sequence[dict[str, Any]]) -> None:
    """Each of `epochs` has `fold`, `epoch`, `loss` and `validation_auroc`."""
    table = pd.DataFrame(epochs)
    last = max(int(table["epoch"].max()), 2)
    for column, (measure, title) in zip(st.columns(len(_CURVES)), _CURVES.items(), strict=True):
        chart = (
            alt.Chart(table, title=title, height=220)
            .mark_line(point=True)
            .encode(
                alt.X("epoch:Q", title="Epoch").scale(domain=[1, last]).axis(format="d", tickCount=min(last - 1, 10)),
                alt.Y(f"{measure}:Q", title=None).scale(zero=False).axis(format=".3~f"),
                alt.Color("fold:N", legend=None),
                tooltip=[
                    alt.Tooltip("fold:N", title="Member"),
                    alt.Tooltip("epoch:Q", title="Epoch"),
                    alt.Tooltip(f"{measure}:Q", title=title, format=".3f"),
                ],
            )
        )
        column.altair_chart(chart)
