"""One meme beside each of its matches, to record a pair."""

import streamlit as st

from memeaudit.pages.pairs.widgets import KINDS, ask_for_label, side_by_side
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.memes import key_in_url
from memeaudit.pages.parts.on_screen import last_shown
from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.pages.parts.text import counted
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.pairs import records
from memeaudit.workflows.pairs.matches import Match, find_matches
from memeaudit.workflows.pairs.records import PairStatus
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.rules.matching import Relation
from memeaudit.workflows.workspace import Workspace

COLUMNS = 6


def render(workspace: Workspace, user: Person, meme: MemeView) -> None:
    found = find_matches(workspace, user, meme.key)
    if waiting := backlog.count_unindexed(workspace):
        st.caption(f"More matches may turn up: {counted(waiting, 'meme')} still to be compared.")
    if not found:
        own, advice = st.columns(2, gap="medium")
        with own:
            side_by_side(meme, size="large")
        with advice:
            layout.empty(user, "No matches", "No other meme has this caption or this picture. Author its confounder.")
        return
    chosen = next((match for match in found if match.meme.key == key_in_url("with")), found[0])
    with layout.row():
        _offer_to_record(workspace, user, meme, chosen)
    side_by_side(meme, chosen.meme, size="large")
    for column, shown in zip(st.columns(2, gap="medium"), (meme, chosen.meme), strict=True):
        with column:
            ask_for_label(workspace, user, shown)
    if len(found) > 1:
        _list(found, chosen)


def _offer_to_record(workspace: Workspace, user: Person, meme: MemeView, match: Match) -> None:
    labels = {meme.label, match.meme.label}
    recordable = False
    if match.status == PairStatus.CONFIRMED:
        verdict = "These two are recorded as a pair."
    elif match.relation == Relation.REPEAT:
        verdict = "One of the two labels is wrong." if labels == {0, 1} else "This is a repeat, not a pair."
    elif labels in ({0}, {1}):
        verdict = "They have the same label, so they are not a pair."
    else:
        recordable = True
        verdict = "Their labels differ." if labels == {0, 1} else "A pair counts once its two labels differ."
    st.markdown(f"**{KINDS[match.relation]}.** {verdict}", width="stretch")
    key = f"record-{meme.key}-{match.meme.key}"
    status, *shown = last_shown(key, (match.status, meme, match.meme))
    if recordable and st.button("Record as a pair", type="primary", key=key):
        if match.status == PairStatus.REJECTED != status:
            st.warning("A colleague has rejected this pair meanwhile. Press again to overrule that.")
            return
        with shown_errors():
            records.record_pair(workspace, user, meme.key, match.meme.key, shown=shown)
            rerun_with("Recorded the pair.")


def _list(found: list[Match], chosen: Match) -> None:
    st.subheader(f"{len(found)} matches", anchor=False)
    for cell, match in layout.grid(found, COLUMNS):
        with cell.container(border=True, gap="xsmall"):
            st.caption(KINDS[match.relation] + (f" · {match.status}" if match.status else ""))
            side_by_side(match.meme, size="small")
            st.button(
                "Shown above" if match is chosen else "Compare",
                key=f"compare-{match.meme.key}",
                disabled=match is chosen,
                width="stretch",
                on_click=st.query_params.update,
                args=({"with": str(match.meme.key)},),
            )
