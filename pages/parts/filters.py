"""The controls that choose memes."""

from dataclasses import replace

import streamlit as st

from workflows import memes
from workflows.memes import MemeFilter
from workflows.workspace import Workspace


def choose_memes(workspace: Workspace, *, text: str = "", with_score: bool = True) -> MemeFilter:
    """Controls for source, split and score. They are kept in the URL."""
    sources = st.multiselect(
        "Source", memes.source_names(workspace), placeholder="All", key="source", bind="query-params"
    )
    splits = st.multiselect("Split", memes.split_names(workspace), placeholder="All", key="split", bind="query-params")
    chosen = MemeFilter(sources=tuple(sources), splits=tuple(splits), text=text)
    if not with_score:
        return chosen
    lowest, highest = st.slider("Score", 0.0, 1.0, (0.0, 1.0), key="score", bind="query-params")
    return replace(chosen, lowest_score=lowest, highest_score=highest)
