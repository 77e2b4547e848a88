"""Telling a subscriber of new alerts, on whichever page they are."""

import time

import streamlit as st

from memeaudit.pages.parts.text import counted
from memeaudit.workflows.alerts import inbox, subscriptions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace


def announce(workspace: Workspace, user: Person) -> int:
    """One toast for a burst, and the next only after the person's time between messages. Returns how many are new."""
    if (news := inbox.news(workspace, user)) is None:
        return 0
    newest, quiet_until = st.session_state.setdefault("alerts-told", (news.newest, 0.0))
    if news.newest > newest and time.monotonic() >= quiet_until and (own := subscriptions.of(workspace, user)):
        st.session_state["alerts-told"] = (news.newest, time.monotonic() + 60 * own.minutes)
        st.toast(
            f"You have [{counted(news.count, 'new alert')}](/alerts).", icon=":material/notifications:", duration=10
        )
    return news.count


def menu_style(count: int) -> str:
    """The count in the menu. The menu's own titles change only when the whole page is drawn anew."""
    return (
        f'<style>:is(header, nav) a[href$="/alerts"] p::after {{ content: " ({count:,})"; }}</style>' if count else ""
    )
