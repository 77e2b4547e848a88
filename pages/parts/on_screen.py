"""A click runs the page anew on fresh data, so the page must remember what the person had before them."""

import streamlit as st


def last_shown[T](name: str, drawn: T) -> T:
    """What the run before this one drew under `name`. Call it once a run, with what this run draws."""
    before = st.session_state.get(f"shown-{name}", drawn)
    st.session_state[f"shown-{name}"] = drawn
    return before
