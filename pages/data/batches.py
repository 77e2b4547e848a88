"""Earlier imports, each of which can be withdrawn."""

import streamlit as st

from memeaudit.pages.data.results import COUNTS, show_report
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import current_user, rerun_with, shown_errors
from memeaudit.pages.parts.text import counted, plain, when
from memeaudit.workflows.ingest import ImportReport, uploads
from memeaudit.workflows.ingest.batches import BatchSummary, list_batches, withdraw_batch
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

_PAGE = 10


def show_batches(workspace: Workspace, user: Person) -> None:
    batches = list_batches(workspace, user)
    if not batches:
        advice = "Upload pictures, a table or a zip under Memes. Each import is then listed here."
        layout.empty(user, "Nothing imported yet", advice)
        return
    with layout.paged(lambda: len(batches), _PAGE, key="imports") as offset:
        for batch in batches[offset : offset + _PAGE]:
            _show_batch(workspace, batch)


def _show_batch(workspace: Workspace, batch: BatchSummary) -> None:
    counts = ", ".join(f"{batch.report[name]:,} {words}" for name, words in COUNTS.items() if batch.report.get(name))
    with layout.row(border=True):
        with st.container(gap=None):
            st.markdown(f"**{plain(batch.name.strip())}** into {plain(batch.sources)}")
            st.caption(plain(f"{when(batch.created_at)} · {batch.person} · {counts}"))
        if batch.state != "done":
            st.badge(batch.state.capitalize(), color="gray")
        if batch.state == "done" and st.button("Report", key=f"report-{batch.key}"):
            _show_report(workspace, batch)
        if not batch.withdrawn and st.button("Withdraw", key=f"withdraw-{batch.key}"):
            _confirm_withdrawal(workspace, batch)


@st.dialog("Report", width="large")
def _show_report(workspace: Workspace, batch: BatchSummary) -> None:
    user = current_user()
    job = uploads.job_of_batch(workspace, user, batch.key)
    show_report(user, ImportReport.from_stored(job.result["report"] if job and job.result else batch.report), job)


@st.dialog("Withdraw this import?")
def _confirm_withdrawal(workspace: Workspace, batch: BatchSummary) -> None:
    st.markdown(
        f"The memes that **{plain(batch.name.strip())}** added leave the queue, the lists and training, and "
        "its changes to other memes are undone. Decisions are kept, and return if you import the memes again."
    )
    if st.button("Withdraw the import", type="primary"):
        with shown_errors():
            result = withdraw_batch(workspace, current_user(), batch.key)
            kept = f" {result.kept:,} stay, as a later import lists them too." if result.kept else ""
            rerun_with(f"Withdrew {counted(result.removed, 'meme')}.{kept}")
