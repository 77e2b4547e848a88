"""The controls that choose memes. They are kept in the URL."""

from collections.abc import Callable
from dataclasses import replace

import streamlit as st

from workflows import memes
from workflows.memes import MemeFilter
from workflows.workspace import Workspace


def choose_memes(
    workspace: Workspace, *, with_score: bool = True, more: Callable[[MemeFilter], MemeFilter] | None = None
) -> MemeFilter:
    """A search field and a popover of filters, for a horizontal container. `more` adds controls to the popover."""
    text = st.text_input(
        "Words",
        placeholder="Words or an id",
        key="words",
        bind="query-params",
        label_visibility="collapsed",
        icon=":material/search:",
        width=200,
    )
    with st.popover("Filter", icon=":material/filter_list:"):
        sources = st.multiselect("Source", memes.source_names(workspace), key="source", bind="query-params", width=360)
        splits = st.multiselect("Split", memes.split_names(workspace), key="split", bind="query-params", width=360)
        chosen = MemeFilter(sources=tuple(sources), splits=tuple(splits))
        if with_score:
            lowest, highest = st.slider("Score", 0.0, 1.0, (0.0, 1.0), key="score", bind="query-params")
            chosen = replace(chosen, lowest_score=lowest, highest_score=highest)
        chosen = more(chosen) if more else chosen
    if chosen != MemeFilter():
        st.badge("Filtered", color="violet")
    return replace(chosen, text=text)
