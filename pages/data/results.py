"""What an import did."""

import streamlit as st

from memeaudit.pages import navigation
from memeaudit.pages.parts import html, layout
from memeaudit.pages.parts.progress import download_button
from memeaudit.pages.parts.text import counted, plain, when
from memeaudit.workflows.background.jobs import Job
from memeaudit.workflows.ingest import ImportReport
from memeaudit.workflows.permissions import Person

COUNTS = {
    "new": "new",
    "unchanged": "unchanged",
    "changed": "changed",
    "conflicts": "in conflict",
    "rejected": "rejected",
}


def show_report(user: Person, report: ImportReport, job: Job | None) -> None:
    """`job` holds the refused rows, for as long as it is kept."""
    refused = report.rejected + report.conflicts
    st.subheader("Checked, and nothing stored" if report.dry_run else "Import finished", anchor=False)
    details = [job.arguments["upload"]["title"], when(job.created_at)] if job else []
    details += [f"Source{'s' * (len(report.sources) > 1)}: {report.sources_summary()}", report.labels_summary()]
    details += [f"{counted(report.repeated, 'row')} named a meme again"] * bool(report.repeated)
    details += [f"{counted(report.captions_read, 'caption')} read from the pictures"] * bool(report.captions_read)
    details += [counted(report.pairs, "pair")] * bool(report.pairs)
    st.caption(plain(" · ".join(details)))
    for column, (name, words) in zip(st.columns(len(COUNTS)), COUNTS.items(), strict=True):
        column.metric(words.capitalize(), f"{getattr(report, name):,}")
    for notice in report.notices:
        st.info(plain(notice))
    if report.conflicts:
        st.warning(
            "Memes in conflict were left as they are. To replace them, import again with **Update stored memes that "
            "differ**. If they are other memes with the same ids, choose another source."
        )
    if refused and not job:
        st.caption(
            "The refused rows are not at hand. Import the same files again to list them: that adds nothing twice."
        )
    elif refused:
        st.html(html.render("import.html", problems=report.problems))
        if refused > len(report.problems):
            st.caption(f"These are the first {len(report.problems):,}. The download has all {refused:,}.")
        st.caption("Download these rows within a day, mend them, and upload the file on its own within a week.")
    with layout.row():
        if refused and job:
            download_button(job, "Download these rows")
        if not report.dry_run and report.new + report.changed:
            goal, label = ("review", "Review the memes") if report.unlabelled else ("memes", "See the memes")
            if navigation.may_open(user, goal):
                st.page_link(navigation.page(goal), label=label, query_params={"source": report.source_names})
