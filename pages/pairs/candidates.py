"""Confirming or rejecting candidates, one at a time and by keyboard."""

import time

import streamlit as st

from memeaudit.pages.pairs.widgets import KINDS, side_by_side
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import current_user, shown_errors
from memeaudit.workflows.pairs import records
from memeaudit.workflows.pairs.records import PairStatus, PairView
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

# A held key repeats. Nobody reads two memes this fast, so such a press is no verdict.
LEAST_SECONDS_SHOWN = 0.5
QUESTIONS = {
    "same-caption": "Does the picture alone make one of them hateful?",
    "same-picture": "Does the caption alone make one of them hateful?",
}


def render(workspace: Workspace, user: Person) -> None:
    skipped = st.session_state.setdefault("candidates-skipped", 0)
    pair = records.next_candidate(workspace, user, skipped=skipped)
    if pair is None:
        layout.empty(user, "No candidates are waiting", "Mine candidates after each import or stretch of review.")
        if st.session_state.get("candidates-judged"):
            _undo_button(workspace)
        return
    kind = pair.kind or "repeat"
    with layout.row():
        st.markdown(f"**{KINDS[kind]}.** {QUESTIONS[kind]}", width="stretch")
        # Each pair has buttons of its own, so a late key press cannot land on the next one.
        for label, shortcut, status in (("Confirm", "Y", PairStatus.CONFIRMED), ("Reject", "N", PairStatus.REJECTED)):
            st.button(
                label,
                key=f"candidate-{pair.key}-{status}",
                shortcut=shortcut,
                type="primary" if status == PairStatus.CONFIRMED else "secondary",
                on_click=_judge,
                args=(workspace, pair.key, pair, status),
            )
        st.button("Skip", shortcut="S", on_click=st.session_state.update, args=({"candidates-skipped": skipped + 1},))
        _undo_button(workspace)
    side_by_side(pair.left, pair.right, size="large")
    st.session_state["candidate-shown-at"] = time.monotonic()


def _undo_button(workspace: Workspace) -> None:
    judged = st.session_state.get("candidates-judged")
    st.button("Undo", shortcut="U", disabled=not judged, on_click=_undo, args=(workspace,))


def _judge(workspace: Workspace, pair_key: int, shown: PairView, status: PairStatus) -> None:
    if time.monotonic() - st.session_state["candidate-shown-at"] < LEAST_SECONDS_SHOWN:
        st.toast("That came too soon after the last key to count. Press it again.")
        return
    with shown_errors():
        records.judge(workspace, current_user(), pair_key, status, shown=shown)
        st.session_state.setdefault("candidates-judged", {})[pair_key] = st.session_state["candidates-skipped"]


def _undo(workspace: Workspace) -> None:
    if judged := st.session_state.get("candidates-judged"):
        pair_key, st.session_state["candidates-skipped"] = judged.popitem()
        with shown_errors():
            records.undo(workspace, current_user(), pair_key)
