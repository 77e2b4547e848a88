"""The button that writes the audit report."""

import streamlit as st

from memeaudit.pages.parts.progress import download_button, follow_job
from memeaudit.pages.parts.session import shown_errors
from memeaudit.pages.parts.text import plain
from memeaudit.workflows.audit import report
from memeaudit.workflows.audit.study import Question
from memeaudit.workflows.background import jobs
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace


def offer_report(workspace: Workspace, user: Person, question: Question) -> None:
    with st.popover("Audit report", icon=":material/description:", type="primary"), shown_errors():
        st.caption("One HTML file on the chosen version, memes and threshold, to share outside the app.", width=380)
        pictures = st.checkbox("With the worst errors' pictures, blurred until clicked", value=True)
        file = st.file_uploader("HateCheck's test cases (optional)", width=380, max_upload_size=20)
        hidden = st.checkbox("Test evasion through pictures and videos too, which takes several minutes")
        latest = jobs.recent(workspace, report.report_job, of=user, limit=1)
        if st.button("Write the report", disabled=any(job.state in jobs.UNFINISHED for job in latest)):
            upload = (file.name, file.getvalue()) if file else None
            report.request_report(
                workspace, user, question, pictures=pictures, upload=upload, hidden_in_pictures=10 * hidden
            )
            st.rerun()
        if latest and (job := follow_job(workspace, latest[0].key)):
            st.caption(plain(f"{(job.result or {})['about']}."), width=380)
            download_button(job, "Download the report")
