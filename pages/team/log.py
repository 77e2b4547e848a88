"""The Log page."""

from datetime import UTC, datetime, time, timedelta
from typing import Any

import streamlit as st

from memeaudit.pages import navigation
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.text import LABELS, VERDICTS, local
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.team import activity
from memeaudit.workflows.workspace import Workspace

SHOWN = 1000
_SAYS_NOTHING = ("verdict", "undo")


def render(workspace: Workspace, user: Person) -> None:
    layout.heading("Log", "Every change, in order. Nobody can edit it, and it never holds a meme's content.")
    if not (actions := activity.actions(workspace)):
        layout.empty(
            user, "Nothing has happened yet", "Imports, decisions and all other changes show here.", go_to="import"
        )
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        words = st.text_input("Search", placeholder="A person, a meme's id or a detail", icon=":material/search:")
        action = st.selectbox("Action", actions, index=None, format_func=_in_words, placeholder="All", width=240)
        days = st.date_input("Days", [], width=240)
    # On a line of its own, which leaves room for the table's toolbar.
    st.page_link(navigation.page("export"), label="Export the log", query_params={"what": "log"})
    zone = local(datetime.now(UTC)).tzinfo
    since, until = (
        (datetime.combine(day, time(), zone) for day in (days[0], days[-1] + timedelta(1))) if days else (None, None)
    )
    lines = activity.search(workspace, user, words=words, action=action, since=since, until=until, limit=SHOWN)
    rows = [
        {
            "Time": f"{local(line.at):%Y-%m-%d %H:%M:%S}",
            "Person": line.person or "",
            "Action": _in_words(line.action),
            "Meme": line.meme or "",
            "Details": ", ".join(_detail(line.action, *each) for each in line.detail.items() if each != _SAYS_NOTHING),
        }
        for line in lines
    ]
    if not rows:
        layout.empty(user, "No entry matches", "Try other words, or take a filter away.")
        return
    st.dataframe(rows, height=460, column_config={"Details": st.column_config.TextColumn(width="large")})
    if len(rows) == SHOWN:
        st.caption(f"These are the newest {SHOWN:,}. Narrow the search, or export the log, for the rest.")


def _in_words(action: str) -> str:
    return action.replace(".", " ").replace("_", " ").capitalize()


def _detail(action: str, name: str, value: object) -> str:
    names: dict[Any, str] = LABELS if action == "label.changed" else VERDICTS if name == "verdict" else {}
    if isinstance(value, bool):
        value = "yes" if value else "no"
    elif isinstance(value, float):
        value = round(value, 4)
    shown = ", ".join(map(str, value)) if isinstance(value, list) else names.get(value, value) if names else value
    return f"{name.replace('_', ' ')}: {shown}"
