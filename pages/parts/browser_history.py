"""The browser's Back and Forward buttons."""

from urllib.parse import parse_qs

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx


def restore_params(page: str) -> None:
    """Give a page the URL that it was left with, which Streamlit loses in two ways if widgets are bound to it.

    On leaving the page, it adds an entry to the history with no parameters, where Back then lands. On returning, it
    drops each name that the other page has bound too, such as `order`. Only the run's context tells of either.
    """
    if (run := get_script_run_ctx()) is None:
        return
    left_with = st.session_state.setdefault("params-by-page", {})
    returns = run.is_history_navigation and st.session_state.get("last-page") != page
    wanted = (parse_qs(run.query_string) or left_with.get(page, {})) if returns else {}
    with run.session_state.query_params() as params:
        for name in wanted.keys() - params.keys():
            params.set_with_no_forward_msg(name, wanted[name])
        if wanted:
            params.set_initial_query_params_from_current()
            params.update()  # Sends the URL to the browser.
        left_with[page] = {name: params.get_all(name) for name in params}
    st.session_state["last-page"] = page
