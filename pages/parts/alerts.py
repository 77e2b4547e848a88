"""Telling a subscriber of new alerts, on whichever page they are."""

import time

import streamlit as st

from pages.parts.session import current_user, site
from pages.parts.text import counted
from workflows.alerts import inbox, subscriptions

_LOOK_EVERY_SECONDS = 15


@st.fragment(run_every=_LOOK_EVERY_SECONDS)
def watch() -> None:
    """One toast for a burst, and the next only after the person's time between messages."""
    workspace, user = site().workspace, current_user()
    news = inbox.news(workspace, user)
    newest, quiet_until = st.session_state.setdefault("alerts-told", (news.newest if news else 0, 0.0))
    if news and news.newest > newest and time.monotonic() >= quiet_until and (own := subscriptions.of(workspace, user)):
        st.session_state["alerts-told"] = (news.newest, time.monotonic() + 60 * own.minutes)
        st.toast(
            f"You have [{counted(news.count, 'new alert')}](/alerts).", icon=":material/notifications:", duration=10
        )
