"""Who is looking at the page, and how errors reach them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

import streamlit as st
from cachetools import TTLCache

from memeaudit.pages.parts.text import plain
from memeaudit.workflows.errors import USER_ERRORS, message_for
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.serving.site import LOGIN_COOKIE, Site, site_at

_DOUBLE_CLICK_SECONDS = 3


def site() -> Site:
    return site_at(st.get_option("server.address"))


def current_user() -> Person:
    """Fragments, dialogs and callbacks outlive the run that made them, so they must ask again."""
    user = site().identify(st.context.cookies.get(LOGIN_COOKIE))
    if user is None:
        st.html('<p>Your login has ended. <a href="/login">Log in again</a>.</p>')
        st.stop()
    return user


def show_error(error: Exception) -> bool:
    message = message_for(error) or "Something went wrong on this page. The server's log has the details."
    st.error(plain(message), icon=":material/error:")
    return True


@contextmanager
def shown_errors() -> Iterator[None]:
    """Show a refusal in place, and go on with the page."""
    try:
        yield
    except USER_ERRORS as error:
        show_error(error)


def once[Result](action: Callable[..., Result], *arguments: object, **options: object) -> Result:
    """Call `action`. The second click of a double click gets the first one's result, such as a new token's secret."""
    lock, done = st.session_state.setdefault("just-done", (Lock(), TTLCache(1, _DOUBLE_CLICK_SECONDS)))
    with lock:  # The second click's run starts while the first is still under way.
        if (key := (action, repr((arguments, options)))) not in done:
            done[key] = action(*arguments, **options)
        return done[key]


def rerun_with(message: str) -> None:
    """Draw the page anew, and confirm what was done. `message` is plain text."""
    st.session_state["confirmation"] = message
    st.rerun()


def show_confirmation() -> None:
    if message := st.session_state.pop("confirmation", None):
        st.toast(plain(message), icon=":material/check_circle:")
