"""The Pairs page: lists of pairs, and with `?meme=KEY` one meme's matches and the authoring of its confounder."""

import streamlit as st

from pages.pairs import authoring, candidates, matches, shelves
from pages.parts import html
from pages.parts.memes import key_in_url, pick_meme
from pages.parts.progress import follow_job
from pages.parts.session import rerun_with
from pages.parts.text import counted, plain
from workflows import memes
from workflows.pairs import mining, records
from workflows.pairs.records import Shelf
from workflows.permissions import Person
from workflows.workspace import Workspace

FROM_A_MEME = "find"
MEME_VIEWS = {"matches": "Matches", "author": "Author a confounder"}


def render(workspace: Workspace, user: Person) -> None:
    st.html(f"<style>{html.asset('styles/pairs.css')}</style>")
    if meme_key := key_in_url("meme"):
        _from_meme(workspace, user, meme_key)
    else:
        _overview(workspace, user)


def _overview(workspace: Workspace, user: Person) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Pairs", anchor=False)
        if st.button("Mine candidates", icon=":material/manage_search:", type="primary"):
            st.session_state["mining"] = mining.request(workspace, user)
    st.caption(
        "Two memes that share a caption or a picture, of which only one is hateful. "
        "They test whether the model reads both, and confirmed pairs count extra in training."
    )
    _follow_mining(workspace)
    titles = {shelf.value: _title(shelf, records.count(workspace, user, shelf)) for shelf in Shelf}
    shown = _switch("show", titles | {FROM_A_MEME: "Start from a meme"})
    if shown == FROM_A_MEME:
        pick_meme(workspace, user, "Choose a meme to find its matches or to author its confounder", link="/pairs?meme=")
    elif shown == Shelf.CANDIDATES:
        candidates.render(workspace, user)
    else:
        shelves.render(workspace, user, Shelf(shown))


def _title(shelf: Shelf, count: int) -> str:
    return f"{shelf.title()} ({count:,}{'+' if count == records.MOST_COUNTED else ''})"


def _follow_mining(workspace: Workspace) -> None:
    running = mining.running(workspace)
    key = running or st.session_state.get("mining")
    st.session_state["mining"] = running
    if key and (job := follow_job(workspace, key)):
        st.session_state["mining"] = None
        mined = mining.Mined(**job.result or {})
        new = mined.same_caption + mined.same_picture
        if new:
            st.query_params["show"] = Shelf.CANDIDATES
        rerun_with(f"Found {counted(new, 'new candidate')} and {counted(mined.conflicts, 'new conflict')}.")


def _from_meme(workspace: Workspace, user: Person, meme_key: int) -> None:
    meme = memes.view(workspace, user, meme_key)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(plain(f"Pairs for {meme.name}"), anchor=False)
        st.button("All pairs", icon=":material/arrow_back:", on_click=st.query_params.clear)
    view = matches if _switch("view", MEME_VIEWS) == "matches" else authoring
    view.render(workspace, user, meme)


def _switch(name: str, titles: dict[str, str]) -> str:
    """Buttons that choose a view, which is kept in the URL."""
    chosen = st.query_params.get(name, "")
    chosen = chosen if chosen in titles else next(iter(titles))
    with st.container(horizontal=True, gap="xsmall", key="pairs-switch"):
        for value, title in titles.items():
            st.button(
                title,
                key=f"pairs-{name}-{value}",
                type="secondary" if value == chosen else "tertiary",
                on_click=st.query_params.update,
                args=({name: value},),
            )
    return chosen
