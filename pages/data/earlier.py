"""Earlier imports, each of which can be withdrawn."""

import streamlit as st

from pages.parts.layout import empty, pager
from pages.parts.session import current_user, rerun_with, shown_errors
from pages.parts.text import counted, plain, when
from workflows.ingest.batches import BatchSummary, list_batches, withdraw_batch
from workflows.permissions import Person
from workflows.workspace import Workspace

_PAGE = 10
_COUNTS = {
    "new": "new",
    "unchanged": "unchanged",
    "changed": "changed",
    "conflicts": "in conflict",
    "rejected": "rejected",
}


def earlier_imports(workspace: Workspace, user: Person) -> None:
    batches = list_batches(workspace, user)
    if not batches:
        empty(
            user,
            "Nothing imported yet",
            "Upload pictures, a table or a zip under Memes. Each import is then listed here.",
        )
        return
    listing = st.container()
    start = pager(len(batches), _PAGE, key="imports")
    for batch in batches[start : start + _PAGE]:
        with listing, st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container(gap=None):
                st.markdown(f"**{plain(batch.name.strip())}** into {plain(batch.source)}")
                counts = ", ".join(
                    f"{batch.report[name]:,} {words}" for name, words in _COUNTS.items() if batch.report.get(name)
                )
                st.caption(plain(f"{when(batch.created_at)} · {batch.person} · {counts}"))
            if batch.state != "done":
                st.badge(batch.state.capitalize(), color="gray")
            if not batch.withdrawn and st.button("Withdraw", key=f"withdraw-{batch.key}"):
                _confirm_withdrawal(workspace, batch)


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
