"""Confirming or rejecting candidates, one at a time and by keyboard."""

import time

import streamlit as st

from pages.pairs.showing import KINDS, side_by_side
from pages.parts import layout
from pages.parts.session import current_user, shown_errors
from workflows.pairs import records
from workflows.pairs.records import PairStatus, Shelf
from workflows.permissions import Person
from workflows.workspace import Workspace

# A held key repeats. Nobody reads two memes this fast, so such a press is no verdict.
LEAST_SECONDS_SHOWN = 0.5
QUESTIONS = {
    "same-caption": "Does the picture alone make one of them hateful?",
    "same-picture": "Does the caption alone make one of them hateful?",
}


def render(workspace: Workspace, user: Person) -> None:
    waiting = records.count(workspace, user, Shelf.CANDIDATES)
    skipped = st.session_state.setdefault("candidates-skipped", 0)
    shown = records.list_pairs(workspace, user, Shelf.CANDIDATES, offset=skipped % max(waiting, 1), limit=1)
    if not shown:
        layout.empty(user, "No candidates are waiting", "Mine candidates after each import or stretch of review.")
        if st.session_state.get("candidates-judged"):
            _undo_button(workspace)
        return
    [pair] = shown
    kind = pair.kind or "repeat"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{KINDS[kind]}.** {QUESTIONS[kind]}", width="stretch")
        # Each pair has buttons of its own, so a late key press cannot land on the next one.
        for label, shortcut, status in (("Confirm", "Y", PairStatus.CONFIRMED), ("Reject", "N", PairStatus.REJECTED)):
            st.button(
                label,
                key=f"candidate-{pair.key}-{status}",
                shortcut=shortcut,
                type="primary" if status == PairStatus.CONFIRMED else "secondary",
                on_click=_judge,
                args=(workspace, pair.key, status),
            )
        st.button("Skip", shortcut="S", on_click=st.session_state.update, args=({"candidates-skipped": skipped + 1},))
        _undo_button(workspace)
    side_by_side(pair.left, pair.right, size="large")
    st.session_state["candidate-shown-at"] = time.monotonic()


def _undo_button(workspace: Workspace) -> None:
    judged = st.session_state.get("candidates-judged")
    st.button("Undo", shortcut="U", disabled=not judged, on_click=_undo, args=(workspace,))


def _judge(workspace: Workspace, pair_key: int, status: PairStatus) -> None:
    if time.monotonic() - st.session_state["candidate-shown-at"] < LEAST_SECONDS_SHOWN:
        st.toast("That came too soon after the last key to count. Press it again.")
        return
    with shown_errors():
        records.judge(workspace, current_user(), pair_key, status)
        st.session_state.setdefault("candidates-judged", {})[pair_key] = st.session_state["candidates-skipped"]


def _undo(workspace: Workspace) -> None:
    if judged := st.session_state.get("candidates-judged"):
        pair_key, st.session_state["candidates-skipped"] = judged.popitem()
        with shown_errors():
            records.judge(workspace, current_user(), pair_key, PairStatus.CANDIDATE)
