"""What an import did."""

import streamlit as st

from pages import navigation
from pages.parts import html
from pages.parts.progress import download_button
from pages.parts.text import counted, plain
from workflows.background.jobs import Job
from workflows.ingest import ImportReport
from workflows.permissions import Person


def show_report(user: Person, job: Job) -> None:
    report = ImportReport(**(job.result or {})["report"])
    refused = report.rejected + report.conflicts
    title = "Checked, and nothing stored" if report.dry_run else "Import finished"
    st.subheader(title, anchor=False)
    details = [f"Source: {report.source}", report.labels_summary()]
    details += [f"{counted(report.captions_read, 'caption')} read from the pictures"] * bool(report.captions_read)
    details += [counted(report.pairs, "pair")] * bool(report.pairs)
    st.caption(plain(" · ".join(details)))
    counts = {
        "New": report.new,
        "Unchanged": report.unchanged,
        "Changed": report.changed,
        "In conflict": report.conflicts,
        "Rejected": report.rejected,
    }
    for place, (name, count) in zip(st.columns(len(counts)), counts.items(), strict=True):
        place.metric(name, f"{count:,}")
    for notice in report.notices:
        st.info(plain(notice))
    if report.conflicts:
        st.warning(
            "Memes in conflict were left as they are. To replace them, import again with **Update stored memes that "
            "differ**. If they are other memes with the same ids, choose another source."
        )
    if refused:
        st.html(html.render("import.html", problems=report.problems))
        if refused > len(report.problems):
            st.caption(f"These are the first {len(report.problems):,}. The download has all {refused:,}.")
    with st.container(horizontal=True, vertical_alignment="center"):
        if refused:
            download_button(job, "Download these rows")
        if not report.dry_run and report.new + report.changed:
            goal, label = ("review", "Review the memes") if report.unlabelled else ("memes", "See the memes")
            if navigation.may_open(user, goal):
                st.page_link(navigation.page(goal), label=label, query_params={"source": report.source})
