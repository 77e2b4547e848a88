"""The Preferences page: a person's own settings and login."""

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import rerun_with, shown_errors, site
from memeaudit.pages.parts.text import plain
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules import settings
from memeaudit.workflows.serving.site import LOGIN_COOKIE
from memeaudit.workflows.team import accounts, logins
from memeaudit.workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    layout.heading("Preferences", "These are yours alone, and apply on every page.")
    shields, login = st.columns(2, gap="medium")
    with shields.container(border=True):
        _shields(workspace, user)
    with login.container(border=True):
        st.subheader("Login", anchor=False)
        if site().identify(None):
            st.write("You work alone on this machine, so you need no login. To share the app, add accounts under Team.")
        else:
            _login(workspace, user)


def _shields(workspace: Workspace, user: Person) -> None:
    st.subheader("What you see", anchor=False)
    blur = _toggle(
        "Blur pictures until I reveal them", user.blur, "Click a picture to reveal it, or press B in Review."
    )
    greyscale = _toggle(
        "Show pictures in greyscale", user.greyscale, "Disturbing pictures tend to hit less hard without colour."
    )
    about = "Hides the score, the explanation, precedent and other people's verdicts until you have decided."
    blind = _toggle("Blind mode", user.blind, about)
    if not user.blind and settings.read(workspace).hides_scores_from(user):
        st.info("Your team has blind mode on for all moderators.")
    if (blur, greyscale, blind) != (user.blur, user.greyscale, user.blind):
        accounts.set_preferences(workspace, user, blur=blur, greyscale=greyscale, blind=blind)
        rerun_with("Saved.")


def _toggle(label: str, value: bool, about: str) -> bool:
    with st.container(gap=None):
        chosen = st.toggle(label, value)
        st.caption(about)
    return chosen


def _login(workspace: Workspace, user: Person) -> None:
    st.write(plain(f"You are {user.name}, with the role {user.role}."))
    st.html('<form method="post" action="/logout"><button class="ma-button">Log out</button></form>')
    with st.form("password", border=False, clear_on_submit=True), shown_errors():
        old = st.text_input("Current password", type="password", autocomplete="current-password")
        new = st.text_input(f"New password, at least {accounts.SHORTEST_PASSWORD} characters", type="password")
        if st.form_submit_button("Change the password"):
            logins.change_own_password(workspace, user, old, new, login=st.context.cookies.get(LOGIN_COOKIE))
            rerun_with("Changed your password. You are logged out in your other browsers.")
